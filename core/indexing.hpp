#pragma once

#include <cstdint>
#include <numeric>
#include <string_view>

#include <wick/core/shape.hpp>

// Finding elements in memory. Element (i, j, …) lies at i·strides[0] + j·strides[1] + …

namespace wick {

// The strides of a contiguous array.
Shape strides_of(const Shape& shape);

// The strides that read a contiguous array as if it had the shape `target`: 0 along each axis that
// is missing or has size 1, so that its elements repeat.
Shape broadcast_strides(const Shape& shape, const Shape& target);

// NumPy's rule: align the shapes on the right, and stretch sizes of 1. Errors name `operation`.
Shape broadcast_shapes(std::string_view operation, const Shape& a, const Shape& b);

// `axis` counted from the front.
int64_t resolve_axis(std::string_view operation, int64_t axis, const Shape& shape);

// The index of the element that lies at `offset` in a contiguous array.
Shape index_at(int64_t offset, const Shape& shape);

inline int64_t offset_of(const Shape& index, const Shape& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

// Calls visit(index) for every index of `shape`, counting up like an odometer.
template <class Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  Shape index(shape.size(), 0);
  for (int64_t left = numel(shape); left > 0; --left) {
    visit(index);
    for (auto axis = std::ssize(shape) - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

}  // namespace wick
