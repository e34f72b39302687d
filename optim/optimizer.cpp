#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <wick/core/ops/support.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/optim/optimizer.hpp>

namespace wick {
namespace {

void require_in_range(const std::string& name, double value, double limit = INFINITY) {
  require(value >= 0 && value < limit, "optimizer: {} must be 0 or more{}, not {}", name,
          std::isinf(limit) ? "" : fmt::format(" and below {}", limit), value);
}

}  // namespace

Optimizer::Optimizer(const std::vector<Tensor>& parameters, double lr, double weight_decay) {
  require(!parameters.empty(),
          "optimizer: there are no parameters. A module lists those of the layers that it made "
          "with add<Layer>(name, …).");
  require_operands("optimizer", parameters);
  require_in_range("the weight decay", weight_decay);
  std::unordered_set<const TensorState*> seen;
  for (const Tensor& parameter : parameters) {
    require(!parameter.state().producer,
            "optimizer: parameter {} is the result of an operation, and only leaves get gradients",
            slots_.size());
    require(seen.insert(&parameter.state()).second, "optimizer: parameter {} is given twice",
            slots_.size());
    if (parameter.state().optimizer == 0) parameter.state().optimizer = next_birth();
    slots_.push_back({parameter, weight_decay, {}});
  }
  lr_tensor_ = Tensor::empty({}, DType::float64, parameters[0].device());
  set_lr(lr);
}

void Optimizer::zero_grad() {
  for (Slot& slot : slots_) slot.parameter.zero_grad();
}

void Optimizer::set_lr(double lr) {
  require_in_range("the learning rate", lr);
  add_setting("lr", lr);
  lr_tensor_.fill_(lr);
}

void Optimizer::add_setting(const std::string& name, double value, double limit) {
  require_in_range(name, value, limit);
  settings_[name] = {value, limit};
}

void Optimizer::set_weight_decay(const std::vector<Tensor>& parameters, double weight_decay) {
  require_in_range("the weight decay", weight_decay);
  for (const Tensor& parameter : parameters) {
    const auto slot = std::ranges::find(slots_, &parameter.state(),
                                        [](const Slot& each) { return &each.parameter.state(); });
    require(slot != slots_.end(), "set_weight_decay: the tensor is not one of the optimizer's");
    slot->weight_decay = weight_decay;
  }
}

std::vector<const Optimizer::Slot*> Optimizer::slots_with_gradients() const {
  std::vector<const Slot*> found;
  for (const Slot& slot : slots_) {
    const Tensor& remembered = slot.state.empty() ? slot.parameter : slot.state[0].tensor;
    require(slot.parameter.dtype() == remembered.dtype() &&
                slot.parameter.device() == remembered.device(),
            "optimizer: a parameter has changed its dtype or device. Call to() on the module "
            "before making the optimizer.");
    require(!slot.parameter.state().is_parameter || slot.parameter.state().holders > 0,
            "optimizer: a module has been assigned another tensor in place of a parameter. Make "
            "the optimizer afterwards, or change the parameter with copy_ under NoGrad.");
    if (slot.parameter.grad().defined()) found.push_back(&slot);
  }
  return found;
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors state;
  std::vector<double> decays;
  for (size_t i = 0; i < slots_.size(); ++i) {
    for (const auto& [name, tensor] : slots_[i].state) {
      state.push_back({fmt::format("{}.{}", i, name), tensor});
    }
    decays.push_back(slots_[i].weight_decay);
  }
  for (const auto& [name, each] : settings_) {
    state.push_back({name, Tensor::full({}, each.value, DType::float64)});
  }
  state.push_back({"weight_decay", Tensor::from(decays)});
  return state;
}

void Optimizer::load_state_dict(const NamedTensors& state) {
  const NamedTensors own = state_dict();
  NamedTensors completed = state;
  for (const auto& [name, tensor] : own) {
    if (name.find('.') != std::string::npos) continue;
    const auto given = std::ranges::find(state, name, &NamedTensor::name);
    if (given == state.end()) {
      completed.push_back({name, tensor});
      continue;
    }
    for (const double value : given->tensor.to_vector<double>()) {
      require_in_range(name, value,
                       settings_.contains(name) ? settings_.at(name).limit : unlimited);
    }
  }
  copy_by_name(completed, own, "optimizer");

  for (const auto& [name, tensor] : own) {
    if (settings_.contains(name)) settings_.at(name).value = tensor.item();
  }
  const auto decays = own.back().tensor.data<double>();
  for (size_t i = 0; i < slots_.size(); ++i) slots_[i].weight_decay = decays[i];
  set_lr(lr());
}

}  // namespace wick
