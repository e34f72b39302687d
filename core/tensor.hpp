#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <wick/core/device.hpp>
#include <wick/core/dtype.hpp>
#include <wick/core/shape.hpp>

namespace wick {

struct Registration;
struct TensorState;

// A handle to a contiguous array, with what autograd knows about it. Copies of the handle share the
// array; clone() makes another. Images are (N, H, W, C).
class Tensor {
 public:
  // An undefined tensor, which stands for "none".
  Tensor() = default;

  // Assigning to the handle that register_parameter or register_buffer returned replaces the
  // module's tensor too. That link moves with the handle, and copies do not have it.
  Tensor(const Tensor& other) : state_(other.state_) {}
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(Tensor other) &;
  template <class T>
  Tensor& operator=(const T&) && {
    static_assert(sizeof(T) == 0,
                  "assigning to a temporary Tensor does nothing. For p.grad() = g, write "
                  "p.grad().copy_(g).");
    return *this;
  }

  static Tensor empty(Shape shape, DType dtype = DType::float32, Device device = {});
  static Tensor full(Shape shape, double value, DType dtype = DType::float32, Device device = {});
  static Tensor zeros(Shape shape, DType dtype = DType::float32, Device device = {});
  static Tensor ones(Shape shape, DType dtype = DType::float32, Device device = {});
  // Uniform in [0, 1), and standard normal.
  static Tensor rand(Shape shape, DType dtype = DType::float32, Device device = {});
  static Tensor randn(Shape shape, DType dtype = DType::float32, Device device = {});

  // Copies of `values`, along one axis unless `shape` says otherwise. A list in braces gives
  // float32, as in PyTorch; a vector keeps its own element type.
  static Tensor from(std::initializer_list<double> values, const std::optional<Shape>& shape = {},
                     DType dtype = DType::float32);
  template <class T>
  static Tensor from(const std::vector<T>& values, const std::optional<Shape>& shape = {}) {
    return from_memory(values.data(), std::ssize(values), dtype_of<T>(), shape);
  }

  bool defined() const { return state_ != nullptr; }
  const Shape& shape() const;
  int64_t dim() const;
  int64_t size(int64_t axis) const;  // a negative axis counts from the end
  int64_t numel() const;
  DType dtype() const;
  Device device() const;

  // The elements of a CPU tensor whose dtype is T. Asking for mutable_data counts as a change.
  template <class T>
  std::span<const T> data() const {
    return {static_cast<const T*>(host_memory(dtype_of<T>())), static_cast<size_t>(numel())};
  }
  template <class T>
  std::span<T> mutable_data() {
    expose();
    return {static_cast<T*>(host_memory(dtype_of<T>())), static_cast<size_t>(numel())};
  }

  // The elements from any device, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor converted = detach().to(Device::cpu()).to(dtype_of<T>());
    const auto elements = converted.data<T>();
    return {elements.begin(), elements.end()};
  }
  double item() const;

  // Gradients flow back through these. `to` returns this tensor when there is nothing to convert.
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;
  Tensor clone() const;

  // The same elements, outside any graph.
  Tensor detach() const;

  // Changes in place, which autograd does not record: this tensor or `source` may require a
  // gradient only under NoGrad. `source` has the same shape, and any dtype and device. Changing a
  // slice, transpose, permute or broadcast_to is an error, since its original would not change.
  Tensor& fill_(double value);
  Tensor& copy_(const Tensor& source);

  bool requires_grad() const;
  Tensor& set_requires_grad(bool required = true);

  // Adds d(this)/d(leaf) to the grad() of every leaf that requires one, and frees the graph. A
  // tensor of several elements needs `gradient`, the derivative of some scalar with respect to it.
  void backward(const Tensor& gradient = {}) const;
  // Undefined before the first backward, and after zero_grad.
  Tensor grad() const;
  // Has backward fill in the grad() of an operation's result, as it does a leaf's.
  void retain_grad() const;
  void zero_grad();

  // For wick's own code: TensorState is not part of the installed interface.
  explicit Tensor(std::shared_ptr<TensorState> state) : state_(std::move(state)) {}
  explicit Tensor(std::shared_ptr<Registration> registration);
  TensorState& state() const;
  bool is_only_handle() const { return state_.use_count() == 1; }

 private:
  static Tensor from_memory(const void* values, int64_t count, DType dtype,
                            const std::optional<Shape>& shape);
  void* host_memory(DType expected) const;
  void count_change();
  void expose();

  std::shared_ptr<TensorState> state_;
  std::shared_ptr<Registration> registration_;
};

// With x's shape, dtype and device.
Tensor empty_like(const Tensor& x);
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor rand_like(const Tensor& x);
Tensor randn_like(const Tensor& x);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
using NamedTensors = std::vector<NamedTensor>;

}  // namespace wick
