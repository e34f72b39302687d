#include <cmath>
#include <numbers>

#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

// ∫ f(z)²·φ(z) dz from −reach to reach, by the midpoint rule.
double second_moment(const Formula& f, int reach, int points_per_unit) {
  const Tensor steps = arange(-reach * points_per_unit, reach * points_per_unit);
  const Tensor z = reshape((steps.to(DType::float64) + 0.5) / points_per_unit, {-1, 1});
  std::vector<Tensor> parameters;
  for (const Formula::Parameter& parameter : f.parameters())
    parameters.push_back(Tensor::full({1}, parameter.initial, z.dtype()));
  const Tensor y = activation(z, f, parameters);
  return sum(y * y * exp(z * z / -2)).item() / std::sqrt(2 * std::numbers::pi) / points_per_unit;
}

}  // namespace

// The three-stage ResNets repeat a published study, and first weights suit their own scale.
bool can_match_scale(const RunSettings& recipe) {
  return recipe.init.empty() && &family_of(recipe.model) != &family_of("resnet20");
}

// An integral that diverges, at a pole or in the tails, changes with the grid.
std::optional<double> matching_scale(const std::string& activation) {
  const Formula f = Formula::stored(activation).gate();
  const double moment = second_moment(f, 12, 1024);
  if (moment == 0) return 1;  // every multiple of it is the same
  if (!(std::abs(second_moment(f, 9, 384) / moment - 1) < 0.02)) return std::nullopt;
  return std::sqrt(0.5 / moment);
}

// A leading number takes the factor in, so 7*relu(x) trains to the very bits that ReLU does.
std::string scaled(const std::string& activation, double factor) {
  using enum formula::Expression::Kind;
  if (rounded(factor) == 1) return activation;
  formula::Definition f = formula::parse_definition(activation);
  formula::Expression* first = &f.body;
  while (first->kind == binary && first->name == "*") first = first->operands.data();
  if (first->kind == number) {
    first->number = rounded(first->number * factor);
  } else {
    *first = {binary, "*", {{number, "", {}, rounded(factor)}, *first}};
  }
  return text_of(f);
}

Constants constants_of(const std::string& activation) {
  Constants found;
  for (const formula::Declaration& constant : formula::parse_definition(activation).constants)
    found[constant.name] = constant.initial;
  return found;
}

std::string text_of(const formula::Definition& f) {
  return Formula::stored((f.name.empty() ? "" : f.name + " = ") + print(f)).text();
}

double rounded(double value, int digits) {
  return *parse_double(fmt::format("{:.{}g}", value, digits));
}

}  // namespace wick::apps
