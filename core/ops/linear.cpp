#include <wick/core/ops/support.hpp>

namespace wick {

// With all the leading axes of x as rows:
//
//   y = x Wᵀ + bias        dx = dy W        dW = dyᵀ x        dbias = Σ dy over the rows
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Call call("linear", {x, weight, bias});
  require_operands(call);
  require(x.dim() >= 1 && weight.dim() == 2 && x.size(-1) == weight.size(1),
          "linear: input {} does not fit weight {}", x.shape(), weight.shape());
  if (bias.defined()) {
    require(bias.shape() == Shape{weight.size(0)}, "linear: bias {} does not fit weight {}",
            bias.shape(), weight.shape());
  }
  Shape shape = x.shape();
  shape.back() = weight.size(0);
  const Tensor y = empty_like(x, shape);
  launch<&Backend::linear>(x.device(), rows_of(x), view(weight), view(bias), rows_of(y),
                           memo_of(weight));

  const auto backward = [x = save(x), needs_dx = x.requires_grad(), weight = save(weight),
                         needs_dweight = weight.requires_grad(),
                         needs_dbias = bias.defined() && bias.requires_grad()](const Tensor& dy) {
    const Tensor dx = needs_dx ? empty_like(*x) : Tensor();
    const Tensor dweight = needs_dweight ? empty_like(*weight) : Tensor();
    if (needs_dx)
      launch<&Backend::matmul>(dy.device(), rows_of(dy), false, view(*weight), false, rows_of(dx));
    if (needs_dweight)
      launch<&Backend::matmul>(dy.device(), rows_of(dy), true, rows_of(*x), false, view(dweight));
    return Gradients{dx, dweight, needs_dbias ? sum_to(dy, {dy.size(-1)}) : Tensor()};
  };
  return call.record(y, backward);
}

}  // namespace wick
