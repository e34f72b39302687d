#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include <wick/core/autograd.hpp>
#include <wick/core/indexing.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

// What the operations in this folder share.

namespace wick {

// These skip undefined tensors after the first, which stand for optional arguments.
void require_same_device(std::string_view operation, const std::vector<Tensor>& tensors);
// The tensors also share a floating dtype.
void require_operands(std::string_view operation, const std::vector<Tensor>& tensors);
inline void require_operands(const Call& call) { require_operands(call.name, call.inputs); }
void require_not_empty(std::string_view operation, const char* argument, const Tensor& x);

// Uninitialised, with x's dtype and device.
inline Tensor empty_like(const Tensor& x, Shape shape) {
  return Tensor::empty(std::move(shape), x.dtype(), x.device());
}

// x as a matrix for a kernel, with its last axis as the columns.
inline kernels::View rows_of(const Tensor& x) {
  return view(alias(x, {numel({x.shape().begin(), x.shape().end() - 1}), x.size(-1)}));
}

// Where a kernel may keep what it makes of a weight, if that is likely to be used again unchanged.
inline kernels::Memo* memo_of(const Tensor& weight) {
  const bool learns = weight.requires_grad() && is_grad_enabled();
  return weight.state().is_parameter && !learns ? weight.state().storage->memo() : nullptr;
}

// The gradient of broadcasting: sums x over the axes that were stretched from `shape`.
Tensor sum_to(const Tensor& x, const Shape& shape);

// a bᵀ for each pair of matrices, without a transposed copy of b.
Tensor matmul_transposed(const Tensor& a, const Tensor& b);
// `gather`, with errors in the name of `operation`.
Tensor gather_for(std::string_view operation, const Tensor& x, int64_t axis, const Tensor& indices);
// `dropout` with the mask that a seed and one int64 on x's device decide.
Tensor dropout_by(const Tensor& x, double p, uint64_t seed, const Tensor& draw);
// The mean or the sum of the losses, or they themselves.
Tensor reduce_losses(const Tensor& losses, Reduction reduction);

// A rectangular part of a tensor, or any other regular pattern of its elements.
struct Window {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  // All of a contiguous tensor.
  explicit Window(const Shape& whole) : shape(whole), strides(strides_of(whole)) {}

  // Keeps `count` positions along `axis`: start, start + step, …
  Window& narrow(int64_t axis, int64_t start, int64_t count, int64_t step = 1) {
    offset += start * strides[axis];
    shape[axis] = count;
    strides[axis] *= step;
    return *this;
  }
};

// Copies between windows of the same shape, into a tensor that is still being built.
void copy_window(const Tensor& source, const Window& from, const Tensor& target, const Window& to);
// A new tensor of what the window shows of x.
Tensor read_window(const Tensor& x, const Window& window);

// Kernels reduce integers in float64. On the CPU it is an error if `terms` of them together could
// pass 2⁵³, and so lose digits.
void require_exact(const char* name, const Tensor& x, int64_t terms = 1);

}  // namespace wick
