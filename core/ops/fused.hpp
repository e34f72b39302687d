#pragma once

#include <wick/core/ops/batch_norm.hpp>

namespace wick {

// One operation with the value and gradients of these three:
//
//   z = batch_norm(conv2d(x, weight, {}, stride, padding), state, training);
//   if (tail.shortcut.defined()) z = z + tail.shortcut;
//   return activation(z, formula, tail.parameters);
//
// It keeps only the convolution's result for the backward pass, and crosses memory less often.
Tensor fused_conv_norm_activate(const Tensor& x, const Tensor& weight, kernels::Sliding sliding,
                                const BatchNormState& state, bool training, const NormTail& tail);

}  // namespace wick
