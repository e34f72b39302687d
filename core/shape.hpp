#pragma once

#include <cstdint>
#include <vector>

namespace wick {

// The size along each axis. Elements lie in row-major order, and a scalar has the shape {}.
using Shape = std::vector<int64_t>;

// The number of elements. A negative size, or a product that overflows, is an error.
int64_t numel(const Shape& shape);

}  // namespace wick
