#include <algorithm>
#include <unordered_set>

#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/module.hpp>

namespace wick {

Tensor Module::forward(const Tensor& /*x*/) { fail("this module does not override forward(x)"); }

Tensor Module::operator()(const Tensor& x) {
  if (!Observer::is_watching()) return forward(x);
  const InLayer in_layer(path());
  return forward(x);
}

// Such as "layer1.0.conv1". The outermost module has no name.
std::string Module::path() const {
  if (!parent_) return "";
  const auto is_this = [&](const Child& child) { return child.module.get() == this; };
  const std::string& name = std::ranges::find_if(parent_->children_, is_this)->name;
  return parent_->parent_ ? parent_->path() + "." + name : name;
}

void Module::collect(const std::string& prefix, bool with_buffers, NamedTensors& found) const {
  for (const auto& [name, tensor] : parameters_) found.push_back({prefix + name, tensor});
  if (with_buffers) {
    for (const auto& [name, tensor] : buffers_) found.push_back({prefix + name, tensor});
  }
  for (const auto& [name, module] : children_) {
    module->collect(prefix + name + ".", with_buffers, found);
  }
}

NamedTensors Module::named_parameters() const {
  NamedTensors found;
  collect("", false, found);
  // A parameter that two layers share is listed once, so that it is updated once.
  std::unordered_set<const TensorState*> seen;
  NamedTensors distinct;
  for (const NamedTensor& each : found) {
    if (seen.insert(&each.tensor.state()).second) distinct.push_back(each);
  }
  return distinct;
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> found;
  for (const auto& [name, tensor] : named_parameters()) found.push_back(tensor);
  return found;
}

std::vector<NamedModule> Module::named_modules() {
  std::vector<NamedModule> found = {{"", this}};
  for (const Child& child : children_) {
    for (const auto& [name, module] : child.module->named_modules()) {
      found.push_back({name.empty() ? child.name : child.name + "." + name, module});
    }
  }
  return found;
}

void Module::train(bool training) {
  training_ = training;
  for (const Child& child : children_) child.module->train(training);
}

void Module::zero_grad() {
  for (Tensor& parameter : parameters()) parameter.zero_grad();
}

Tensor Module::register_parameter(std::string name, Tensor tensor) {
  require_unused(name);
  // An initial value such as 0.1 * w is the result of an operation, and only leaves get gradients.
  if (tensor.state().producer) tensor = tensor.detach();
  parameters_.push_back({std::move(name), tensor.set_requires_grad()});
  return tensor;
}

Tensor Module::register_buffer(std::string name, Tensor tensor) {
  require_unused(name);
  require(tensor.defined(), "the buffer {} is undefined", name);
  buffers_.push_back({std::move(name), tensor});
  return tensor;
}

Module& Module::register_module(std::string name, std::unique_ptr<Module> module) {
  require_unused(name);
  require(module != nullptr, "the module {} is null", name);
  module->parent_ = this;
  children_.push_back({std::move(name), std::move(module)});
  return *children_.back().module;
}

void Module::require_unused(const std::string& name) const {
  require(!name.empty() && name.find('.') == std::string::npos,
          "'{}' cannot name a part of a module: it is empty or has a dot", name);
  const auto is_taken = [&](const auto& parts) {
    return std::ranges::any_of(parts, [&](const auto& part) { return part.name == name; });
  };
  require(!is_taken(parameters_) && !is_taken(buffers_) && !is_taken(children_),
          "the module already has a part named '{}'", name);
}

}  // namespace wick
