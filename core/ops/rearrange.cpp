#include <algorithm>
#include <utility>

#include <wick/core/ops/support.hpp>

// Operations that move elements without changing them. Each one's gradient moves them back.

namespace wick {

Tensor reshape(const Tensor& x, Shape shape) {
  const Call call("reshape", {x});
  const Shape asked = shape;
  require(std::ranges::count(shape, -1) <= 1, "reshape: only one size of {} may be -1", asked);
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    *free = x.numel() / std::max<int64_t>(numel(shape), 1);
  }
  require(numel(shape) == x.numel(), "reshape: {} cannot become {}", x.shape(), asked);
  Tensor y = call.record(alias(x, std::move(shape)), [original = x.shape()](const Tensor& dy) {
    return Gradients{alias(dy, original)};
  });
  y.state().is_flat_image = x.dim() == 4 && y.dim() == 2 && y.size(0) == x.size(0) &&
                            x.size(3) > 1 && x.size(3) < y.size(1) &&
                            !x.state().storage->is_rearranged;
  return y;
}

Tensor unsqueeze(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  const int64_t axes = x.dim() + 1;
  require(axis >= -axes && axis < axes, "the shape {} cannot gain an axis {}", shape, axis);
  shape.insert(shape.begin() + (axis + axes) % axes, 1);
  return reshape(x, shape);
}

Tensor transpose(const Tensor& x, int64_t first_axis, int64_t second_axis) {
  const Call call("transpose", {x}, {{"axes", Shape{first_axis, second_axis}}});
  const int64_t a = resolve_axis("transpose", first_axis, x.shape());
  const int64_t b = resolve_axis("transpose", second_axis, x.shape());
  Window swapped(x.shape());
  std::swap(swapped.shape[a], swapped.shape[b]);
  std::swap(swapped.strides[a], swapped.strides[b]);
  return call.record(copied_from(x, read_window(x, swapped)),
                     [a, b](const Tensor& dy) { return Gradients{transpose(dy, a, b)}; });
}

Tensor permute(const Tensor& x, const std::vector<int64_t>& axes) {
  const Call call("permute", {x}, {{"axes", axes}});
  require(std::ssize(axes) == x.dim(), "permute: {} is not an order of the axes of {}", axes,
          x.shape());
  const Window original(x.shape());
  Window permuted = original;
  std::vector<int64_t> inverse(x.dim(), -1);
  for (int64_t i = 0; i < x.dim(); ++i) {
    const int64_t axis = resolve_axis("permute", axes[i], x.shape());
    require(std::exchange(inverse[axis], i) < 0, "permute: axis {} is given twice", axes[i]);
    permuted.shape[i] = original.shape[axis];
    permuted.strides[i] = original.strides[axis];
  }
  return call.record(copied_from(x, read_window(x, permuted)),
                     [inverse](const Tensor& dy) { return Gradients{permute(dy, inverse)}; });
}

Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  const Call call("slice", {x}, {{"axis", axis}, {"start", start}, {"stop", stop}, {"step", step}});
  axis = resolve_axis("slice", axis, x.shape());
  require(step >= 1, "slice: the step is {}, and must be positive", step);
  const int64_t size = x.size(axis);
  const auto resolve = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  const int64_t span = resolve(stop) - resolve(start);
  const int64_t count = span > 0 ? (span - 1) / step + 1 : 0;
  const Window part = Window(x.shape()).narrow(axis, resolve(start), count, std::min(step, size));

  return call.record(copied_from(x, read_window(x, part)),
                     [part, shape = x.shape()](const Tensor& dy) {
                       const Tensor dx = empty_like(dy, shape).fill_(0);
                       copy_window(dy, Window(dy.shape()), dx, part);
                       return Gradients{dx};
                     });
}

Tensor cat(const std::vector<Tensor>& parts, int64_t axis) {
  const Call call("cat", parts, {{"axis", axis}});
  require(!parts.empty(), "cat: there are no tensors to join");
  require_same_device("cat", parts);
  Shape shape = parts[0].shape();
  axis = resolve_axis("cat", axis, shape);
  shape[axis] = 0;
  for (const Tensor& part : parts) {
    Shape rest = part.shape();
    if (rest.size() == shape.size()) rest[axis] = shape[axis];
    require(rest == shape, "cat: {} and {} differ on an axis other than {}", parts[0].shape(),
            part.shape(), axis);
    require(part.dtype() == parts[0].dtype(), "cat: one tensor is {} and another {}",
            to_string(parts[0].dtype()), to_string(part.dtype()));
    shape[axis] += part.size(axis);
  }

  const Tensor y = empty_like(parts[0], shape);
  std::vector<Window> places;
  int64_t start = 0;
  for (const Tensor& part : parts) {
    places.push_back(Window(shape).narrow(axis, start, part.size(axis)));
    copy_window(part, Window(part.shape()), y, places.back());
    start += part.size(axis);
  }
  return call.record(y, [places](const Tensor& dy) {
    Gradients gradients;
    for (const Window& place : places) gradients.push_back(read_window(dy, place));
    return gradients;
  });
}

Tensor stack(const std::vector<Tensor>& parts, int64_t axis) {
  require(!parts.empty(), "stack: there are no tensors to join");
  require_same_device("stack", parts);
  std::vector<Tensor> layers;
  for (const Tensor& part : parts) {
    require(part.shape() == parts[0].shape() && part.dtype() == parts[0].dtype(),
            "stack: one tensor is {} {} and another {} {}", to_string(parts[0].dtype()),
            parts[0].shape(), to_string(part.dtype()), part.shape());
    layers.push_back(unsqueeze(part, axis));
  }
  return cat(layers, axis);
}

std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t axis) {
  require(chunks >= 1, "chunk: the number of chunks, {}, must be positive", chunks);
  const int64_t size = x.size(resolve_axis("chunk", axis, x.shape()));
  const int64_t each = size > 0 ? (size - 1) / chunks + 1 : 0;
  std::vector<Tensor> parts(size > 0 ? (size - 1) / each + 1 : chunks);
  for (int64_t i = 0; i < std::ssize(parts); ++i)
    parts[i] = slice(x, axis, i * each, (i + 1) * each);
  return parts;
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& padding, double value) {
  require(!padding.empty(), "pad: the padding is empty");
  require(padding.size() % 2 == 0 && std::ssize(padding) <= 2 * x.dim(),
          "pad: {} is not a pair for each of the last axes of {}", padding, x.shape());
  Tensor y = x;
  for (size_t i = 0; i < padding.size(); i += 2) {
    const int64_t axis = x.dim() - 1 - i / 2;
    const auto margin = [&](int64_t size) {
      Shape shape = y.shape();
      shape[axis] = size;
      return empty_like(x, shape).fill_(value);
    };
    const int64_t before = padding[i];
    const int64_t after = padding[i + 1];
    require(before >= -x.size(axis) && after >= -x.size(axis) - std::min<int64_t>(before, 0),
            "pad: {} crops more than {} has", padding, x.shape());
    if (before < 0) y = slice(y, axis, -before, INT64_MAX);
    if (after < 0) y = slice(y, axis, 0, after);
    std::vector<Tensor> parts = {y};
    if (before > 0) parts.insert(parts.begin(), margin(before));
    if (after > 0) parts.push_back(margin(after));
    if (parts.size() > 1) y = cat(parts, axis);
  }
  return &y.state() == &x.state() ? x.clone() : y;
}

}  // namespace wick
