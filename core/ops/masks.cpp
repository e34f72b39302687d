#include <algorithm>
#include <cmath>

#include <wick/core/ops/elementwise.hpp>
#include <wick/core/random.hpp>

// Making masks, and choosing by them.

namespace wick {
namespace {

template <FormulaText expression>
Tensor comparison(const char* name, const TensorOrNumber& a, const TensorOrNumber& b) {
  const NoGrad no_grad;
  return elementwise<expression>(name, promoted(name, {a, b})).to(DType::uint8);
}

// For each element of a matrix of x, the diagonal that it lies on: its column less its row.
Tensor diagonals(const char* name, const Tensor& x) {
  require(x.dim() >= 2, "{}: the shape {} is not (…, M, N)", name, x.shape());
  return arange(x.size(-1), x.device()) - alias(arange(x.size(-2), x.device()), {x.size(-2), 1});
}

}  // namespace

Tensor operator<(const TensorOrNumber& a, const TensorOrNumber& b) {
  return comparison<"if(a < b, 1, 0)">("less", a, b);
}
Tensor operator<=(const TensorOrNumber& a, const TensorOrNumber& b) {
  return comparison<"if(a <= b, 1, 0)">("less_equal", a, b);
}
Tensor operator>(const TensorOrNumber& a, const TensorOrNumber& b) {
  return comparison<"if(b < a, 1, 0)">("greater", a, b);
}
Tensor operator>=(const TensorOrNumber& a, const TensorOrNumber& b) {
  return comparison<"if(b <= a, 1, 0)">("greater_equal", a, b);
}
Tensor operator==(const TensorOrNumber& a, const TensorOrNumber& b) {
  return comparison<"if(a <= b, if(b <= a, 1, 0), 0)">("equal", a, b);
}
Tensor operator!=(const TensorOrNumber& a, const TensorOrNumber& b) {
  return comparison<"if(a <= b, if(b <= a, 0, 1), 1)">("not_equal", a, b);
}

Tensor where(const Tensor& condition, const TensorOrNumber& a, const TensorOrNumber& b) {
  require_same_device("where", {condition});
  std::vector<Tensor> inputs = promoted("where", {a, b}, DType::int64, condition);
  const Tensor mask = condition.dtype() == DType::uint8 ? condition : condition != 0;
  inputs.push_back(mask.to(inputs[0].dtype()));
  return elementwise<"if(0 < c, a, b)">("where", inputs);
}

Tensor triu(const Tensor& x, int64_t diagonal) {
  return where(diagonals("triu", x) >= diagonal, x, 0).to(x.dtype());
}

Tensor tril(const Tensor& x, int64_t diagonal) {
  return where(diagonals("tril", x) <= diagonal, x, 0).to(x.dtype());
}

// Counted on the device, so that a replayed step can do it.
Tensor arange(int64_t stop, Device device) {
  require(stop >= 0, "arange: steps of 1 do not lead from 0 to {}", stop);
  Tensor y = Tensor::empty({stop}, DType::int64, device);
  launch<&Backend::count_up>(y.device(), view(y));
  return y;
}

Tensor arange(int64_t start, int64_t stop, int64_t step, Device device) {
  const auto is_small = [](int64_t n) { return n > -(int64_t{1} << 53) && n < int64_t{1} << 53; };
  require(is_small(start) && is_small(stop) && is_small(step), "arange: the limit is ±2^53");
  require(step != 0 && (start == stop || (stop > start) == (step > 0)),
          "arange: steps of {} do not lead from {} to {}", step, start, stop);
  return start + step * arange((stop - start + step - (step > 0 ? 1 : -1)) / step, device);
}

// Each half counts from its own end, so that both ends are exact.
Tensor linspace(double start, double end, int64_t steps, DType dtype, Device device) {
  require(steps >= 0, "linspace: the number of steps, {}, is negative", steps);
  require(std::isfinite(end - start), "linspace: the range {} to {} is not finite", start, end);
  const Unobserved unobserved;  // the result is a constant
  const auto last = static_cast<double>(std::max<int64_t>(steps - 1, 1));
  const double step = (end - start) / last;
  const Tensor i = arange(steps, device).to(DType::float64);
  return where(2 * i < last, start + i * step, end - (last - i) * step).to(dtype);
}

Tensor randint(int64_t high, const Shape& shape, Device device) {
  return randint(0, high, shape, device);
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, Device device) {
  require(low < high, "randint: the range from {} up to {} is empty", low, high);
  const uint64_t count = static_cast<uint64_t>(high) - low;  // which may not fit an int64
  Tensor y = Tensor::empty(shape, DType::int64);
  if (!backend(y).holds_elements()) return y;
  for (int64_t& value : y.mutable_data<int64_t>()) value = low + default_random().bits() % count;
  return y.to(device);
}

}  // namespace wick
