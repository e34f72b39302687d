#pragma once

#include <vector>

#include <wick/optim/optimizer.hpp>

namespace wick {

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
};

// Kingma and Ba (2015). At step t, with g = gradient + weight_decay·p:
//
//   m ← β₁m + (1 − β₁)g        v ← β₂v + (1 − β₂)g²
//   p ← p − lr · m/(1 − β₁ᵗ) / (√(v/(1 − β₂ᵗ)) + eps)
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {});
  void step() override;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0.01;
};

// Loshchilov and Hutter (2019). The decay stays out of g, and p ← (1 − lr·weight_decay)·p instead.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options = {})
      : Adam(parameters,
             {options.lr, options.beta1, options.beta2, options.eps, options.weight_decay}) {
    add_setting("decoupled_decay", 1);
  }
};

}  // namespace wick
