#pragma once

#include <wick/wick.hpp>

namespace solution {

using namespace wick;

// backward adds to w.grad(), so the last step's gradient has to go first.
inline void descend(Tensor& w, const Tensor& loss, double rate) {
  w.zero_grad();
  loss.backward();
  const NoGrad no_grad;
  w.copy_(w - rate * w.grad());
}

}  // namespace solution
