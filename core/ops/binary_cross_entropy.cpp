#include <wick/core/ops/support.hpp>

namespace wick {

// For N logits x, and the probabilities t that they should give:
//
//   loss = −(1/N) Σ t·log σ(x) + (1 − t)·log(1 − σ(x))  =  (1/N) Σ softplus(x) − t·x
//   dx = (σ(x) − t)/N · dloss        dt = −x/N · dloss
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target) {
  const char* name = "binary_cross_entropy_with_logits";
  require_operands(name, {logits, target});
  require(logits.shape() == target.shape(), "{}: the logits are {} and the target {}", name,
          logits.shape(), target.shape());

  const Tensor x = logits.detach();
  const Tensor t = target.detach();
  const Tensor loss = mean(softplus(x) - t * x);
  return record(name, loss, {logits, target}, [x = save(x), t = save(t)](const Tensor& dloss) {
    const Tensor each = dloss / static_cast<double>(x->numel());
    return Gradients{(sigmoid(*x) - *t) * each, -*x * each};
  });
}

}  // namespace wick
