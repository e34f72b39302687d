#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include <wick/core/formula/hazards.hpp>
#include <wick/core/formula/program.hpp>

namespace wick::formula {
namespace {

// Whole numbers first and outward from 0, so that the x that is named is a simple one.
std::vector<float> points_to_try() {
  constexpr int reach = 100;
  std::vector<float> points;
  for (const int per_unit : {1, 16}) {
    for (int i = 0; i <= reach * per_unit; ++i) {
      for (const int step : {i, -i}) {
        points.push_back(static_cast<float>(step) / static_cast<float>(per_unit));
      }
    }
  }
  return points;
}

std::vector<float> initial_values(const Formula& formula) {
  std::vector<float> values;
  values.reserve(formula.parameters().size());
  for (const auto& each : formula.parameters()) values.push_back(static_cast<float>(each.initial));
  return values;
}

std::vector<float> registers_at(const Program& program, float x,
                                const std::vector<float>& parameters) {
  std::vector<float> registers(program.registers(), 1);  // dy stays 1
  registers[0] = x;
  std::ranges::copy(parameters, registers.begin() + 1);
  program.run<float>(registers);
  return registers;
}

// Follows a register that is not finite back to the one whose operands still were.
int origin_of(int bad, const Program& program, const std::vector<float>& r) {
  const auto& [primitive, o] = program.instructions.at(bad - program.first_result());
  if (primitive == Primitive::if_less || primitive == Primitive::if_less_equal) {
    const bool first_branch = evaluate<float>(primitive, r[o[0]], r[o[1]], 1, 0) == 1;
    return origin_of(o[first_branch ? 2 : 3], program, r);
  }
  for (const int operand : o) {
    if (!std::isfinite(r[operand])) return origin_of(operand, program, r);
  }
  return bad;
}

// The advice for the exponential in register `power`, by what the program does with it.
std::string advice_on_exp(int power, const Program& program, const std::vector<float>& r) {
  int one_plus_power = -1;
  int result = program.first_result();
  bool in_logarithm = false;
  bool in_divisor = false;
  for (const auto& [primitive, o] : program.instructions) {
    const bool adds_one = (o[0] == power && r[o[1]] == 1) || (o[1] == power && r[o[0]] == 1);
    if (primitive == Primitive::add && adds_one) one_plus_power = result;
    if (primitive == Primitive::log1p && o[0] == power) in_logarithm = true;
    if (primitive == Primitive::log && o[0] == one_plus_power) in_logarithm = true;
    if (primitive == Primitive::divide && o[1] == one_plus_power) in_divisor = true;
    ++result;
  }
  if (in_logarithm) return "write softplus(t) for log(1 + exp(t)).";
  if (in_divisor) return "write sigmoid(t) for 1/(1 + exp(-t)).";
  return "limit its argument, as in exp(min(t, 20)), or guard that range with if().";
}

std::string advice_on(int bad, const Program& program, const std::vector<float>& r) {
  const int origin = origin_of(bad, program, r);
  const auto& [primitive, o] = program.instructions[origin - program.first_result()];
  const char* name = rule_of(primitive).name;
  switch (primitive) {
    case Primitive::exp:
    case Primitive::expm1:
      return "exp overflows past 88: " + advice_on_exp(origin, program, r);
    case Primitive::sinh:
    case Primitive::cosh:
      return "sinh and cosh overflow past 89: limit the argument, as in clamp(t, -20, 20).";
    case Primitive::log:
    case Primitive::log1p:
    case Primitive::sqrt:
      return fmt::format("It takes {}({}) there: guard that range with if().", name, r[o[0]] + 0);
    case Primitive::power:
      return fmt::format("It raises {} to the power {} there: guard that range with if().",
                         r[o[0]] + 0, r[o[1]]);
    default:
      return primitive == Primitive::divide && r[o[1]] == 0
                 ? "It divides by 0 there: guard that point with if(), or keep the divisor or "
                   "root away from 0 with a small constant."
                 : "A step exceeds 3.4e38: limit x there, as in clamp(x, -20, 20).";
  }
}

// Whether the parameter's gradient is other than 0 at some x.
bool has_gradient(const Formula& formula, size_t parameter, const std::vector<float>& values) {
  const Program& program = formula.function()->gradient[1 + parameter];
  const auto at = [&](float x) { return registers_at(program, x, values)[program.outputs[0]]; };
  for (const float far : {1e3F, -1e3F, 1e6F, -1e6F}) {
    if (std::abs(at(far)) > 0) return true;  // a NaN from overflow says nothing
  }
  return std::ranges::any_of(points_to_try(), [&](float x) { return at(x) != 0; });
}

// A little way from the start, and another way for each parameter, so that no two moves cancel.
float moved(float value, size_t parameter, float direction) {
  return value + direction * (0.1F + 0.013F * static_cast<float>(parameter)) *
                     std::max(1.0F, std::abs(value));
}

}  // namespace

std::optional<std::string> hazard_warning(const Formula& formula) {
  const Function& function = *formula.function();
  const std::vector<float> parameters = initial_values(formula);
  for (const float x : points_to_try()) {
    for (const Program* program : {&function.value, &function.gradients}) {
      const std::vector<float> r = registers_at(*program, x, parameters);
      for (const int output : program->outputs) {
        if (std::isfinite(r[output])) continue;
        return fmt::format("the {} of {} is {} at x = {} in float32, so training may diverge. {}",
                           program == &function.value ? "value" : "gradient", formula.name(),
                           std::isnan(r[output]) ? "NaN" : "infinite", x,
                           advice_on(output, *program, r));
      }
    }
  }
  return std::nullopt;
}

std::vector<std::string> remarks_on(const Formula& formula) {
  std::vector<std::string> lines;
  if (const auto warning = hazard_warning(formula)) lines.push_back("warning: " + *warning);
  for (const auto& [name, initial, per_channel] : formula.parameters()) {
    const bool is_typed = formula.text().ends_with(formula.definition());
    const std::string cure = fmt::format(" For a constant, write: {}={} fixed", name, initial);
    lines.push_back(fmt::format("{} learns {} in each {}, starting from {}.{}", formula.name(),
                                name, per_channel ? "channel" : "layer", initial,
                                is_typed ? cure : ""));
  }
  return lines;
}

std::optional<std::string> stuck_parameter(const Formula& formula) {
  // In a*tanh(b*x) with a=0, b has a gradient only once a has moved, up or down.
  std::vector<float> up = initial_values(formula);
  std::vector<float> down = up;
  std::vector<bool> stuck(up.size(), true);
  const auto release = [&](size_t i) {
    stuck[i] = false;
    up[i] = moved(up[i], i, 1);
    down[i] = moved(down[i], i, -1);
  };
  const auto can_move = [&](size_t i) {
    return has_gradient(formula, i, up) || has_gradient(formula, i, down);
  };
  for (bool changed = true; changed;) {
    std::vector<size_t> moving;
    for (size_t i = 0; i < stuck.size(); ++i) {
      if (stuck[i] && can_move(i)) moving.push_back(i);
    }
    for (const size_t i : moving) release(i);
    changed = !moving.empty();
  }

  const size_t first = std::ranges::find(stuck, true) - stuck.begin();
  if (first == stuck.size()) return std::nullopt;
  for (size_t i = first; i < stuck.size(); ++i) {
    if (stuck[i]) release(i);
  }
  const Formula::Parameter& parameter = formula.parameters()[first];
  return fmt::format(
      "in {0}, the parameter {1} would never be learned, because its gradient is 0 for every x. "
      "{3} make it a constant: {1}={2} fixed",
      formula.name(), parameter.name, parameter.initial,
      can_move(first) ? "Start from other values, or" : "Use it in the value itself, or");
}

}  // namespace wick::formula
