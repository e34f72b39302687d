#include <cmath>
#include <vector>

#include <fmt/format.h>

#include <wick/core/formula/hazards.hpp>
#include <wick/core/formula/program.hpp>

namespace wick::formula {
namespace {

constexpr int reach = 100;

// The first output at x that is not finite.
std::optional<float> bad_output(const Formula& formula, const Program& program, float x) {
  std::vector<float> registers(program.registers(), 1);  // dy stays 1
  size_t next = 0;
  registers[next++] = x;
  for (const auto& parameter : formula.parameters()) {
    registers[next++] = static_cast<float>(parameter.initial);
  }
  program.run<float>(registers);
  for (const int output : program.outputs) {
    if (!std::isfinite(registers[output])) return registers[output];
  }
  return std::nullopt;
}

std::optional<std::string> warning_at(const Formula& formula, float x) {
  const Function& function = *formula.function();
  const auto value = bad_output(formula, function.value, x);
  const auto bad = value ? value : bad_output(formula, function.gradients, x);
  if (!bad) return std::nullopt;

  const bool overflows = std::abs(x) > 1 && formula.definition().find("exp(") != std::string::npos;
  return fmt::format(
      "the {} of {} is {} at x = {} in float32, so training may diverge. {}",
      value ? "value" : "gradient", formula.name(), std::isnan(*bad) ? "NaN" : "infinite", x,
      overflows
          ? "exp overflows past 88: write softplus(x) for log(1 + exp(x)), and sigmoid(x) "
            "for 1/(1 + exp(-x))."
          : "Guard that range with if(), or build on softplus or sigmoid, which stay finite.");
}

}  // namespace

std::optional<std::string> hazard_warning(const Formula& formula) {
  // Whole numbers first and outward from 0, so that the x that is named is a simple one.
  for (const int per_unit : {1, 16}) {
    for (int i = 0; i <= reach * per_unit; ++i) {
      for (const int step : {i, -i}) {
        const float x = static_cast<float>(step) / static_cast<float>(per_unit);
        if (auto warning = warning_at(formula, x)) return warning;
      }
    }
  }
  return std::nullopt;
}

}  // namespace wick::formula
