#include <wick/core/ops/support.hpp>

namespace wick {

// With the axes before and after `axis` each taken as one:
//
//   y[a, m, b] = x[a, indices[a, m, b], b]        dx[a, k, b] = Σ dy[a, m, b] over the m that chose
//   k
Tensor gather_for(std::string_view operation, const Tensor& x, int64_t axis,
                  const Tensor& indices) {
  if (is_traced()) {
    return traced({"gather", {x, indices}, {axis}},
                  [&] { return gather_for(operation, x, axis, indices); });
  }
  require_same_device(operation, {x, indices});
  require(indices.dtype() == DType::int64, "{}: the indices are {}, not int64", operation,
          to_string(indices.dtype()));
  axis = resolve_axis(operation, axis, x.shape());
  Tensor source = x;
  for (int64_t other = 0; other < x.dim(); ++other) {
    require(indices.dim() == x.dim() && (other == axis || indices.size(other) <= x.size(other)),
            "{}: indices {} do not fit {} along axis {}", operation, indices.shape(), x.shape(),
            axis);
    if (other != axis && indices.size(other) < x.size(other)) {
      source = slice(source, other, 0, indices.size(other));
    }
  }

  const auto in_three_axes = [axis](const Tensor& t) {
    const auto at = t.shape().begin() + axis;
    return view(alias(t, {numel({t.shape().begin(), at}), *at, numel({at + 1, t.shape().end()})}));
  };
  const Tensor y = empty_like(x, indices.shape());
  try {
    launch<&Backend::gather>(x.device(), in_three_axes(source), in_three_axes(indices),
                             in_three_axes(y));
  } catch (const Error& error) {
    fail("{}: {}", operation, error.what());
  }
  return record("gather", y, {source},
                [in_three_axes, indices = save(indices), shape = source.shape()](const Tensor& dy) {
                  const Tensor dx = empty_like(dy, shape);
                  launch<&Backend::scatter>(dy.device(), in_three_axes(dy), in_three_axes(*indices),
                                            in_three_axes(dx));
                  return Gradients{dx};
                });
}

Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices) {
  return gather_for("gather", x, axis, indices);
}

}  // namespace wick
