#include <wick/core/ops/support.hpp>

namespace wick {

// y = x − log Σ exp(x)        dx = dy − exp(y)·Σ dy        with sums along the axis
Tensor log_softmax(const Tensor& x, int64_t axis) {
  require_operands("log_softmax", {x});
  if (resolve_axis("log_softmax", axis, x.shape()) != x.dim() - 1) {
    return transpose(log_softmax(transpose(x, axis, -1)), axis, -1);
  }
  require(x.size(-1) > 0, "log_softmax: the shape {} has no classes", x.shape());
  const Shape rows = {x.numel() / x.size(-1), x.size(-1)};
  const Tensor y = empty_like(x);
  backend(x).log_softmax(view(alias(x, rows)), view(alias(y, rows)));

  return record("log_softmax", y, {x}, [y = save(y)](const Tensor& dy) {
    return Gradients{dy - exp(*y) * sum(dy, {-1}, true)};
  });
}

Tensor softmax(const Tensor& x, int64_t axis) { return exp(log_softmax(x, axis)); }

}  // namespace wick
