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

 private:
  AdamOptions options_;
};

}  // namespace wick
