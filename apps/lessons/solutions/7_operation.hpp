#pragma once

#include <wick/wick.hpp>

namespace solution {

using namespace wick;

// The denominator depends on x too:        dx = dy / (1 + |x|)²
inline Tensor softsign(const Tensor& x) {
  const Tensor value = x.detach();
  return record("softsign", value / (1 + abs(value)), {x},
                [x = save(x)](const Tensor& dy) { return Gradients{dy / pow(1 + abs(*x), 2)}; });
}

}  // namespace solution
