#pragma once

#include <wick/wick.hpp>

namespace solution {

using namespace wick;

// Each channel has a mean and a variance of its own, over the images and their pixels.
inline Tensor normalize(const Tensor& x) {
  const Tensor centred = x - mean(x, {0, 1, 2});
  return centred / sqrt(mean(centred * centred, {0, 1, 2}) + 1e-5);
}

}  // namespace solution
