#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <string_view>

#include <wick/apps/experiment/search/space.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>

namespace wick::apps::search {
namespace {

// In a pattern, P and Q stand for the operands, and B for a new learnable β, one for each channel.
struct Component {
  const char* name;
  std::string_view pattern;
  double beta = 1;  // where B starts
};

constexpr Component unary_components[] = {
    {"x", "P"},
    {"−x", "-P"},
    {"|x|", "abs(P)"},
    {"x²", "P^2"},
    {"x³", "P^3"},
    {"√x", "sqrt(P)"},
    {"βx", "B*P"},
    {"x + β", "P + B"},
    {"log(|x| + ε)", "log(abs(P) + 1e-5)"},
    {"exp(x)", "exp(P)"},
    {"sin(x)", "sin(P)"},
    {"cos(x)", "cos(P)"},
    {"sinh(x)", "sinh(P)"},
    {"cosh(x)", "cosh(P)"},
    {"tanh(x)", "tanh(P)"},
    {"asinh(x)", "asinh(P)"},
    {"atan(x)", "atan(P)"},
    {"sinc(x)", "sinc(P)"},
    {"max(x, 0)", "relu(P)"},
    {"min(x, 0)", "min(P, 0)"},
    {"σ(x)", "sigmoid(P)"},
    {"softplus(x)", "softplus(P)"},
    {"exp(−x²)", "exp(-P^2)"},
    {"erf(x)", "erf(P)"},
    {"β", "B"},
};

constexpr Component binary_components[] = {
    {"p + q", "P + Q"},
    {"p·q", "P*Q"},
    {"p − q", "P - Q"},
    {"p/(q + ε)", "P/(Q + 1e-5)"},
    {"max(p, q)", "max(P, Q)"},
    {"min(p, q)", "min(P, Q)"},
    {"σ(p)·q", "sigmoid(P)*Q"},
    {"exp(−β(p − q)²)", "exp(-B*(P - Q)^2)"},
    {"exp(−β|p − q|)", "exp(-B*abs(P - Q))"},
    {"βp + (1 − β)q", "B*P + (1 - B)*Q", 0.5},  // at β = 1, q would count for nothing
};

// Spells out a function's components, and declares their βs as it meets them.
class FormulaWriter {
 public:
  Decoded write(const Choices& c) {
    const auto first_unit = [&] { return unit(c.at(2), c.at(0), "x", c.at(1), "x"); };
    if (c.size() == 3) return finish(first_unit());

    // A first unit that nothing reads must declare no β. One that is read twice shares its own.
    const auto reads_first = [&](int64_t input, int64_t u) {
      return input == 1 && unary_components[u].pattern != "B";
    };
    const bool in_p = reads_first(c.at(3), c.at(4));
    const bool in_q = reads_first(c.at(5), c.at(6));
    const std::string first = in_p || in_q ? first_unit() : "";
    return finish(unit(c.at(7), c.at(4), in_p ? first : "x", c.at(6), in_q ? first : "x"));
  }

 private:
  std::string unit(int64_t b, int64_t u1, const std::string& p, int64_t u2, const std::string& q) {
    const std::string left = fill(unary_components[u1], p);
    const std::string right = fill(unary_components[u2], q);
    return fill(binary_components[b], left, right);
  }

  // Everything gets parentheses, and Formula drops those that it does not need.
  std::string fill(const Component& component, const std::string& p, const std::string& q = "") {
    components_.insert(component.name);
    std::string beta;
    if (component.pattern.find('B') != std::string_view::npos) {
      beta = betas_.empty() ? "beta" : fmt::format("beta{}", betas_.size() + 1);
      betas_.push_back(fmt::format("{}={} per channel", beta, component.beta));
    }
    std::string text = "(";
    for (const char letter : component.pattern) {
      switch (letter) {
        case 'P':
          text += p;
          break;
        case 'Q':
          text += q;
          break;
        case 'B':
          text += beta;
          break;
        default:
          text += letter;
      }
    }
    return text + ")";
  }

  Decoded finish(std::string text) const {
    if (!betas_.empty()) text += fmt::format(" where {}", fmt::join(betas_, ", "));
    return {Formula::stored(text), components_};
  }

  std::vector<std::string> betas_;
  std::set<std::string> components_;
};

}  // namespace

Space::Space(int64_t units) {
  require(units == 1 || units == 2, "a function has 1 or 2 core units, not {}", units);
  const int64_t unary = std::ssize(unary_components);
  const int64_t binary = std::ssize(binary_components);
  options_ = {unary, unary, binary};
  if (units == 2) options_.insert(options_.end(), {2, unary, 2, unary, binary});
}

Choices Space::sample(Random& random) const {
  Choices choices;
  for (const int64_t count : options_) choices.push_back(random.below(count));
  return choices;
}

Decoded decode(const Choices& choices) { return FormulaWriter().write(choices); }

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
