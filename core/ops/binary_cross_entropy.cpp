#include <wick/core/ops/elementwise.hpp>

namespace wick {

// For a probability p that should be t:
//
//   loss = −t·log p − (1 − t)·log(1 − p)
//   dp = (p − t) / (p·(1 − p)) · dloss        dt = (log(1 − p) − log p)·dloss
//
// PyTorch's bounds keep these finite at p = 0 and p = 1. Outside that range the loss is NaN.
Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target,
                            const LossOptions& options) {
  static constexpr const char* name = "binary_cross_entropy";
  require_operands(name, {probabilities, target});
  require(probabilities.shape() == target.shape(), "{}: the probabilities are {} and the target {}",
          name, probabilities.shape(), target.shape());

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

}  // namespace wick
