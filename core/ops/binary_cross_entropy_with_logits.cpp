#include <wick/core/ops/support.hpp>

namespace wick {

// For a logit x, and the probability t that it should give:
//
//   loss = −t·log σ(x) − (1 − t)·log(1 − σ(x))  =  softplus(x) − t·x
//   dx = (σ(x) − t)·dloss        dt = −x·dloss
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const LossOptions& options) {
  const char* name = "binary_cross_entropy_with_logits";
  require_operands(name, {logits, target});
  require(logits.shape() == target.shape(), "{}: the logits are {} and the target {}", name,
          logits.shape(), target.shape());

  const Tensor x = logits.detach();
  const Tensor t = target.detach();
  const auto backward = [x = save(x), t = save(t)](const Tensor& dloss) {
    return Gradients{(sigmoid(*x) - *t) * dloss, -*x * dloss};
  };
  const Tensor losses = record(name, softplus(x) - t * x, {logits, target}, backward);
  return reduce_losses(losses, options.reduction);
}

}  // namespace wick
