#include <cmath>
#include <utility>

#include <wick/core/autograd.hpp>
#include <wick/core/indexing.hpp>
#include <wick/core/kernels/cpu/normal.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

namespace wick {
namespace {

void require_within(DType dtype, double value) {
  const bool fits = dtype == DType::uint8 ? value >= 0 && value < 256 : std::abs(value) <= 0x1p63;
  require(is_floating(dtype) || fits, "a tensor of {} cannot hold {}", to_string(dtype), value);
}

// Numbers are drawn on the host in float64, so a seed gives the same ones on every device.
Tensor draw(Shape shape, DType dtype, Device device, double (Random::*next)()) {
  require(is_floating(dtype), "random tensors are float32 or float64, not {}", to_string(dtype));
  if (!kernels::backend_for({}).holds_elements()) return Tensor::empty(std::move(shape), dtype);
  const Call call(next == &Random::normal ? "randn" : "rand", {});
  const bool is_fast = next == &Random::normal && dtype == DType::float32;
  Tensor values = Tensor::empty(shape, is_fast ? dtype : DType::float64);
  Random& random = default_random();
  if (is_fast) {
    kernels::draw_normal(random, values.mutable_data<float>());
  } else {
    for (double& value : values.mutable_data<double>()) value = (random.*next)();
  }
  return call.result(Tensor::empty(std::move(shape), dtype, device).copy_(values));
}

}  // namespace

Tensor make_tensor(std::shared_ptr<Storage> storage, Shape shape, DType dtype) {
  auto state = std::make_shared<TensorState>();
  state->storage = std::move(storage);
  state->shape = std::move(shape);
  state->dtype = dtype;
  return Tensor(std::move(state));
}

Tensor Tensor::empty(Shape shape, DType dtype, Device device) {
  auto storage = std::make_shared<Storage>(wick::numel(shape) * element_size(dtype), device);
  return make_tensor(std::move(storage), std::move(shape), dtype);
}

Tensor Tensor::full(Shape shape, double value, DType dtype, Device device) {
  return empty(std::move(shape), dtype, device).fill_(value);
}

Tensor Tensor::zeros(Shape shape, DType dtype, Device device) {
  return full(std::move(shape), 0, dtype, device);
}

Tensor Tensor::ones(Shape shape, DType dtype, Device device) {
  return full(std::move(shape), 1, dtype, device);
}

Tensor Tensor::rand(Shape shape, DType dtype, Device device) {
  return draw(std::move(shape), dtype, device, &Random::uniform);
}

Tensor Tensor::randn(Shape shape, DType dtype, Device device) {
  return draw(std::move(shape), dtype, device, &Random::normal);
}

Tensor Tensor::from(std::initializer_list<double> values, const std::optional<Shape>& shape,
                    DType dtype) {
  for (const double value : values) require_within(dtype, value);
  const Tensor exact = from_memory(values.begin(), std::ssize(values), DType::float64, shape);
  return empty(exact.shape(), dtype).copy_(exact);
}

Tensor Tensor::from_memory(const void* values, int64_t count, DType dtype,
                           const std::optional<Shape>& shape) {
  const Shape sizes = shape.value_or(Shape{count});
  require(wick::numel(sizes) == count, "from: {} values do not fill the shape {}", count, sizes);
  Tensor result = empty(sizes, dtype);
  backend(result).upload(values, view(result));
  return result;
}

Tensor empty_like(const Tensor& x) { return Tensor::empty(x.shape(), x.dtype(), x.device()); }
Tensor zeros_like(const Tensor& x) { return Tensor::zeros(x.shape(), x.dtype(), x.device()); }
Tensor ones_like(const Tensor& x) { return Tensor::ones(x.shape(), x.dtype(), x.device()); }
Tensor rand_like(const Tensor& x) { return Tensor::rand(x.shape(), x.dtype(), x.device()); }
Tensor randn_like(const Tensor& x) { return Tensor::randn(x.shape(), x.dtype(), x.device()); }

TensorState& Tensor::state() const {
  if (!defined()) fail("the tensor is undefined. {}", undefined_gradient_hint);
  return *state_;
}

const Shape& Tensor::shape() const { return state().shape; }
int64_t Tensor::dim() const { return std::ssize(shape()); }
int64_t Tensor::size(int64_t axis) const { return shape()[resolve_axis("size", axis, shape())]; }
int64_t Tensor::numel() const { return wick::numel(shape()); }
DType Tensor::dtype() const { return state().dtype; }
Device Tensor::device() const { return state().storage->device(); }

void* Tensor::host_memory(DType expected) const {
  require(device().is_cpu(), "data: the tensor is on {}. Use to_vector, or move it to the CPU.",
          to_string(device()));
  require(dtype() == expected, "data: the tensor holds {}, not {}", to_string(dtype()),
          to_string(expected));
  require(backend(*this).holds_elements(), "data: tensors have no elements in a dry run");
  trace_read(*this);
  return state().storage->data();
}

double Tensor::item() const {
  require(numel() == 1, "item: the tensor has the shape {}, not one element", shape());
  const NoGrad no_grad;
  return empty(shape(), DType::float64).copy_(*this).data<double>()[0];
}

Tensor Tensor::detach() const { return alias(*this, shape()); }

void Tensor::count_change() {
  require(!requires_grad() || !is_grad_enabled(),
          "a tensor that requires a gradient can be changed in place only under NoGrad");
  require_no_copy(*this);
  state().storage->count_change();
}

void Tensor::expose() {
  count_change();
  state().storage->expose();
}

Tensor& Tensor::fill_(double value) {
  require_within(dtype(), value);
  count_change();
  launch<&Backend::fill>(device(), value, view(*this));
  return *this;
}

Tensor& Tensor::copy_(const Tensor& source) {
  const Call call("to", {source});
  require(source.shape() == shape(), "copy_: the source has the shape {}, not {}", source.shape(),
          shape());
  require(!source.requires_grad() || !is_grad_enabled() || !is_floating(dtype()),
          "copy_: the source requires a gradient, which a copy does not pass back. To keep it, "
          "assign with =. To drop it, copy the source's detach().");
  count_change();
  state().storage->is_foreign = source.state().storage->is_foreign;
  if (source.device() == device()) {
    launch<&Backend::copy>(device(), {numel()}, {view(source), {1}}, {view(*this), {1}});
  } else if (source.dtype() != dtype()) {
    copy_(empty(shape(), dtype(), source.device()).copy_(source));
  } else if (source.device().is_cpu()) {
    backend(*this).upload(view(source).data, view(*this));
  } else if (device().is_cpu()) {
    backend(source).download(view(source), view(*this).data);
  } else {
    copy_(empty(shape(), dtype()).copy_(source));  // between two GPUs, by way of the host
  }
  call.result(*this);
  return *this;
}

bool Tensor::requires_grad() const { return state().requires_grad; }

Tensor& Tensor::set_requires_grad(bool required) {
  require(!required || is_floating(dtype()), "a tensor of {} cannot have a gradient",
          to_string(dtype()));
  require(required || !state().producer,
          "set_requires_grad: the tensor is the result of an operation. Use detach().");
  if (required && !state().producer) state().storage->original.reset();  // a leaf stands alone
  state().requires_grad = required;
  return *this;
}

Tensor Tensor::grad() const {
  const Tensor& gradient = state().grad;
  if (gradient.defined()) gradient.state().storage->original.reset();  // it may be a transposed dy
  return gradient;
}

void Tensor::zero_grad() { state().grad = {}; }

Tensor alias(const Tensor& x, Shape shape) {
  return make_tensor(x.state().storage, std::move(shape), x.dtype());
}

Tensor copied_from(const Tensor& x, Tensor copy) {
  const std::shared_ptr<Storage>& source = x.state().storage;
  copy.state().storage->is_rearranged = true;
  copy.state().storage->original = source->original.expired() ? source : source->original;
  return copy;
}

void require_no_copy(const Tensor& x) {
  require(x.state().storage->original.expired(),
          "slice, transpose, permute and broadcast_to give copies, so changing one in place would "
          "not change its original. To change that, build it anew with cat or where. To change "
          "only the copy, take its clone() first.");
}

bool is_sole_owner(const Tensor& x) {
  return x.is_only_handle() && x.state().storage.use_count() == 1;
}

void convert_in_place(const Tensor& x, DType dtype, Device device) {
  if (x.dtype() == dtype && x.device() == device) return;
  const NoGrad no_grad;
  TensorState& state = x.state();
  state.storage = Tensor::empty(x.shape(), dtype, device).copy_(x).state().storage;
  state.dtype = dtype;
  if (state.grad.defined()) state.grad = empty_like(x).copy_(state.grad);
}

kernels::View view(const Tensor& x) {
  if (!x.defined()) return {};
  return {x.state().storage->data(), x.dtype(), x.shape()};
}

kernels::View mutable_view(const Tensor& x) {
  if (x.defined()) x.state().storage->count_change();
  return view(x);
}

}  // namespace wick
