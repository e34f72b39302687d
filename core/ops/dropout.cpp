#include <wick/core/ops/support.hpp>
#include <wick/core/random.hpp>

namespace wick {

// y = x·mask / (1 − p)        dx = dy·mask / (1 − p)        The mask is drawn again, not kept.
Tensor dropout_by(const Tensor& x, double p, uint64_t seed, const Tensor& draw) {
  require_operands("dropout", {x});
  require_same_device("dropout", {x, draw});
  const auto drop = [p, seed, draw = save(draw)](const Tensor& values) {
    Tensor kept = empty_like(values);
    launch<&Backend::dropout>(values.device(), view(values), p, seed, view(*draw), view(kept));
    return kept;
  };
  return record("dropout", drop(x), {x}, [drop](const Tensor& dy) { return Gradients{drop(dy)}; });
}

Tensor dropout(const Tensor& x, double p, bool training) {
  require(p >= 0 && p <= 1, "dropout: the probability {} is not from 0 to 1", p);
  const Call call("dropout", {x}, {{"p", p}, {"training", training}});
  if (!training || p == 0) return call.result(x);
  // The number is uploaded, so recording this for a replay fails, and does not freeze the mask.
  const Tensor draw = Tensor::from(std::vector{static_cast<int64_t>(default_random().bits())});
  return call.result(dropout_by(x, p, 0, draw.to(x.device())));
}

}  // namespace wick
