#include <wick/core/ops/support.hpp>

namespace wick {
namespace {

// y = x, in other memory        dx = dy, converted back
Tensor convert(const char* name, const Tensor& x, DType dtype, Device device) {
  const Call call(name, {x});
  const Tensor y = Tensor::empty(x.shape(), dtype, device).copy_(x.detach());
  return call.record(y, [x_dtype = x.dtype(), x_device = x.device()](const Tensor& dy) {
    return Gradients{dy.to(x_dtype).to(x_device)};
  });
}

}  // namespace

Tensor Tensor::to(DType dtype) const {
  return dtype == this->dtype() ? *this : convert("to", *this, dtype, device());
}

Tensor Tensor::to(Device device) const {
  return device == this->device() ? *this : convert("to", *this, dtype(), device);
}

Tensor Tensor::clone() const { return convert("clone", *this, dtype(), device()); }

}  // namespace wick
