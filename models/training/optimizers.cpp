#include <algorithm>
#include <set>

#include <wick/core/require.hpp>
#include <wick/models/training/optimizers.hpp>
#include <wick/models/training/support.hpp>
#include <wick/optim/adam.hpp>
#include <wick/optim/muon.hpp>
#include <wick/optim/sgd.hpp>

namespace wick {

std::vector<ParameterGroup> airbench_optimizers(const Recipe& recipe, Module& network);

namespace {

template <class Kind, class Options>
std::vector<ParameterGroup> one_group(const NamedTensors& parameters, const Options& options) {
  std::vector<ParameterGroup> groups;
  groups.push_back(make_group<Kind>(parameters, options));
  return groups;
}

std::vector<ParameterGroup> make_adam(const Recipe& recipe, Module& network) {
  return one_group<Adam>(
      network.named_parameters(),
      AdamOptions{.lr = recipe.lr, .beta2 = recipe.beta2, .weight_decay = recipe.weight_decay});
}

bool is_matrix_or_filter(const NamedTensor& parameter) {
  return parameter.tensor.dim() > 1 && parameter.name.ends_with("weight");
}

// As is usual with AdamW, only filters and matrices decay.
std::vector<ParameterGroup> adamw_for(const Recipe& recipe, const NamedTensors& parameters) {
  auto groups = one_group<AdamW>(
      parameters, AdamWOptions{.lr = recipe.lr, .beta2 = recipe.beta2, .weight_decay = 0});
  for (const NamedTensor& each : parameters) {
    if (!is_matrix_or_filter(each)) continue;
    groups[0].optimizer->set_weight_decay({each.tensor}, recipe.weight_decay);
  }
  return groups;
}

std::vector<ParameterGroup> make_adamw(const Recipe& recipe, Module& network) {
  return adamw_for(recipe, network.named_parameters());
}

// Muon takes the hidden matrices and filters, and AdamW the rest. Not hidden are the first of them,
// embeddings, and the output layer, which is the one that has the network's last parameter.
std::vector<ParameterGroup> make_muon(const Recipe& recipe, Module& network) {
  const NamedTensors parameters = network.named_parameters();
  const auto first = std::ranges::find_if(parameters, is_matrix_or_filter);
  if (first == parameters.end()) return adamw_for(recipe, parameters);
  const std::string& last = parameters.back().name;
  std::set<std::string> outer = {first->name, last.substr(0, last.rfind('.')) + ".weight"};
  for (const auto& [name, module] : network.named_modules()) {
    if (dynamic_cast<Embedding*>(module)) outer.insert(name + ".weight");
  }
  NamedTensors hidden;
  NamedTensors rest;
  for (const NamedTensor& each : parameters) {
    (is_matrix_or_filter(each) && !outer.contains(each.name) ? hidden : rest).push_back(each);
  }
  auto groups = adamw_for(recipe, rest);
  if (hidden.empty()) return groups;
  const MuonOptions options = {.lr = recipe.lr, .weight_decay = recipe.weight_decay};
  groups.push_back(make_group<Muon>(hidden, options));
  return groups;
}

std::vector<ParameterGroup> make_sgd(const Recipe& recipe, Module& network) {
  return one_group<SGD>(
      network.named_parameters(),
      SGDOptions{recipe.lr, recipe.momentum, recipe.weight_decay, recipe.nesterov});
}

}  // namespace

const std::vector<OptimizerKind>& optimizer_kinds() {
  static const std::vector<OptimizerKind> table = {
      {"adam", "Adam", make_adam},
      {"adamw", "AdamW", make_adamw},
      {"muon", "Muon", make_muon},
      {"sgd", "SGD", make_sgd},
      {"airbench", "Muon and SGD", airbench_optimizers}};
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
  auto groups = optimizer_kind(recipe.optimizer).make(recipe, network);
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
