#include <algorithm>

#include <wick/core/ops/support.hpp>

namespace wick {

// Over each group of values, with σ = √(variance + eps):
//
//   x̂ = (x − mean) / σ        y = x̂·weight + bias
//   dx̂ = dy·weight            dx = (dx̂ − mean(dx̂) − x̂·mean(dx̂·x̂)) / σ
//   dweight = Σ dy·x̂          dbias = Σ dy        over the groups
Tensor layer_norm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  const Call call("layer_norm", {x, weight, bias}, {{"sizes", shape}, {"eps", eps}});
  require_operands(call);
  require(!shape.empty() && numel(shape) > 0, "layer_norm: the sizes {} are empty", shape);
  require(
      std::ssize(shape) <= x.dim() && std::equal(shape.rbegin(), shape.rend(), x.shape().rbegin()),
      "layer_norm: input {} does not end in the sizes {}", x.shape(), shape);
  for (const Tensor& each : {weight, bias}) {
    if (each.defined() && each.shape() != shape) {
      fail("layer_norm: a weight or bias {} does not fit the sizes {}", each.shape(), shape);
    }
  }
  require(eps >= 0, "layer_norm: eps {} must not be negative", eps);

  const Shape rows = {x.numel() / numel(shape), numel(shape)};
  const Tensor scale = weight.defined() ? weight : empty_like(x, shape).fill_(1);
  const Tensor shift = bias.defined() ? bias : empty_like(x, shape).fill_(0);
  const auto flat = [](const Tensor& each) { return view(alias(each, {each.numel()})); };
  const Tensor y = empty_like(x);
  launch<&Backend::layer_norm>(x.device(), view(alias(x, rows)), eps, flat(scale), flat(shift),
                               view(alias(y, rows)));

  const auto backward = [x = save(x), scale = save(scale), rows, eps, flat](const Tensor& dy) {
    const Tensor dx = empty_like(dy);
    const Tensor dweight = empty_like(*scale);
    const Tensor dbias = empty_like(*scale);
    launch<&Backend::layer_norm_backward>(dy.device(), view(alias(*x, rows)), eps, flat(*scale),
                                          view(alias(dy, rows)), view(alias(dx, rows)),
                                          flat(dweight), flat(dbias));
    return Gradients{dx, dweight, dbias};
  };
  return call.record(y, backward);
}

}  // namespace wick
