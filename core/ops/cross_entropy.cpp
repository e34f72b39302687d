#include <wick/core/ops/support.hpp>

namespace wick {

// loss = −(1/N) Σₙ log softmax(logits)[n, labels[n]]        logits: (N, K)   labels: (N)
// dlogits = (softmax(logits) − one_hot(labels)) / N · dloss
Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  require_operands("cross_entropy", {logits});
  require_same_device("cross_entropy", {logits, labels});
  require(labels.dtype() == DType::int64, "cross_entropy: the labels are {}, not int64",
          to_string(labels.dtype()));
  require(logits.dim() == 2 && logits.numel() > 0 && labels.shape() == Shape{logits.size(0)},
          "cross_entropy: logits {} and labels {} are not (N, K) and (N)", logits.shape(),
          labels.shape());

  // The gradient comes almost free with the loss, so the forward pass computes both.
  const Tensor loss = empty_like(logits, {});
  const Tensor dlogits = empty_like(logits);
  backend(logits).cross_entropy(view(logits), view(labels), view(loss), view(dlogits));
  return record("cross_entropy", loss, {logits}, [dlogits = save(dlogits)](const Tensor& dloss) {
    return Gradients{*dlogits * dloss};
  });
}

}  // namespace wick
