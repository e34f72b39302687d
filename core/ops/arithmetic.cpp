#include <algorithm>
#include <cmath>

#include <wick/core/ops/elementwise.hpp>

// The operators, and the rules by which tensors and numbers of different types meet.

namespace wick {
namespace {

template <FormulaText expression>
Tensor binary(const char* name, const TensorOrNumber& a, const TensorOrNumber& b,
              DType of_integers = DType::int64) {
  return elementwise<expression>(name, promoted(name, {a, b}, of_integers));
}

// x ← operation(x, y). Outside a graph this overwrites x's elements. Inside one, x takes over the
// result's elements and history, and the graph keeps the old ones.
Tensor& update(const char* sign, Tensor& x, const TensorOrNumber& y,
               Tensor (*operation)(const TensorOrNumber&, const TensorOrNumber&)) {
  const bool is_shared = x.state().storage.use_count() > 1;
  const Tensor result = operation(x, y);
  require(result.shape() == x.shape() && is_floating(result.dtype()) == is_floating(x.dtype()),
          "{0}=: the result is {1} {2}, and does not fit {3} {4}. Write x = x {0} y.", sign,
          to_string(result.dtype()), result.shape(), to_string(x.dtype()), x.shape());
  if (!result.requires_grad()) return x.copy_(result);

  require(x.state().producer || !x.requires_grad(),
          "{}=: a leaf that requires a gradient can be changed in place only under NoGrad", sign);
  require(
      !is_shared,
      "{0}=: another tensor shares the elements, or the graph has saved them. Write x = x {0} y.",
      sign);
  require_no_copy(x);
  x.state() = result.state();
  return x;
}

void require_integer_division(const char* name, const Tensor& x, int64_t divisor) {
  require(!is_floating(x.dtype()) && divisor > 0,
          "{}: needs integers and a positive divisor, not {} and {}", name, to_string(x.dtype()),
          divisor);
}

}  // namespace

std::vector<Tensor> promoted(const char* name, const std::vector<TensorOrNumber>& operands,
                             DType otherwise, const Tensor& beside) {
  std::vector<Tensor> tensors;
  std::vector<Tensor> floating;
  for (const auto& [tensor, number, is_integer] : operands) {
    if (number) {
      if (!is_integer) otherwise = DType::float32;
      continue;
    }
    require_same_device(name, {tensor});
    tensors.push_back(tensor);
    if (is_floating(tensor.dtype())) floating.push_back(tensor);
  }
  if (beside.defined()) tensors.push_back(beside);
  require(!tensors.empty(), "{}: needs a tensor, and not only numbers", name);
  require_same_device(name, tensors);
  if (!floating.empty()) require_operands(name, floating);

  const DType dtype = floating.empty() ? otherwise : floating[0].dtype();
  std::vector<Tensor> converted;
  for (const auto& [tensor, number, is_integer] : operands) {
    require(!number || is_floating(dtype) || std::abs(*number) < 0x1p53,
            "{}: a number of 2^53 or more would lose digits. Pass it in a tensor.", name);
    converted.push_back(number ? Tensor::full({}, *number, dtype, tensors[0].device())
                               : tensor.to(dtype));
  }
  return converted;
}

Tensor operator+(const TensorOrNumber& a, const TensorOrNumber& b) {
  return binary<"a + b">("add", a, b);
}
Tensor operator-(const TensorOrNumber& a, const TensorOrNumber& b) {
  return binary<"a - b">("subtract", a, b);
}
Tensor operator*(const TensorOrNumber& a, const TensorOrNumber& b) {
  return binary<"a * b">("multiply", a, b);
}
Tensor operator/(const TensorOrNumber& a, const TensorOrNumber& b) {
  return binary<"a / b">("divide", a, b, DType::float32);
}
Tensor operator-(const Tensor& x) { return elementwise<"-a">("negate", promoted("negate", {x})); }

Tensor& operator+=(Tensor& x, const TensorOrNumber& y) { return update("+", x, y, operator+); }
Tensor& operator-=(Tensor& x, const TensorOrNumber& y) { return update("-", x, y, operator-); }
Tensor& operator*=(Tensor& x, const TensorOrNumber& y) { return update("*", x, y, operator*); }
Tensor& operator/=(Tensor& x, const TensorOrNumber& y) { return update("/", x, y, operator/); }

Tensor pow(const Tensor& base, const TensorOrNumber& exponent) {
  const Call call("pow", promoted("pow", {base, exponent}, DType::float32));
  const Tensor& x = call.inputs[0];
  // The general power takes twenty times as long as these.
  if (exponent.number == 2) return call.result(elementwise<"a*a">("pow", {x}));
  if (exponent.number == 3) return call.result(elementwise<"a*a*a">("pow", {x}));
  if (exponent.number == 0.5) return call.result(elementwise<"sqrt(a)">("pow", {x}));
  if (exponent.number == -0.5) return call.result(elementwise<"1/sqrt(a)">("pow", {x}));
  if (exponent.number == -1) return call.result(elementwise<"1/a">("pow", {x}));
  return call.result(elementwise<"a ^ b">("pow", call.inputs));
}

Tensor pow(double base, const Tensor& exponent) { return binary<"a ^ b">("pow", base, exponent); }

Tensor minimum(const TensorOrNumber& a, const TensorOrNumber& b) {
  return binary<"min(a, b)">("minimum", a, b);
}
Tensor maximum(const TensorOrNumber& a, const TensorOrNumber& b) {
  return binary<"max(a, b)">("maximum", a, b);
}

// The gradient is 0 at the bounds too.
Tensor clamp(const Tensor& x, double low, double high) {
  require(low <= high, "clamp: the range {} to {} is empty", low, high);
  require_same_device("clamp", {x});
  const bool are_whole = low == std::floor(low) && high == std::floor(high);
  const Tensor values =
      is_floating(x.dtype()) ? x : x.to(are_whole ? DType::int64 : DType::float32);
  const auto bound = [&](double value) {
    const double limit = is_floating(values.dtype()) ? INFINITY : 0x1p63;
    return empty_like(values, {}).fill_(std::clamp(value, -limit, limit));
  };
  return elementwise<"if(a <= b, b, if(a >= c, c, a))">("clamp", {values, bound(low), bound(high)});
}

// The kernel's quotient is rounded towards zero, so below zero it may be one too large.
Tensor floor_divide(const Tensor& x, int64_t divisor) {
  require_integer_division("floor_divide", x, divisor);
  const Tensor quotient = binary<"a / b">("floor_divide", x, divisor);
  return quotient - (quotient * divisor > x);
}

Tensor operator%(const Tensor& x, int64_t divisor) {
  require_integer_division("remainder", x, divisor);
  return x - floor_divide(x, divisor) * divisor;
}

}  // namespace wick
