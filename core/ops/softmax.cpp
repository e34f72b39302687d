#include <wick/core/ops/elementwise.hpp>

// The kernels work along the last axis, so any other is moved there and back.

namespace wick {
namespace {

bool is_last_axis(const Call& call, int64_t axis) {
  require_operands(call);
  return resolve_axis(call.name, axis, call.inputs[0].shape()) == call.inputs[0].dim() - 1;
}

}  // namespace

// y = x − log Σ exp(x)        dx = dy − exp(y)·Σ dy        with sums along the axis
Tensor log_softmax(const Tensor& x, int64_t axis) {
  const Call call("log_softmax", {x}, {{"axis", axis}});
  if (!is_last_axis(call, axis)) {
    return call.result(transpose(log_softmax(transpose(x, axis, -1)), axis, -1));
  }
  const Tensor y = empty_like(x);
  if (x.numel() > 0) launch<&Backend::log_softmax>(x.device(), rows_of(x), rows_of(y));
  return call.record(y, [y = save(y)](const Tensor& dy) {
    return Gradients{elementwise<"a - exp(b)*c">("log_softmax", {dy, *y, sum(dy, -1, true)})};
  });
}

// y = exp(x) / Σ exp(x)        dx = y·(dy − Σ dy·y)
Tensor softmax(const Tensor& x, int64_t axis) {
  const Call call("softmax", {x}, {{"axis", axis}});
  if (!is_last_axis(call, axis)) {
    return call.result(transpose(softmax(transpose(x, axis, -1)), axis, -1));
  }
  const Tensor y = empty_like(x);
  if (x.numel() > 0) launch<&Backend::softmax>(x.device(), rows_of(x), rows_of(y));
  return call.record(y, [y = save(y)](const Tensor& dy) {
    return Gradients{elementwise<"a*(b - c)">("softmax", {*y, dy, sum(dy * *y, -1, true)})};
  });
}

}  // namespace wick
