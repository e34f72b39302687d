#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/optim/sgd.hpp>

namespace wick {

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options)
    : Optimizer(parameters, options.lr, options.weight_decay) {
  add_setting("momentum", options.momentum);
  add_setting("nesterov", options.nesterov ? 1 : 0);
  require(options.momentum > 0 || !options.nesterov, "SGD: nesterov needs a momentum above 0");
  for (Slot& slot : slots()) slot.state = {{"momentum_buffer", zeros_like(slot.parameter)}};
}

void SGD::step() {
  std::vector<kernels::Update> updates;
  for (const Slot* slot : slots_with_gradients()) {
    updates.push_back({.parameter = mutable_view(slot->parameter),
                       .gradient = view(slot->parameter.grad()),
                       .momentum = mutable_view(slot->state[0].tensor),
                       .squares = {},
                       .steps = {},
                       .weight_decay = slot->weight_decay});
  }
  launch<&Backend::sgd>(lr_tensor().device(), updates, view(lr_tensor()),
                        {setting("momentum"), setting("nesterov") != 0});
}

}  // namespace wick
