#include <cmath>
#include <unordered_set>

#include <wick/core/ops/support.hpp>
#include <wick/core/state_dict.hpp>
#include <wick/optim/optimizer.hpp>

namespace wick {
namespace {

void require_non_negative(const char* name, double value) {
  require(std::isfinite(value) && value >= 0, "the {} must be 0 or more, not {}", name, value);
}

}  // namespace

Optimizer::Optimizer(const std::vector<Tensor>& parameters, double lr, double weight_decay) {
  require(!parameters.empty(),
          "optimizer: there are no parameters. A module lists those of the layers that it made "
          "with add<Layer>(name, …).");
  require_operands("optimizer", parameters);
  require_non_negative("weight decay", weight_decay);
  std::unordered_set<const TensorState*> seen;
  for (const Tensor& parameter : parameters) {
    require(!parameter.state().producer,
            "optimizer: parameter {} is the result of an operation, and only leaves get gradients",
            slots_.size());
    require(seen.insert(&parameter.state()).second, "optimizer: parameter {} is given twice",
            slots_.size());
    slots_.push_back({parameter, weight_decay, {}});
  }
  lr_tensor_ = Tensor::empty({}, DType::float64, parameters[0].device());
  set_lr(lr);
}

void Optimizer::zero_grad() {
  for (Slot& slot : slots_) slot.parameter.zero_grad();
}

void Optimizer::set_lr(double lr) {
  require_non_negative("learning rate", lr);
  lr_ = lr;
  lr_tensor_.fill_(lr);
}

void Optimizer::set_weight_decay(const std::vector<Tensor>& parameters, double weight_decay) {
  require_non_negative("weight decay", weight_decay);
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
    if (slot.parameter.grad().defined()) found.push_back(&slot);
  }
  return found;
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors state;
  for (size_t i = 0; i < slots_.size(); ++i) {
    for (const auto& [name, tensor] : slots_[i].state) {
      state.push_back({fmt::format("{}.{}", i, name), tensor});
    }
  }
  state.push_back({"lr", lr_tensor_});
  return state;
}

void Optimizer::load_state_dict(const NamedTensors& state) {
  NamedTensors completed = state;
  const auto rate = std::ranges::find(state, "lr", &NamedTensor::name);
  if (rate == state.end()) completed.push_back({"lr", lr_tensor_});
  const double lr = rate == state.end() ? lr_ : rate->tensor.item();
  require_non_negative("learning rate", lr);
  copy_by_name(completed, state_dict(), "optimizer");
  lr_ = lr;
}

}  // namespace wick
