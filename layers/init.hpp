#pragma once

#include <cmath>

#include <wick/core/ops.hpp>

namespace wick {

// PyTorch's default for weights and biases alike: uniform in ±1/√fan_in, where fan_in is the number
// of inputs that one output sums.
inline Tensor default_initial(const Shape& shape, int64_t fan_in) {
  return (2 * Tensor::rand(shape) - 1) / std::sqrt(fan_in);
}

// He et al. (2015): normal with variance 2/fan, which keeps a signal's scale through a ReLU layer.
inline Tensor kaiming_normal(const Shape& shape, int64_t fan) {
  return Tensor::randn(shape) * std::sqrt(2 / static_cast<double>(fan));
}

}  // namespace wick
