#include <utility>

#include <wick/core/tensor_state.hpp>
#include <wick/layers/gradcheck.hpp>

namespace wick {
namespace {

// While this lives, a module's tensors hold copies of their values, the floating ones in float64.
class Float64Copies {
 public:
  explicit Float64Copies(const Module& module) {
    for (const auto& [name, tensor] : module.state_dict()) {
      const DType dtype = is_floating(tensor.dtype()) ? DType::float64 : tensor.dtype();
      Tensor copy = Tensor::empty(tensor.shape(), dtype, tensor.device()).copy_(tensor);
      copy.set_requires_grad(tensor.requires_grad());
      originals_.emplace_back(tensor, std::exchange(tensor.state(), copy.state()));
    }
  }
  // Last first, in case one tensor is registered twice.
  ~Float64Copies() {
    for (; !originals_.empty(); originals_.pop_back()) {
      originals_.back().first.state() = std::move(originals_.back().second);
    }
  }
  Float64Copies(const Float64Copies&) = delete;
  Float64Copies& operator=(const Float64Copies&) = delete;

 private:
  std::vector<std::pair<Tensor, TensorState>> originals_;
};

}  // namespace

GradcheckResult gradcheck(Module& module, const Tensor& input, const GradcheckOptions& options) {
  const Float64Copies copies(module);
  NamedTensors leaves;
  Tensor x = input;
  if (is_floating(x.dtype())) {
    x = Tensor::empty(x.shape(), DType::float64, x.device()).copy_(x).set_requires_grad();
    leaves.push_back({"input", x});
  }
  for (const NamedTensor& parameter : module.named_parameters()) {
    if (parameter.tensor.requires_grad()) leaves.push_back(parameter);
  }
  return gradcheck_in_place([&] { return module(x); }, leaves, options);
}

}  // namespace wick
