#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/optim/adam.hpp>

namespace wick {

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options)
    : Optimizer(parameters, options.lr, options.weight_decay), options_(options) {
  for (const double beta : {options.beta1, options.beta2}) {
    require(beta >= 0 && beta < 1, "Adam: beta {} must be at least 0 and below 1", beta);
  }
  require(options.eps >= 0, "Adam: eps {} must not be negative", options.eps);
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
  launch<&Backend::adam>(lr_tensor().device(), updates, view(lr_tensor()),
                         {options_.beta1, options_.beta2, options_.eps, decoupled_decay});
}

}  // namespace wick
