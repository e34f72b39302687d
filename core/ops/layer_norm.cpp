#include <algorithm>

#include <wick/core/ops/support.hpp>

namespace wick {
namespace {

// Over each group of values, with σ = √(variance + eps):
//
//   x̂ = (x − mean) / σ        y = x̂·weight + bias
//   dx̂ = dy·weight            dx = (dx̂ − mean(dx̂) − x̂·mean(dx̂·x̂)) / σ
//   dweight = Σ dy·x̂          dbias = Σ dy        over the groups
//
// RMS norm leaves out the mean and mean(dx̂), and its variance is that around 0.
Tensor normalize_last_axes(const Call& call, const Shape& shape, const kernels::RowNorm& norm) {
  const Tensor& x = call.inputs[0];
  const Tensor& weight = call.inputs[1];
  const Tensor& bias = call.inputs[2];
  require_operands(call);
  require(!shape.empty() && numel(shape) > 0, "{}: the sizes {} are empty", call.name, shape);
  require(
      std::ssize(shape) <= x.dim() && std::equal(shape.rbegin(), shape.rend(), x.shape().rbegin()),
      "{}: input {} does not end in the sizes {}", call.name, x.shape(), shape);
  for (const Tensor& each : {weight, bias}) {
    if (each.defined() && each.shape() != shape) {
      fail("{}: a weight or bias {} does not fit the sizes {}", call.name, each.shape(), shape);
    }
  }
  require(norm.eps >= 0, "{}: eps {} must not be negative", call.name, norm.eps);

  const Shape rows = {x.numel() / numel(shape), numel(shape)};
  const Tensor scale = weight.defined() ? weight : empty_like(x, shape).fill_(1);
  const Tensor shift = bias.defined() ? bias : empty_like(x, shape).fill_(0);
  const auto flat = [](const Tensor& each) { return view(alias(each, {each.numel()})); };
  const Tensor y = empty_like(x);
  launch<&Backend::layer_norm>(x.device(), view(alias(x, rows)), norm, flat(scale), flat(shift),
                               view(alias(y, rows)));

  const auto backward = [x = save(x), scale = save(scale), rows, norm, flat](const Tensor& dy) {
    const Tensor dx = empty_like(dy);
    const Tensor dweight = empty_like(*scale);
    const Tensor dbias = empty_like(*scale);
    launch<&Backend::layer_norm_backward>(dy.device(), view(alias(*x, rows)), norm, flat(*scale),
                                          view(alias(dy, rows)), view(alias(dx, rows)),
                                          flat(dweight), flat(dbias));
    return Gradients{dx, dweight, dbias};
  };
  return call.record(y, backward);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  const Call call("layer_norm", {x, weight, bias}, {{"sizes", shape}, {"eps", eps}});
  return normalize_last_axes(call, shape, {.eps = eps});
}

Tensor rms_norm(const Tensor& x, const Shape& shape, const Tensor& weight, double eps) {
  const Call call("rms_norm", {x, weight, {}}, {{"sizes", shape}, {"eps", eps}});
  return normalize_last_axes(call, shape, {.eps = eps, .centres = false});
}

}  // namespace wick
