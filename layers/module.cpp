#include <algorithm>
#include <unordered_set>

#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/module.hpp>

namespace wick {

// Such as "layer1.0.conv1". The outermost module has no name.
std::string Module::path() const {
  if (!parent_) return "";
  const auto is_this = [&](const Child& child) { return child.module.get() == this; };
  const std::string& name = std::ranges::find_if(parent_->children_, is_this)->name;
  return parent_->parent_ ? parent_->path() + "." + name : name;
}

NamedTensors Module::collect(Listed listed, const std::string& prefix) const {
  NamedTensors found;
  for (int kind = 0; kind <= static_cast<int>(listed); ++kind) {
    for (const auto& each : tensors_) {
      if (static_cast<int>(each->kind) != kind || !each->tensor.defined()) continue;
      found.push_back({prefix + each->name, each->tensor});
    }
  }
  for (const auto& [name, module] : children_) {
    const NamedTensors inside = module->collect(listed, prefix + name + ".");
    found.insert(found.end(), inside.begin(), inside.end());
  }
  return found;
}

NamedTensors Module::named_parameters() const {
  // A parameter that two layers share is listed once, so that it is updated once.
  std::unordered_set<const TensorState*> seen;
  NamedTensors distinct;
  for (const NamedTensor& each : collect(Listed::parameters)) {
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

NamedTensors Module::state_dict() const { return collect(Listed::saved); }

void Module::load_state_dict(const NamedTensors& state) {
  // PyTorch accepts files without batch norm's counters too: its older versions had none.
  const NamedTensors own = state_dict();
  NamedTensors completed = state;
  for (const NamedTensor& named : own) {
    if (named.name.ends_with("num_batches_tracked") &&
        std::ranges::find(state, named.name, &NamedTensor::name) == state.end()) {
      completed.push_back(named);
    }
  }
  copy_by_name(completed, own, "model");
  for (const NamedTensor& named : own) named.tensor.state().is_tended = true;
}

void Module::to(DType dtype) {
  require(is_floating(dtype), "a module is float32 or float64, not {}", to_string(dtype));
  for (const auto& [name, tensor] : collect(Listed::all)) {
    if (is_floating(tensor.dtype())) convert_in_place(tensor, dtype, tensor.device());
  }
}

void Module::to(Device device) {
  for (const auto& [name, tensor] : collect(Listed::all))
    convert_in_place(tensor, tensor.dtype(), device);
}

void Module::train(bool training) {
  for (const auto& each : tensors_) {
    if (!each->tensor.defined()) continue;
    each->tensor.state().is_tended = true;
    // Training needs the room.
    if (auto* memo = each->tensor.state().storage->memo(); memo && training) memo->clear();
  }
  training_ = training;
  for (const Child& child : children_) child.module->train(training);
}

void Module::zero_grad() {
  for (Tensor& parameter : parameters()) parameter.zero_grad();
}

// An undefined tensor, such as a bias that is left out, is not listed until one is assigned.
Tensor Module::register_parameter(std::string name, Tensor tensor) {
  // An initial value such as 0.1 * w is the result of an operation, and only leaves get gradients.
  if (tensor.defined() && tensor.state().producer) tensor = tensor.detach();
  return register_tensor({std::move(name), Registration::Kind::parameter, {}, outermost().birth_},
                         std::move(tensor));
}

Tensor Module::register_buffer(std::string name, Tensor tensor, bool persistent) {
  const auto kind = persistent ? Registration::Kind::buffer : Registration::Kind::unsaved_buffer;
  return register_tensor({std::move(name), kind, {}, outermost().birth_}, std::move(tensor));
}

Tensor Module::register_tensor(Registration registration, Tensor tensor) {
  require_unused(registration.name);
  registration.replace(std::move(tensor));
  return Tensor(tensors_.emplace_back(std::make_shared<Registration>(std::move(registration))));
}

Module& Module::register_module(std::string name, std::unique_ptr<Module> module) {
  require_unused(name);
  require(module != nullptr, "the module {} is null", name);
  module->parent_ = this;
  module->join_network(outermost().birth_);
  children_.push_back({std::move(name), std::move(module)});
  return *children_.back().module;
}

void Module::join_network(uint64_t network) {
  for (const auto& each : tensors_) {
    each->network = network;
    if (each->tensor.defined()) each->tensor.state().network = network;
  }
  for (const Child& child : children_) child.module->join_network(network);
}

void Module::require_unused(const std::string& name) const {
  require(!name.empty() && name.find('.') == std::string::npos,
          "'{}' cannot name a part of a module: it is empty or has a dot", name);
  const bool is_tensor =
      std::ranges::any_of(tensors_, [&](const auto& each) { return each->name == name; });
  const bool is_child = std::ranges::count(children_, name, &Child::name) > 0;
  require(!is_tensor && !is_child, "the module already has a part named '{}'", name);
}

}  // namespace wick
