#include <wick/core/ops/support.hpp>

// Choosing elements: by index, or as the largest or smallest. As in PyTorch, NaN counts as both.

namespace wick {
namespace {

// Where sign·x is largest, with the axis kept.
Tensor find_extreme(const char* name, const Tensor& x, int64_t axis, int sign) {
  const Call call(sign > 0 ? "argmax" : "argmin", {x}, {{"axis", axis}});
  require_same_device(name, {x});
  axis = resolve_axis(name, axis, x.shape());
  require(x.size(axis) > 0, "{}: the shape {} is empty, and has nothing to choose from", name,
          x.shape());
  require_exact(name, x);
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
  return call.result(alias(indices, shape));
}

Extremes extremes_along(const char* name, const Tensor& x, int64_t axis, bool keepdim, int sign) {
  const Tensor indices = find_extreme(name, x, axis, sign);
  const Tensor values = gather_for(name, x, axis, indices);
  if (keepdim) return {values, indices};
  return {squeeze(values, axis), squeeze(indices, axis)};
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

// With the axes before and after `axis` each taken as one:
//
//   y[a, m, b] = x[a, indices[a, m, b], b]
//   dx[a, k, b] = Σ dy[a, m, b] over the m that chose k
Tensor gather_for(std::string_view operation, const Tensor& x, int64_t axis,
                  const Tensor& indices) {
  const Call call("gather", {x, indices}, {{"axis", axis}});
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
  const auto backward = [in_three_axes, indices = save(indices),
                         shape = source.shape()](const Tensor& dy) {
    const Tensor dx = empty_like(dy, shape);
    launch<&Backend::scatter>(dy.device(), in_three_axes(dy), in_three_axes(*indices),
                              in_three_axes(dx));
    return Gradients{dx};
  };
  return call.result(record(call.name, y, {source}, backward));
}

Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices) {
  return gather_for("gather", x, axis, indices);
}

// y[n] = table[indices[n]]        dtable[r] = Σ dy[n] over the n that chose row r
Tensor embedding(const Tensor& indices, const Tensor& table) {
  const Call call("embedding", {indices, table});
  require_operands("embedding", {table});
  require_same_device("embedding", {indices, table});
  require(indices.dtype() == DType::int64, "embedding: the indices are {}, not int64",
          to_string(indices.dtype()));
  require(table.dim() == 2, "embedding: the table is {}, not a matrix", table.shape());

  const Tensor rows = alias(indices, {indices.numel()});
  const Tensor found = empty_like(table, {rows.numel(), table.size(1)});
  launch<&Backend::gather_rows>(table.device(), view(table), view(rows), view(found));

  Shape shape = indices.shape();
  shape.push_back(table.size(1));
  const auto backward = [rows = save(rows), table_shape = table.shape()](const Tensor& dy) {
    const Tensor drows = alias(dy, {rows->numel(), table_shape[1]});
    const Tensor dtable = empty_like(dy, table_shape);
    launch<&Backend::scatter_rows>(dy.device(), view(drows), view(*rows), view(dtable));
    return Gradients{{}, dtable};
  };
  return call.record(alias(found, shape), backward);
}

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
  return keepdim ? indices : squeeze(indices, axis);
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
