#include <wick/core/ops/support.hpp>

namespace wick {
namespace {

void require_labelled(const char* name, const Tensor& scores, const Tensor& labels) {
  require_operands(name, {scores});
  require_same_device(name, {scores, labels});
  require(labels.dtype() == DType::int64, "{}: the labels are {}, not int64", name,
          to_string(labels.dtype()));
  require_not_empty(name, "input", scores);
  require(scores.dim() == 2 && labels.shape() == Shape{scores.size(0)},
          "{}: scores {} and labels {} are not (N, K) and (N)", name, scores.shape(),
          labels.shape());
}

// −log_probabilities[n, labels[n]]
Tensor surprisals(const char* name, const Tensor& log_probabilities, const Tensor& labels) {
  return -reshape(gather_for(name, log_probabilities, 1, alias(labels, {labels.numel(), 1})), {-1});
}

// loss = −(1/N) Σₙ log softmax(logits)[n, labels[n]]        logits: (N, K)   labels: (N)
// dlogits = (softmax(logits) − one_hot(labels)) / N · dloss
Tensor mean_cross_entropy(const Tensor& logits, const Tensor& labels) {
  // The gradient comes almost free with the loss, so the forward pass computes both.
  const Tensor loss = empty_like(logits, {});
  const Tensor dlogits = empty_like(logits);
  launch<&Backend::cross_entropy>(logits.device(), view(logits), view(labels), view(loss),
                                  view(dlogits));
  return record("cross_entropy", loss, {logits}, [dlogits = save(dlogits)](const Tensor& dloss) {
    return Gradients{*dlogits * dloss};
  });
}

}  // namespace

// Smoothing by ε takes a share ε of the label's probability, and spreads it over all the classes.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options) {
  require_labelled("cross_entropy", logits, labels);
  const auto [reduction, smoothing] = options;
  require(smoothing >= 0 && smoothing <= 1, "cross_entropy: label_smoothing {} is not from 0 to 1",
          smoothing);
  Tensor loss =
      reduction == Reduction::mean
          ? mean_cross_entropy(logits, labels)
          : reduce_losses(surprisals("cross_entropy", log_softmax(logits), labels), reduction);
  if (smoothing == 0) return loss;
  return (1 - smoothing) * loss -
         smoothing * reduce_losses(mean(log_softmax(logits), 1), reduction);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels, const LossOptions& options) {
  require_labelled("nll_loss", log_probabilities, labels);
  return reduce_losses(surprisals("nll_loss", log_probabilities, labels), options.reduction);
}

}  // namespace wick
