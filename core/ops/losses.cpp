#include <span>

#include <wick/core/ops/elementwise.hpp>

// Losses that compare each element with its target.

namespace wick {
namespace {

// Broadcasting (N, 1) against (N) would compare every prediction with every target.
void require_comparable(const char* name, const Tensor& prediction, const Tensor& target,
                        const LossOptions& options) {
  require_operands(name, {prediction, target});
  if (options.reduction == Reduction::mean) require_not_empty(name, "prediction", prediction);
  require(prediction.shape() == target.shape(), "{}: the prediction is {} and the target {}", name,
          prediction.shape(), target.shape());
}

// Only on the CPU: a GPU's step cannot read elements back, and there the loss is NaN.
void require_probabilities(const char* name, const char* argument, const Tensor& x) {
  if (!x.device().is_cpu() || !backend(x).holds_elements()) return;
  with_floating_type(x.dtype(), [&]<class T>() {
    for (const T p : std::span(view(x).as<T>(), x.numel())) {
      require(!(p < 0 || p > 1), "{}: the {} holds {}, which is outside 0 to 1", name, argument, p);
    }
  });
}

}  // namespace

Tensor l1_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options) {
  require_comparable("l1_loss", prediction, target, options);
  return reduce_losses(abs(prediction - target), options.reduction);
}

Tensor mse_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options) {
  require_comparable("mse_loss", prediction, target, options);
  const Tensor error = prediction - target;
  return reduce_losses(error * error, options.reduction);
}

// For a probability p that should be t:
//
//   loss = −t·log p − (1 − t)·log(1 − p)
//   dp = (p − t) / (p·(1 − p)) · dloss        dt = (log(1 − p) − log p)·dloss
//
// PyTorch's bounds keep these finite at p = 0 and p = 1.
Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target,
                            const LossOptions& options) {
  static constexpr const char* name = "binary_cross_entropy";
  require_comparable(name, probabilities, target, options);
  require_probabilities(name, "prediction", probabilities);
  require_probabilities(name, "target", target);
  const Tensor p = probabilities.detach();
  const Tensor t = target.detach();
  const auto backward = [p = save(p), t = save(t),
                         needs_dt = target.requires_grad()](const Tensor& dloss) {
    Gradients gradients(2);
    gradients[0] = elementwise<"(a - b) / max(a*(1 - a), 1e-12) * c">(name, {*p, *t, dloss});
    if (needs_dt) gradients[1] = (log1p(-*p) - log(*p)) * dloss;
    return gradients;
  };
  const Tensor losses =
      elementwise<"(b - 1)*max(log1p(-a), -100) - b*max(log(a), -100)">(name, {p, t});
  return reduce_losses(record(name, losses, {probabilities, target}, backward), options.reduction);
}

// For a logit x, and the probability t that it should give:
//
//   loss = −t·log σ(x) − (1 − t)·log(1 − σ(x))  =  softplus(x) − t·x
//   dx = (σ(x) − t)·dloss        dt = −x·dloss
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const LossOptions& options) {
  const char* name = "binary_cross_entropy_with_logits";
  require_comparable(name, logits, target, options);
  const Tensor x = logits.detach();
  const Tensor t = target.detach();
  const auto backward = [x = save(x), t = save(t)](const Tensor& dloss) {
    return Gradients{(sigmoid(*x) - *t) * dloss, -*x * dloss};
  };
  const Tensor losses = record(name, softplus(x) - t * x, {logits, target}, backward);
  return reduce_losses(losses, options.reduction);
}

}  // namespace wick
