#pragma once

#include <memory>
#include <vector>

#include <wick/core/formula/program.hpp>
#include <wick/core/ops/support.hpp>

// Convolution, norm and activation as one operation, and what that shares with the separate ones.

namespace wick {

// What follows the norm inside one kernel: y = f(normalised + shortcut, parameters…).
struct NormTail {
  std::shared_ptr<const formula::Function> activation;
  std::vector<Tensor> parameters;
  Tensor shortcut;
};

// batch_norm and then the tail, which has no shortcut, as one operation of this name.
Tensor batch_norm(const char* name, const Tensor& x, const BatchNormState& state, bool training,
                  const NormTail& tail);

// One operation with the value and gradients of these three:
//
//   z = batch_norm(conv2d(x, weight, {}, stride, padding, groups), state, training);
//   if (tail.shortcut.defined()) z = z + tail.shortcut;
//   return activation(z, formula, tail.parameters);
//
// It keeps only the convolution's result for the backward pass, and crosses memory less often.
Tensor fused_conv_norm_activate(const Tensor& x, const Tensor& weight, kernels::Sliding sliding,
                                const BatchNormState& state, bool training, const NormTail& tail,
                                int64_t groups = 1);

// What conv2d shares with the fused operation: its checked inputs, kept for both passes.
class ConvolutionInputs {
 public:
  ConvolutionInputs(const Tensor& x, const Tensor& weight, kernels::Sliding sliding,
                    int64_t groups);

  kernels::Convolution for_kernel() const { return {view(*x_), view(*weight_), sliding_, memo_}; }

  // Uninitialised. A gradient that is not required is left undefined, and so is not computed.
  Tensor new_output() const { return empty_like(*x_, output_shape_); }
  Tensor new_input_gradient() const { return needs_dx_ ? empty_like(*x_) : Tensor(); }
  Tensor new_weight_gradient() const { return needs_dweight_ ? empty_like(*weight_) : Tensor(); }

 private:
  Saved x_, weight_;
  kernels::Sliding sliding_;
  bool needs_dx_, needs_dweight_;
  Shape output_shape_;
  kernels::Memo* memo_ = nullptr;
};

// The results of the first backward pass; see kernels::NormGradients.
struct NormSums {
  Tensor dz, dweight, dbias;
  std::vector<Tensor> dparameters;

  kernels::NormGradients for_kernel() const;
};

// What batch_norm shares with the fused operation: its checked inputs, kept for both passes.
class NormInputs {
 public:
  // `x` is what will be normalised; its elements are not read yet.
  NormInputs(const Tensor& x, const BatchNormState& state, bool training, const NormTail& tail);

  // In training, where a kernel must put the batch's statistics before the norm is applied.
  kernels::Moments moments_for_kernel(const BatchNormState& state) const;
  kernels::Norm for_kernel() const;

  NormSums gradient_sums(const Tensor& x, const Tensor& dy) const;

 private:
  Saved mean_, variance_, weight_, bias_, shortcut_;
  std::vector<Saved> parameters_;
  std::shared_ptr<const formula::Function> activation_;
  double eps_;
  bool training_;
};

}  // namespace wick
