#pragma once

#include <memory>
#include <string>
#include <vector>

#include <wick/layers/module.hpp>
#include <wick/models/training/recipe.hpp>
#include <wick/optim/optimizer.hpp>

// The optimizers that a recipe can name.

namespace wick {

// Some of a network's parameters, and the optimizer that moves them.
struct ParameterGroup {
  NamedTensors parameters;
  std::unique_ptr<Optimizer> optimizer;
  double rate_factor = 1;  // its learning rate, over the recipe's
};

template <class Kind, class Options>
ParameterGroup make_group(const NamedTensors& parameters, const Options& options,
                          double rate_factor = 1) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : parameters) tensors.push_back(tensor);
  return {parameters, std::make_unique<Kind>(tensors, options), rate_factor};
}

struct OptimizerKind {
  std::string name;   // as in a recipe
  std::string title;  // as a paper prints it
  // Every parameter that learns goes into one group.
  std::vector<ParameterGroup> (*make)(const Recipe& recipe, Module& network);
};

const std::vector<OptimizerKind>& optimizer_kinds();
// An unknown name is an Error.
const OptimizerKind& optimizer_kind(const std::string& name);

// Those of the recipe. An activation's parameters never decay.
std::vector<ParameterGroup> make_optimizers(const Recipe& recipe, Module& network);

}  // namespace wick
