#include <cmath>
#include <map>

#include <wick/apps/experiment/search/space.hpp>
#include <wick/layers/layers.hpp>
#include <wick/tests/support/errors.hpp>

namespace wick::apps::search {
namespace {

// The paper's components a second time, in plain C++, with each β at its start.
// clang-format off
double unary_value(int64_t option, double x) {
  const double values[] = {
      x, -x, std::abs(x), x * x, x * x * x, std::sqrt(x), 1 * x, x + 1,
      std::log(std::abs(x) + 1e-5), std::exp(x), std::sin(x), std::cos(x), std::sinh(x),
      std::cosh(x), std::tanh(x), std::asinh(x), std::atan(x), x == 0 ? 1 : std::sin(x) / x,
      std::max(x, 0.0), std::min(x, 0.0), 1 / (1 + std::exp(-x)),
      x > 40 ? x : std::log1p(std::exp(x)), std::exp(-x * x), std::erf(x), 1};
  return values[option];
}

double binary_value(int64_t option, double p, double q) {
  if (std::isnan(p) || std::isnan(q)) return NAN;
  const double values[] = {
      p + q, p * q, p - q, p / (q + 1e-5), std::max(p, q), std::min(p, q),
      1 / (1 + std::exp(-p)) * q, std::exp(-(p - q) * (p - q)), std::exp(-std::abs(p - q)),
      0.5 * p + 0.5 * q};
  return values[option];
}
// clang-format on

double value_of(const Choices& c, double x) {
  const double first = binary_value(c[2], unary_value(c[0], x), unary_value(c[1], x));
  if (c.size() == 3) return first;
  return binary_value(c[7], unary_value(c[4], c[3] == 1 ? first : x),
                      unary_value(c[6], c[5] == 1 ? first : x));
}

std::vector<double> values_at(const Formula& formula, const std::vector<double>& x) {
  Activation layer(formula, 1);
  layer.to(DType::float64);
  return layer(Tensor::from(x, Shape{std::ssize(x), 1})).to_vector<double>();
}

std::string fingerprint_of(const char* text) {
  const Screening screening = screen(Formula(text));
  REQUIRE(screening.kind == Screening::Kind::trainable);
  return screening.fingerprint;
}

TEST_CASE("the space has the paper's 25 unary and 10 binary functions") {
  CHECK(Space(1).options() == std::vector<int64_t>{25, 25, 10});
  CHECK(Space(2).options() == std::vector<int64_t>{25, 25, 10, 2, 25, 2, 25, 10});
  CHECK_ERROR("1 or 2 core units", Space(3));
}

TEST_CASE("SiLU, max(x, sigmoid(x)) and cos(x) - x are in the space, of one unit or two") {
  const std::map<std::string, Choices> found{
      {"silu", {0, 20, 1}}, {"maxsig", {0, 20, 4}}, {"cosx", {11, 0, 2}}};
  for (const auto& [name, c] : found) {
    CHECK(decode(c).formula.definition() == Formula(name).definition());
    // The first unit, with its βs, is not read.
    const Decoded of_two = decode({6, 7, 9, 0, c[0], 0, c[1], c[2]});
    CHECK(of_two.formula.definition() == Formula(name).definition());
    CHECK(of_two.components == decode(c).components);
  }
}

TEST_CASE("each β is its own, unless its unit is read twice") {
  CHECK(decode({6, 7, 1}).formula.text() ==
        "beta*x*(x + beta2) where beta=1 per channel, beta2=1 per channel");
  CHECK(decode({0, 6, 4, 1, 0, 1, 20, 1}).formula.text() ==
        "max(x, beta*x)*sigmoid(max(x, beta*x)) where beta=1 per channel");
  CHECK(decode({6, 6, 0, 1, 24, 0, 0, 4}).formula.text() ==
        "max(beta, x) where beta=1 per channel");
}

TEST_CASE("any sampled formula prints, parses back and computes the same") {
  Random random(1);
  int compared = 0;
  for (int i = 0; i < 1000; ++i) {
    const Choices choices = Space(1 + i % 2).sample(random);
    const Formula formula = decode(choices).formula;
    INFO(formula.text());
    const Formula again(formula.text());
    REQUIRE(again.text() == formula.text());
    REQUIRE(!formula.text().starts_with('-'));  // which a command line would take for a flag

    const std::vector<double> x{-2 * random.uniform(), random.uniform(), 1 + random.uniform()};
    const std::vector<double> values = values_at(again, x);
    for (size_t j = 0; j < x.size(); ++j) {
      const double expected = value_of(choices, x[j]);
      if (std::isfinite(expected)) {
        CHECK(values[j] == doctest::Approx(expected).epsilon(1e-7));
        ++compared;
      } else {
        CHECK(!std::isfinite(values[j]));
      }
    }
  }
  CHECK(compared > 2700);
}

TEST_CASE("constant, linear and non-finite functions are screened out") {
  using enum Screening::Kind;
  const std::map<std::string, Screening::Kind> kinds{
      {"x - x", constant},
      {"sin(x)^2 + cos(x)^2", constant},
      {"x/(x + 1e-5)", constant},
      {"b*b where b=1 per channel", constant},
      {"relu(x) + min(x, 0)", linear},
      {"softplus(x) - softplus(-x) + 3", linear},
      {"b*x - x where b=1", linear},
      {"sqrt(x)", not_finite},
      {"exp(x^3)", not_finite},
      {"sigmoid(exp(x^3))", not_finite},  // only its slope, and only in float32
      {"max(x, b*x) where b=1", trainable},
      {"sqrt(relu(x))", trainable},
      {"x + 0.1*sin(x)", trainable}};
  for (const auto& row : kinds) {
    CHECK_MESSAGE(screen(Formula(row.first)).kind == row.second, row.first);
  }
}

TEST_CASE("a fingerprint tells functions apart, and not spellings") {
  CHECK(fingerprint_of("silu") == fingerprint_of("x/(1 + exp(-x))"));
  CHECK(fingerprint_of("relu") == fingerprint_of("x - min(x, 0)"));
  CHECK(fingerprint_of("cosh(x)") == fingerprint_of("exp(x) - sinh(x)"));
  CHECK(fingerprint_of("max(a*x, x + b) where a=1, b=1") ==
        fingerprint_of("max(x + a, b*x) where a=1, b=1"));
  CHECK(fingerprint_of("b*x + (1 - b)*sin(x) where b=0.5") ==
        fingerprint_of("b*sin(x) + (1 - b)*x where b=0.5"));

  CHECK(fingerprint_of("silu") != fingerprint_of("silu1.001"));
  CHECK(fingerprint_of("silu") != fingerprint_of("lsilu"));
  CHECK(fingerprint_of("lsilu") != fingerprint_of("b*x*sigmoid(x) where b=1"));
}

}  // namespace
}  // namespace wick::apps::search
