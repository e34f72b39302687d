#pragma once

#include <cmath>

#include <wick/wick.hpp>

namespace solution {

using namespace wick;

// After t steps from zero, the weights of a running mean add up to only 1 − βᵗ.
inline Tensor adam_change(const Tensor& gradient, Tensor& m, Tensor& v, int t) {
  m = 0.9 * m + 0.1 * gradient;
  v = 0.999 * v + 0.001 * gradient * gradient;
  const Tensor mean = m / (1 - std::pow(0.9, t));
  const Tensor mean_square = v / (1 - std::pow(0.999, t));
  return mean / (sqrt(mean_square) + 1e-8);
}

}  // namespace solution
