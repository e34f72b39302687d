#pragma once

#include <utility>
#include <vector>

#include <wick/layers/layers.hpp>
#include <wick/models/training/examples.hpp>

// What training needs to know of any module.

namespace wick {

inline Device device_of(const Module& network) {
  const NamedTensors state = network.state_dict();
  return state.empty() ? Device() : state.front().tensor.device();
}

// A module whose first weights depend on the training examples. Each new Trainer shows it those.
class StartsFromData : public Module {
 public:
  virtual void start_from(const Examples& examples) = 0;
};

// The learning rate that a Trainer gives a step, counted from 0.
double rate_at(const Recipe& recipe, int64_t step, int64_t total_steps, int64_t steps_per_epoch);
// The share of the run over which that rate rises.
double share_of_warmup(const Recipe& recipe, int64_t steps_per_epoch);

// The sum of a batch's scores, in float64. `loss` is the batch's mean.
Tensor total_score(const Objective& objective, const Tensor& loss, const Tensor& outputs,
                   const Tensor& targets);

// The parameters of every Activation inside, under names such as "layer1.0.act1.beta".
inline NamedTensors named_activation_parameters(Module& network) {
  NamedTensors found;
  for (const auto& [site, module] : network.named_modules()) {
    if (dynamic_cast<Activation*>(module) == nullptr) continue;
    for (const auto& [name, tensor] : module->named_parameters()) {
      found.push_back({site + "." + name, tensor});
    }
  }
  return found;
}

// Gives each module its own mode back at the end, since a user may have frozen some with eval().
class KeepModes {
 public:
  explicit KeepModes(Module& network) {
    for (const auto& [name, module] : network.named_modules()) {
      modes_.emplace_back(module, module->is_training());
    }
  }
  ~KeepModes() {
    for (const auto& [module, training] : modes_) module->train(training);  // the outer ones first
  }
  KeepModes(const KeepModes&) = delete;
  KeepModes& operator=(const KeepModes&) = delete;

 private:
  std::vector<std::pair<Module*, bool>> modes_;
};

}  // namespace wick
