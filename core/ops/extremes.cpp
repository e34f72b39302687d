#include <wick/core/ops/support.hpp>

// The largest and the smallest elements. As in PyTorch, NaN counts as both.

namespace wick {
namespace {

Tensor without_axis(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + resolve_axis("", axis, shape));
  return reshape(x, shape);
}

// Where sign·x is largest, with the axis kept.
Tensor find_extreme(const char* name, const Tensor& x, int64_t axis, int sign) {
  if (is_traced()) {
    return traced({sign > 0 ? "argmax" : "argmin", {x}, {axis}},
                  [&] { return find_extreme(name, x, axis, sign); });
  }
  require_same_device(name, {x});
  axis = resolve_axis(name, axis, x.shape());
  require(x.size(axis) > 0, "{}: the shape {} has nothing to choose from", name, x.shape());
  Tensor values = is_floating(x.dtype()) ? x.detach() : x.to(DType::float64);
  if (sign < 0) values = -values;

  // The kernel works along rows.
  Shape shape = x.shape();
  shape[axis] = 1;
  const int64_t inner = numel({shape.begin() + axis, shape.end()});
  if (inner > 1)
    values = transpose(alias(values, {numel(shape) / inner, x.size(axis), inner}), 1, 2);
  const Tensor indices = Tensor::empty({numel(shape)}, DType::int64, x.device());
  launch<&Backend::argmax>(x.device(), view(alias(values, {numel(shape), x.size(axis)})),
                           view(indices));
  return alias(indices, shape);
}

Extremes extremes_along(const char* name, const Tensor& x, int64_t axis, bool keepdim, int sign) {
  const Tensor indices = find_extreme(name, x, axis, sign);
  const Tensor values = gather_for(name, x, axis, indices);
  if (keepdim) return {values, indices};
  return {without_axis(values, axis), without_axis(indices, axis)};
}

// dx = dy, shared equally among the elements that are y
Tensor extreme_of_all(const char* name, const Tensor& x, int sign) {
  require_same_device(name, {x});
  const Tensor y = extremes_along(name, alias(x, {x.numel()}), 0, false, sign).values;
  return record(name, y, {x}, [x = save(x), y = save(y)](const Tensor& dy) {
    const Tensor is_extreme = (*x == *y) + (*x != *x);
    return Gradients{is_extreme * dy / sum(is_extreme)};
  });
}

}  // namespace

Extremes max(const Tensor& x, int64_t axis, bool keepdim) {
  return extremes_along("max", x, axis, keepdim, 1);
}

Extremes min(const Tensor& x, int64_t axis, bool keepdim) {
  return extremes_along("min", x, axis, keepdim, -1);
}

Tensor max(const Tensor& x) { return extreme_of_all("max", x, 1); }
Tensor min(const Tensor& x) { return extreme_of_all("min", x, -1); }

Tensor argmax(const Tensor& x, int64_t axis, bool keepdim) {
  const Tensor indices = find_extreme("argmax", x, axis, 1);
  Shape shape = indices.shape();
  if (!keepdim) shape.erase(shape.begin() + resolve_axis("argmax", axis, shape));
  return alias(indices, shape);
}

// Some libraries search all of a matrix, and others each row.
Tensor argmax(const Tensor& vector) {
  require(vector.dim() <= 1,
          "argmax: the shape {} needs an axis. Write argmax(x, -1) for each row, or "
          "argmax(reshape(x, {{-1}})) for all the elements.",
          vector.shape());
  return argmax(alias(vector, {vector.numel()}), 0);
}

}  // namespace wick
