#include <algorithm>

#include <wick/core/indexing.hpp>
#include <wick/core/require.hpp>

namespace wick {

int64_t numel(const Shape& shape) {
  constexpr int64_t limit = int64_t{1} << 56;  // so that counts of bytes cannot overflow either
  int64_t count = 1;                           // leaving out zeros, since strides do
  for (const int64_t size : shape) {
    require(size >= 0, "the shape {} has a negative size", shape);
    require(size <= limit / count, "the shape {} has too many elements", shape);
    count *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

Shape broadcast_strides(const Shape& shape, const Shape& target) {
  Shape strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), target.size() - shape.size(), 0);
  return strides;
}

Shape broadcast_shapes(std::string_view operation, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t size_a = a[a.size() - back];
    const int64_t size_b = b[b.size() - back];
    require(size_a == size_b || size_a == 1 || size_b == 1,
            "{}: the shapes {} and {} do not broadcast", operation, a, b);
    result[result.size() - back] = size_a == 1 ? size_b : size_a;
  }
  return result;
}

Shape index_at(int64_t offset, const Shape& shape) {
  Shape index = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    index[axis] = offset / index[axis] % shape[axis];
  return index;
}

int64_t resolve_axis(std::string_view operation, int64_t axis, const Shape& shape) {
  const int64_t axes = std::ssize(shape);
  require(axis >= -axes && axis < axes, "{}: the shape {} has no axis {}", operation, shape, axis);
  return axis < 0 ? axis + axes : axis;
}

}  // namespace wick
