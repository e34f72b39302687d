#include <cmath>
#include <utility>

#include <wick/apps/cli/gradcheck/checks.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {
namespace {

using formula::Primitive;

constexpr double reach = 4;      // samples lie within this of 0
constexpr double margin = 0.01;  // and at least this far from a kink

// A formula is smooth for as long as none of these changes: which way each comparison goes, the
// sign of each operand that has a kink or a pole at 0, and last whether the value is finite.
std::vector<bool> branches_at(const formula::Program& program, std::vector<double> registers) {
  registers.resize(program.registers());
  program.run<double>(registers);
  std::vector<bool> branches;
  for (const auto& [primitive, operands] : program.instructions) {
    const double a = registers[operands[0]];
    const double b = registers[operands[1]];
    switch (primitive) {
      case Primitive::if_less:
      case Primitive::if_less_equal:
      case Primitive::min:
      case Primitive::max:
        branches.push_back(a < b);
        break;
      case Primitive::abs:
      case Primitive::relu:
        branches.push_back(a < 0);
        break;
      case Primitive::divide:
        branches.push_back(b < 0);
        break;
      case Primitive::floor:
      case Primitive::round:
        branches.push_back(std::fmod(formula::evaluate(primitive, a), 2) == 0);
        break;
      default:
        break;
    }
  }
  branches.push_back(std::isfinite(registers[program.outputs[0]]));
  return branches;
}

bool is_smooth_at(const formula::Program& program, const std::vector<double>& inputs) {
  const std::vector<bool> here = branches_at(program, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const double step : {-margin, margin}) {
      std::vector<double> moved = inputs;
      moved[i] += step;
      if (branches_at(program, std::move(moved)) != here) return false;
    }
  }
  return here.back();
}

GradcheckResult check_activation(const Formula& formula, Device device) {
  require(std::ranges::count(formula.function()->value.instructions, Primitive::detach,
                             &formula::Instruction::primitive) == 0,
          "{} uses detach, so its gradient is meant to differ from finite differences",
          formula.name());
  // Starting values such as 0 and 1 hide terms of a derivative, and can sit on a kink.
  std::vector<double> parameters;
  std::vector<Tensor> arguments(1);
  for (const Formula::Parameter& parameter : formula.parameters()) {
    parameters.push_back(parameter.initial + 0.05 * static_cast<double>(arguments.size()));
    arguments.push_back(Tensor::full({1}, parameters.back(), DType::float64, device));
  }
  const std::vector<double> samples = smooth_samples(formula, parameters, 200);
  require(!samples.empty(),
          "{} is not finite and smooth at any x from -{} to {}, so there is nothing to check",
          formula.name(), reach, reach);
  arguments[0] = Tensor::from(samples).to(device);

  return gradcheck(
      [&](const std::vector<Tensor>& a) {
        return activation(a[0], formula, {a.begin() + 1, a.end()});
      },
      arguments);
}

}  // namespace

std::vector<double> smooth_samples(const Formula& formula, const std::vector<double>& parameters,
                                   size_t count) {
  std::vector<double> inputs = {0};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  Random random(0);
  std::vector<double> samples;
  for (size_t tries = 0; tries < 20 * count && samples.size() < count; ++tries) {
    inputs[0] = reach * (2 * random.uniform() - 1);
    if (is_smooth_at(formula.function()->value, inputs)) samples.push_back(inputs[0]);
  }
  return samples;
}

Check activation_check(const Formula& formula, Device device) {
  return {formula.name(), [=] { return check_activation(formula, device); }};
}

}  // namespace wick::apps
