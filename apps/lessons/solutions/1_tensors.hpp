#pragma once

#include <wick/wick.hpp>

namespace solution {

using namespace wick;

// (N, 1, D) − (M, D) broadcasts to (N, M, D): every point of a less every point of b.
inline Tensor distances(const Tensor& a, const Tensor& b) {
  const Tensor difference = reshape(a, {a.size(0), 1, a.size(1)}) - b;
  return sqrt(sum(difference * difference, {-1}));
}

}  // namespace solution
