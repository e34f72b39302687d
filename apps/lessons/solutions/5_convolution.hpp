#pragma once

#include <algorithm>

#include <wick/wick.hpp>

namespace solution {

using namespace wick;

// filters[i, o, r, s] = weight[o, i, 2 − r, 2 − s]: the channels swap, and each filter turns half
// round, which reverses its nine numbers.
inline Tensor backward_filters(const Tensor& weight) {
  Tensor filters = transpose(weight, 0, 1).clone();
  const auto numbers = filters.mutable_data<float>();
  for (auto filter = numbers.begin(); filter != numbers.end(); filter += 9) {
    std::reverse(filter, filter + 9);
  }
  return filters;
}

}  // namespace solution
