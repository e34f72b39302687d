#include <wick/core/autograd.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/ops.hpp>
#include <wick/models/training/tally.hpp>

namespace wick {

Tally::Tally(Device device)
    : loss_(Tensor::zeros({}, DType::float64, device)),
      correct_(zeros_like(loss_)),
      finite_steps_(zeros_like(loss_)) {}

void Tally::add(const Tensor& loss, const Tensor& logits, const Tensor& labels) {
  static const Formula is_zero("if(abs(x) < 0.5, 1, 0)");
  const NoGrad no_grad;
  const Unobserved unobserved;  // bookkeeping has no place in a trace
  const Tensor miss = argmax(logits, 1).to(DType::float64) - labels.to(DType::float64);
  correct_.copy_(correct_ + sum(activation(miss, is_zero)));
  loss_.copy_(loss_ + loss.to(DType::float64) * static_cast<double>(labels.numel()));
  // The difference is 0 until a loss is not finite, and then NaN, which stops the count for good.
  finite_steps_.copy_(finite_steps_ + activation(loss_ - loss_, is_zero));
}

Tally::Totals Tally::read() const {
  return {loss_.item(), correct_.item(), static_cast<int64_t>(finite_steps_.item())};
}

void Tally::reset() {
  loss_.fill_(0);
  correct_.fill_(0);
  finite_steps_.fill_(0);
}

}  // namespace wick
