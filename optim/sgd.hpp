#pragma once

#include <vector>

#include <wick/optim/optimizer.hpp>

namespace wick {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

// Stochastic gradient descent. With g = gradient + weight_decay·p:
//
//   v ← momentum·v + g        p ← p − lr·v, or Nesterov's p − lr·(g + momentum·v)
class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});
  void step() override;
};

}  // namespace wick
