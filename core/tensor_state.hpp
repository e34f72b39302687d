#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <wick/core/kernels/backend.hpp>
#include <wick/core/kernels/launch.hpp>
#include <wick/core/kernels/memo.hpp>
#include <wick/core/tensor.hpp>

// What lies behind a Tensor handle, and the bridge from tensors to kernels.

namespace wick {

// Owns one block of a device's memory.
class Storage {
 public:
  Storage(int64_t bytes, Device device)
      : device_(device), bytes_(bytes), data_(kernels::backend_for(device).allocate(bytes)) {}
  // Borrows host memory, and keeps its owner alive.
  Storage(void* data, int64_t bytes, std::shared_ptr<void> owner)
      : bytes_(bytes), data_(data), owner_(std::move(owner)) {}
  ~Storage() {
    if (!owner_) kernels::backend_for(device_).release(data_, bytes_);
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Device device() const { return device_; }
  int64_t bytes() const { return bytes_; }
  void* data() const { return data_; }

  // Counts changes in place, so that backward can tell that what it saved is out of date.
  uint64_t version() const { return version_; }
  void count_change() {
    ++version_;
    memo_.clear();
  }

  // There is none once the user has a pointer, through which the elements can change uncounted.
  kernels::Memo* memo() { return is_exposed_ ? nullptr : &memo_; }
  void expose() { is_exposed_ = true; }

  bool is_rearranged = false;       // a copy where PyTorch has a view, as a slice is
  std::weak_ptr<Storage> original;  // of such a copy
  bool is_foreign = false;          // the values are from a file that wick did not write

 private:
  Device device_;
  int64_t bytes_;
  void* data_;
  std::shared_ptr<void> owner_;
  std::atomic<uint64_t> version_ = 0;
  kernels::Memo memo_;
  std::atomic<bool> is_exposed_ = false;
};

struct Node;

struct TensorState {
  std::shared_ptr<Storage> storage;  // shared with detached and reshaped tensors
  Shape shape;
  DType dtype = DType::float32;
  bool is_flat_image = false;  // as (N, H·W·C), where PyTorch would have (N, C·H·W)

  bool requires_grad = false;
  std::shared_ptr<Node> producer;  // the operation that made this tensor; null for a leaf
  Tensor grad;                     // of a leaf, or after retain_grad

  // For a parameter, so that one which training would miss is noticed.
  bool is_parameter = false;  // of some module, now or earlier
  int holders = 0;            // the modules' entries for it that have not been assigned another
  uint64_t network = 0;       // the birth of the outermost module around it
  uint64_t optimizer = 0;     // the birth of the first optimizer that was given it, if any
  bool is_tended = false;     // its module has been loaded, or told to train() or eval()
};

// A module's entry for one of its tensors.
struct Registration {
  enum class Kind { parameter, buffer, unsaved_buffer };

  std::string name;
  Kind kind;
  Tensor tensor;
  uint64_t network;  // as in TensorState

  void replace(Tensor value);
};

inline constexpr const char* undefined_gradient_hint =
    "A grad() is undefined before backward, and for the result of an operation, which w is after "
    "w = w - rate * w.grad(). Write w -= rate * w.grad() under NoGrad, or call retain_grad().";

Tensor make_tensor(std::shared_ptr<Storage> storage, Shape shape, DType dtype);
// The same elements under another shape, outside any graph.
Tensor alias(const Tensor& x, Shape shape);

// Returns `copy`, marked so that changing it in place is an error while x's elements exist.
Tensor copied_from(const Tensor& x, Tensor copy);
void require_no_copy(const Tensor& x);

// Numbers modules and optimizers in the order that they are made, from 1.
uint64_t next_birth();

// `leaves` are about to get gradients. Refuses the layer that a network uses but never registered.
void require_no_forgotten_layer(const std::vector<const TensorState*>& leaves);

// Whether nothing else can see x's elements, so that they may be overwritten.
bool is_sole_owner(const Tensor& x);

// Converts x where it stands, so that every handle to it sees the result.
void convert_in_place(const Tensor& x, DType dtype, Device device);

// For a kernel to read, or to fill a new tensor. An undefined tensor gives an empty view.
kernels::View view(const Tensor& x);
// For a kernel to change a tensor that a graph may have saved.
kernels::View mutable_view(const Tensor& x);

using kernels::Backend;
using kernels::launch;
inline Backend& backend(const Tensor& x) { return kernels::backend_for(x.device()); }

// Copies each tensor of `source` into the one of the same name in `target`. Unless names and shapes
// all match, nothing is copied, and the error lists what differs from `owner`. A tensor that
// `target` has under several names needs only one of them, and may not get two different values.
void copy_by_name(const NamedTensors& source, const NamedTensors& target, const char* owner);

}  // namespace wick
