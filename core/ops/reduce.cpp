#include <wick/core/ops/support.hpp>

// Summing along axes and repeating along them, each of which is the other's gradient.

namespace wick {
namespace {

// For each axis of x, whether it is one of `axes`.
std::vector<bool> chosen_axes(const char* name, const Tensor& x, const Axes& axes) {
  std::vector<bool> chosen(x.dim(), axes.list.empty());
  for (const int64_t axis : axes.list) {
    const int64_t resolved = resolve_axis(name, axis, x.shape());
    require(!chosen[resolved], "{}: axis {} is given twice", name, axis);
    chosen[resolved] = true;
  }
  return chosen;
}

// How many elements of x go into each result.
int64_t count_terms(const char* name, const Tensor& x, const Axes& axes) {
  require_operands(name, {x});
  const std::vector<bool> summed = chosen_axes(name, x, axes);
  int64_t terms = 1;
  for (int64_t axis = 0; axis < x.dim(); ++axis) terms *= summed[axis] ? x.size(axis) : 1;
  if (terms == 0) require_not_empty(name, "input", x);
  return terms;
}

}  // namespace

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Shape target = shape;
  target.insert(target.begin(), x.dim() - shape.size(), 1);

  // Each run of neighbouring axes to be summed is the middle axis of one (A, N, B) sum.
  Tensor result = x;
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    if (x.size(axis) == target[axis]) continue;
    const int64_t outer = numel({target.begin(), target.begin() + axis});
    int64_t terms = x.size(axis);
    while (axis + 1 < x.dim() && target[axis + 1] == 1) terms *= x.size(++axis);
    const int64_t inner = numel({x.shape().begin() + axis + 1, x.shape().end()});
    const Tensor sums = empty_like(x, {outer, inner});
    launch<&Backend::sum>(x.device(), view(alias(result, {outer, terms, inner})), view(sums));
    result = sums;
  }
  return alias(result, shape);
}

// y = x, repeated along the stretched axes        dx = Σ dy along them
Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  const Call call("broadcast_to", {x});
  require(broadcast_shapes("broadcast_to", x.shape(), shape) == shape,
          "broadcast_to: {} cannot be stretched to {}", x.shape(), shape);
  Window repeated(shape);
  repeated.strides = broadcast_strides(x.shape(), shape);
  return call.record(
      copied_from(x, read_window(x, repeated)),
      [original = x.shape()](const Tensor& dy) { return Gradients{sum_to(dy, original)}; });
}

// y = Σ x along the axes        dx = dy, repeated along them
Tensor sum(const Tensor& x, const Axes& axes, bool keepdim) {
  const Call call("sum", {x}, {{"axes", axes.list}, {"keepdim", keepdim}});
  require_same_device("sum", {x});
  if (!is_floating(x.dtype())) {
    const Tensor sums = sum(x.to(DType::float64), axes, keepdim);
    require_exact("sum", x, x.numel() / std::max<int64_t>(sums.numel(), 1));
    return call.result(sums.to(DType::int64));
  }
  const std::vector<bool> summed = chosen_axes("sum", x, axes);
  Shape with_ones;
  Shape without;
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    with_ones.push_back(summed[axis] ? 1 : x.size(axis));
    if (!summed[axis]) without.push_back(x.size(axis));
  }

  // With nothing to add up, sum_to would hand back x's own elements.
  const Tensor sums = with_ones == x.shape() ? x.detach().clone() : sum_to(x.detach(), with_ones);
  const Tensor y = alias(sums, keepdim ? with_ones : without);
  return call.record(y, [with_ones, shape = x.shape()](const Tensor& dy) {
    return Gradients{broadcast_to(alias(dy, with_ones), shape)};
  });
}

Tensor mean(const Tensor& x, const Axes& axes, bool keepdim) {
  const Call call("mean", {x}, {{"axes", axes.list}, {"keepdim", keepdim}});
  const int64_t terms = count_terms("mean", x, axes);
  return call.result(sum(x, axes, keepdim) / terms);
}

// y = Σ (x − mean)² / (N − correction)
Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const auto terms = static_cast<double>(count_terms("var", x, axes));
  require(terms > options.correction, "var: the correction {} needs more values than {}",
          options.correction, terms);
  const Tensor squares = pow(x - mean(x, axes, true), 2);
  return mean(squares, axes, options.keepdim) * (terms / (terms - options.correction));
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const std::vector<bool> chosen = chosen_axes("squeeze", x, axes);
  Shape shape;
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    if (!chosen[axis] || x.size(axis) != 1) shape.push_back(x.size(axis));
  }
  return reshape(x, shape);
}

}  // namespace wick
