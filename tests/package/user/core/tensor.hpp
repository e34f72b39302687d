#pragma once

// The user's own core/tensor.hpp, which wick's must neither hide nor be hidden by.

#include <wick/wick.hpp>

using namespace wick;

// y = x³        dx = 3x² dy
inline Tensor cube(const Tensor& x) {
  const Tensor value = x.detach();
  return record("cube", value * value * value, {x},
                [x = save(x)](const Tensor& dy) { return Gradients{3 * *x * *x * dy}; });
}
