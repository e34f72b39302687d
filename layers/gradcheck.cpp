#include <algorithm>
#include <utility>

#include <wick/core/tensor_state.hpp>
#include <wick/layers/gradcheck.hpp>

namespace wick {
namespace {

// While this lives, a module's tensors hold copies of their values, the floating ones in float64.
class Float64Copies {
 public:
  explicit Float64Copies(const Module& module) : module_(module) {
    for (const auto& [name, tensor] : module.state_dict()) {
      const DType dtype = is_floating(tensor.dtype()) ? DType::float64 : tensor.dtype();
      Tensor copy = Tensor::empty(tensor.shape(), dtype, tensor.device()).copy_(tensor.detach());
      copy.set_requires_grad(tensor.requires_grad());
      originals_.push_back({name, tensor, std::exchange(tensor.state(), copy.state())});
    }
  }
  // Last first, in case one tensor is registered twice. The forward pass may have assigned another
  // tensor to a buffer, which then gets the old values too.
  ~Float64Copies() {
    const NamedTensors now = module_.state_dict();
    for (; !originals_.empty(); originals_.pop_back()) {
      const auto& [name, tensor, state] = originals_.back();
      tensor.state() = state;
      const auto current = std::ranges::find(now, name, &NamedTensor::name);
      if (current != now.end()) current->tensor.state() = state;
    }
  }
  Float64Copies(const Float64Copies&) = delete;
  Float64Copies& operator=(const Float64Copies&) = delete;

 private:
  struct Original {
    std::string name;
    Tensor tensor;
    TensorState state;
  };

  const Module& module_;
  std::vector<Original> originals_;
};

}  // namespace

GradcheckResult gradcheck(Module& module, const Tensor& input, const GradcheckOptions& options) {
  const Float64Copies copies(module);
  NamedTensors leaves;
  Tensor x = input;
  if (is_floating(x.dtype())) {
    x = Tensor::empty(x.shape(), DType::float64, x.device()).copy_(x.detach()).set_requires_grad();
    leaves.push_back({"input", x});
  }
  for (const NamedTensor& parameter : module.named_parameters()) {
    if (parameter.tensor.requires_grad()) leaves.push_back(parameter);
  }
  return gradcheck_in_place([&] { return module(x); }, leaves, options);
}

}  // namespace wick
