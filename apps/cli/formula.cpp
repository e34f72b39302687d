#include <cmath>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/hazards.hpp>
#include <wick/core/formula/torch.hpp>
#include <wick/layers/layers.hpp>

namespace wick::apps {
namespace {

struct FormulaOptions {
  std::string activation;
  std::vector<double> at = {-3, -2, -1, 0, 1, 2, 3};
  bool torch = false;
};

// The sign of a zero or a NaN says nothing about the function.
double for_display(double value) {
  return value == 0 || std::isnan(value) ? std::abs(value) : value;
}

// Through the same layer and kernels as training, so that what it shows is what a network gets.
void tabulate(const FormulaOptions& options, Device device, bool json) {
  const Formula formula = Formula::stored(options.activation);
  if (const auto warning = formula::hazard_warning(formula)) note("warning: " + *warning);
  if (const auto stuck = formula::stuck_parameter(formula)) note("warning: " + *stuck);
  if (formula.is_gated()) note("The layer is F(xW)·xV. This is its gate F.");
  if (options.torch) {
    const std::string source = formula::torch_source(formula.gate());
    return json ? print_json(Json::object({{"torch", source}})) : fmt::print("{}", source);
  }

  Activation layer(formula.gate(), 1);
  layer.to(device);
  Tensor x =
      Tensor::from(options.at, Shape{std::ssize(options.at), 1}).to(DType::float32).to(device);
  const Tensor y = layer(x.set_requires_grad());
  sum(y).backward();
  const std::vector<double> values = y.to_vector<double>();
  const std::vector<double> derivatives = x.grad().to_vector<double>();

  if (json) {
    std::vector<Json> rows;
    rows.reserve(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      rows.push_back(Json::object(
          {{"x", options.at[i]}, {"value", values[i]}, {"derivative", derivatives[i]}}));
    }
    print_json(rows);
    return;
  }
  if (formula.name() != formula.definition()) fmt::print("{} = ", formula.name());
  fmt::print("{}\n", formula.definition());
  for (const auto& [name, initial, per_channel] : formula.parameters()) {
    fmt::print("{0} is learned. For a constant, write: {0}={1} fixed\n", name, initial);
  }
  fmt::print("\n{:>12} {:>14} {:>14}\n", "x", "value", "derivative");
  for (size_t i = 0; i < values.size(); ++i) {
    fmt::print("{:>12.7g} {:>14.7g} {:>14.7g}\n", options.at[i], for_display(values[i]),
               for_display(derivatives[i]));
  }
}

}  // namespace

void declare_formula(Command& command) {
  command.describe("Show an activation's values and derivatives",
                   "wick formula silu\nwick formula 'x*tanh(softplus(x))' --at -1 0 1");
  auto& options = command.keep<FormulaOptions>();
  command
      .flag("activation", &options.activation,
            fmt::format("A formula in x, or one of {}; or gated: swiglu, geglu, reglu or glu(F)",
                        fmt::join(formula::builtin_names(), ", ")))
      .takes_formulas()
      .required();
  command.flag("--at", &options.at, "The values of x");
  command.flag("--torch", &options.torch, "Print it as a PyTorch module named Activation instead");
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] { tabulate(options, command.device(), command.json()); });
}

}  // namespace wick::apps
