#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

// What keeps a module's list of tensors in step with its members, as in `fc.weight = t`, and what
// notices a member that is not on the list.

namespace wick {

Tensor::Tensor(std::shared_ptr<Registration> registration)
    : state_(registration->tensor.state_), registration_(std::move(registration)) {}

Tensor& Tensor::operator=(Tensor other) & {
  if (other.registration_) {  // as in weight = register_parameter(…)
    registration_ = std::move(other.registration_);
  } else if (registration_) {
    registration_->replace(other);
  }
  state_ = std::move(other.state_);
  return *this;
}

void Registration::replace(Tensor value) {
  // A replay would go on reading the old tensor. Waiting for a GPU fails while it records a step.
  try {
    if (tensor.defined()) backend(tensor).synchronize();
  } catch (const Error& error) {
    fail("assigning to {0} waits for the GPU, which {0}.copy_(value) does not: {1}", name,
         error.what());
  }
  // One that is a parameter already is being tied, and stays frozen if it is.
  if (kind == Kind::parameter && value.defined() && !value.state().is_parameter) {
    require(!value.state().producer,
            "the parameter {0} cannot become the result of an operation. Assign its detach(), or "
            "write {0}.copy_(value) under NoGrad.",
            name);
    value.set_requires_grad().state().is_parameter = true;
  }
  if (tensor.defined()) --tensor.state().holders;
  if (value.defined()) {
    TensorState& state = value.state();
    if (state.holders++ == 0) state.network = network;
    state.storage->original.reset();  // a module may change its own tensors
  }
  tensor = std::move(value);
}

uint64_t next_birth() {
  static std::atomic<uint64_t> births = 0;
  return ++births;
}

// C++ cannot list a class's members, but they are constructed after it, and before its optimizer.
// So a forgotten layer is a network of its own, born between those two, that nothing trains or
// looks after.
void require_no_forgotten_layer(const std::vector<const TensorState*>& leaves) {
  std::map<uint64_t, uint64_t> optimizers;  // by network
  for (const TensorState* leaf : leaves) {
    if (leaf->optimizer > 0 && leaf->is_parameter) optimizers[leaf->network] = leaf->optimizer;
  }
  for (const TensorState* leaf : leaves) {
    const auto may_be_member = [&](const auto& trained) {
      return trained.first < leaf->network && leaf->network < trained.second;
    };
    require(leaf->is_tended || optimizers.contains(leaf->network) ||
                std::ranges::none_of(optimizers, may_be_member),
            "backward: a parameter of shape {} takes part, but no optimizer has it, and its layer "
            "was never registered. Declare the member like `Linear& fc = add<Linear>(\"fc\", 2, "
            "3);`. If the layer is meant to stay as it is, call its eval().",
            leaf->shape);
  }
}

}  // namespace wick
