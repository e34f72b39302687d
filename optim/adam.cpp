#include <wick/core/tensor_state.hpp>
#include <wick/optim/adam.hpp>

namespace wick {

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options)
    : Optimizer(parameters, options.lr, options.weight_decay) {
  add_setting("beta1", options.beta1, 1);
  add_setting("beta2", options.beta2, 1);
  add_setting("eps", options.eps);
  add_setting("decoupled_decay", 0);
  for (Slot& slot : slots()) {
    slot.state = {{"exp_avg", zeros_like(slot.parameter)},
                  {"exp_avg_sq", zeros_like(slot.parameter)},
                  {"step", Tensor::zeros({}, DType::int64, slot.parameter.device())}};
  }
}

void Adam::step() {
  std::vector<kernels::Update> updates;
  for (const Slot* slot : slots_with_gradients()) {
    updates.push_back({.parameter = mutable_view(slot->parameter),
                       .gradient = view(slot->parameter.grad()),
                       .momentum = mutable_view(slot->state[0].tensor),
                       .squares = mutable_view(slot->state[1].tensor),
                       .steps = mutable_view(slot->state[2].tensor),
                       .weight_decay = slot->weight_decay});
  }
  launch<&Backend::adam>(
      lr_tensor().device(), updates, view(lr_tensor()),
      {setting("beta1"), setting("beta2"), setting("eps"), setting("decoupled_decay") != 0});
}

}  // namespace wick
