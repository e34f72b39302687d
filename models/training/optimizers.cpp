#include <algorithm>

#include <wick/core/require.hpp>
#include <wick/models/training/optimizers.hpp>
#include <wick/models/training/support.hpp>
#include <wick/optim/adam.hpp>
#include <wick/optim/sgd.hpp>

namespace wick {
namespace {

template <class Kind, class Options>
std::vector<ParameterGroup> one_group(const NamedTensors& parameters, const Options& options) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : parameters) tensors.push_back(tensor);
  std::vector<ParameterGroup> groups;
  groups.push_back({parameters, std::make_unique<Kind>(tensors, options)});
  return groups;
}

std::vector<ParameterGroup> make_adam(const Recipe& recipe, const NamedTensors& parameters) {
  return one_group<Adam>(parameters,
                         AdamOptions{.lr = recipe.lr, .weight_decay = recipe.weight_decay});
}

// As is usual with AdamW, only filters and matrices decay.
std::vector<ParameterGroup> make_adamw(const Recipe& recipe, const NamedTensors& parameters) {
  auto groups = one_group<AdamW>(parameters, AdamWOptions{.lr = recipe.lr, .weight_decay = 0});
  for (const auto& [name, tensor] : parameters) {
    if (tensor.dim() > 1 && name.ends_with("weight")) {
      groups[0].optimizer->set_weight_decay({tensor}, recipe.weight_decay);
    }
  }
  return groups;
}

std::vector<ParameterGroup> make_sgd(const Recipe& recipe, const NamedTensors& parameters) {
  return one_group<SGD>(
      parameters, SGDOptions{recipe.lr, recipe.momentum, recipe.weight_decay, recipe.nesterov});
}

}  // namespace

const std::vector<OptimizerKind>& optimizer_kinds() {
  static const std::vector<OptimizerKind> table = {
      {"adam", "Adam", make_adam}, {"adamw", "AdamW", make_adamw}, {"sgd", "SGD", make_sgd}};
  return table;
}

const OptimizerKind& optimizer_kind(const std::string& name) {
  std::vector<std::string> names;
  for (const OptimizerKind& kind : optimizer_kinds()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  fail("the optimizer is one of {}, not '{}'", fmt::to_string(fmt::join(names, ", ")), name);
}

std::vector<ParameterGroup> make_optimizers(const Recipe& recipe, Module& network) {
  require(!recipe.nesterov || recipe.optimizer == "sgd", "Nesterov's momentum is for sgd, not {}",
          recipe.optimizer);
  auto groups = optimizer_kind(recipe.optimizer).make(recipe, network.named_parameters());
  for (const auto& [name, tensor] : named_activation_parameters(network)) {
    for (const ParameterGroup& group : groups) {
      if (std::ranges::count(group.parameters, name, &NamedTensor::name) > 0) {
        group.optimizer->set_weight_decay({tensor}, 0);
      }
    }
  }
  return groups;
}

}  // namespace wick
