#include <algorithm>

#include <wick/core/require.hpp>
#include <wick/core/state_dict.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/module.hpp>

// A module's parameters and buffers as a whole: listing, loading and converting them.

namespace wick {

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

}  // namespace wick
