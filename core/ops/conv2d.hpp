#pragma once

#include <wick/core/ops/support.hpp>

namespace wick {

// What conv2d shares with the fused operation: its checked inputs, kept for both passes.
class ConvolutionInputs {
 public:
  ConvolutionInputs(const Tensor& x, const Tensor& weight, kernels::Sliding sliding);

  kernels::Convolution for_kernel() const { return {view(*x_), view(*weight_), sliding_}; }

  // Uninitialised. A gradient that is not required is left undefined, and so is not computed.
  Tensor new_output() const { return empty_like(*x_, output_shape_); }
  Tensor new_input_gradient() const { return needs_dx_ ? empty_like(*x_) : Tensor(); }
  Tensor new_weight_gradient() const { return needs_dweight_ ? empty_like(*weight_) : Tensor(); }

 private:
  Saved x_, weight_;
  kernels::Sliding sliding_;
  bool needs_dx_, needs_dweight_;
  Shape output_shape_;
};

}  // namespace wick
