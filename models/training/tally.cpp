#include <wick/core/autograd.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/models/training/support.hpp>
#include <wick/models/training/tally.hpp>

namespace wick {

Tally::Tally(Device device) : totals_(Tensor::zeros({3}, DType::float64, device)) {}

// On a GPU each kernel costs a launch however small it is, so these formulas work in place.
void Tally::add(const Objective& objective, const Tensor& loss, const Tensor& outputs,
                const Tensor& targets) {
  static const auto add = formula::compile("a + b", {"a", "b"});
  static const auto add_product = formula::compile("a + b*c", {"a", "b", "c"});
  static const auto count_finite =
      formula::compile("a + if(abs(b - c) < 1, 1, 0)", {"a", "b", "c"});
  const NoGrad no_grad;
  const Unobserved unobserved;  // bookkeeping has no place in a trace
  const Device device = totals_.device();
  const kernels::View totals = view(totals_);

  const Tensor score = total_score(objective, loss, outputs, targets);
  const Tensor mean_loss = loss.to(DType::float64);
  const Tensor count = empty_like(score).fill_(static_cast<double>(targets.size(0)));
  launch<&Backend::map>(device, add_product->value, {totals[0], view(mean_loss), view(count)},
                        {totals[0]});
  launch<&Backend::map>(device, add->value, {totals[1], view(score)}, {totals[1]});
  // The difference is 0 until a loss is not finite, and then NaN, which stops the count for good.
  launch<&Backend::map>(device, count_finite->value, {totals[2], totals[0], totals[0]},
                        {totals[2]});
}

Tally::Totals Tally::read() const {
  const std::vector<double> totals = totals_.to_vector<double>();
  return {totals[0], totals[1], static_cast<int64_t>(totals[2])};
}

void Tally::reset() { totals_.fill_(0); }

}  // namespace wick
