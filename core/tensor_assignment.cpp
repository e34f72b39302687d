#include <utility>

#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

// What keeps a module's list of tensors in step with its members, as in `fc.weight = t`.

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
  tensor = std::move(value);
}

}  // namespace wick
