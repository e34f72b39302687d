#include <algorithm>
#include <cmath>
#include <set>

#include <wick/apps/experiment/search/screen.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/support/checksum.hpp>

namespace wick::apps::search {
namespace {

using Curve = std::vector<double>;  // a function's values at the probes

// Evenly spaced over about ±6, where a batch norm's outputs lie. None is a round number.
Tensor probes(DType dtype) {
  std::vector<double> x(64);
  for (int i = 0; i < std::ssize(x); ++i) x[i] = 0.1873 * (i - 31.6);
  return Tensor::from(x).to(dtype);
}

std::vector<Tensor> initial_parameters(const Formula& formula, DType dtype) {
  std::vector<Tensor> parameters;
  for (const Formula::Parameter& parameter : formula.parameters()) {
    parameters.push_back(Tensor::full({}, parameter.initial, dtype));
  }
  return parameters;
}

// In float32, as it would train. A sum is finite only if all of its terms are.
bool has_finite_values_and_slopes(const Formula& formula) {
  Tensor x = probes(DType::float32).set_requires_grad();
  const Tensor total = sum(activation(x, formula, initial_parameters(formula, DType::float32)));
  total.backward();
  return std::isfinite(total.item()) && std::isfinite(sum(x.grad()).item());
}

// The function as it starts, and then with each parameter a little lower and a little higher.
std::vector<Curve> curves_of(const Formula& formula) {
  const Tensor x = probes(DType::float64);
  const std::vector<Tensor> initial = initial_parameters(formula, DType::float64);
  std::vector<Curve> curves{activation(x, formula, initial).to_vector<double>()};
  for (size_t i = 0; i < initial.size(); ++i) {
    for (const double change : {-0.25, 0.25}) {
      std::vector<Tensor> moved = initial;
      moved[i] = initial[i] + change;
      curves.push_back(activation(x, formula, moved).to_vector<double>());
    }
  }
  return curves;
}

// Whether the curve keeps to the line from its first value to `end`. The tolerance lets x/(x + ε)
// pass for the constant that it nearly is.
bool follows_line(const Curve& y, double end) {
  const double tolerance = 1e-3 * std::max(std::abs(y.front()), std::abs(y.back())) + 1e-6;
  for (size_t i = 0; i < y.size(); ++i) {
    const double along = static_cast<double>(i) / static_cast<double>(y.size() - 1);
    if (!(std::abs(y[i] - std::lerp(y.front(), end, along)) <= tolerance)) return false;
  }
  return true;
}

bool is_constant(const Curve& y) { return follows_line(y, y.front()); }
bool is_linear(const Curve& y) { return follows_line(y, y.back()); }

// asinh is y near 0 and log y far from it, so this keeps six decimals or six digits, and forgets
// how each spelling rounds.
std::string rounded(const Curve& curve) {
  std::vector<int64_t> digits;
  for (const double y : curve) {
    digits.push_back(std::isfinite(y) ? std::llround(1e6 * std::asinh(y)) : INT64_MAX);
  }
  return Checksum().add(std::as_bytes(std::span(digits))).hex();
}

}  // namespace

Screening screen(const Formula& formula) {
  using enum Screening::Kind;
  if (!has_finite_values_and_slopes(formula)) return {not_finite};
  const std::vector<Curve> curves = curves_of(formula);
  if (std::ranges::all_of(curves, is_constant)) return {constant};
  if (std::ranges::all_of(curves, is_linear)) return {linear};

  // In a set, neither the order of the parameters counts, nor one that changes nothing.
  std::set<std::string> variants;
  for (const Curve& curve : curves) variants.insert(rounded(curve));
  Checksum checksum;
  checksum.add(rounded(curves[0]));
  for (const std::string& variant : variants) checksum.add(variant);
  return {trainable, checksum.hex()};
}

}  // namespace wick::apps::search
