#pragma once

#include <cstdint>
#include <numbers>

#include <wick/core/ops.hpp>

namespace wick {

// PyTorch's default for weights and biases alike: uniform in ±1/√fan_in, where fan_in is the number
// of inputs that one output sums.
Tensor default_initial(const Shape& shape, int64_t fan_in);

// torch.nn.init's functions. Each fills a tensor where it stands, and needs no NoGrad. Xavier's and
// Kaiming's take a weight (outputs, inputs, …), and Kaiming's default gain keeps a signal's scale
// through a ReLU layer (He et al., 2015).
namespace init {

enum class Mode { fan_in, fan_out };

void constant_(const Tensor& x, double value);
void uniform_(const Tensor& x, double low = 0, double high = 1);
void normal_(const Tensor& x, double mean = 0, double std = 1);
void xavier_uniform_(const Tensor& weight, double gain = 1);
void xavier_normal_(const Tensor& weight, double gain = 1);
void kaiming_uniform_(const Tensor& weight, Mode mode = Mode::fan_in,
                      double gain = std::numbers::sqrt2);
void kaiming_normal_(const Tensor& weight, Mode mode = Mode::fan_in,
                     double gain = std::numbers::sqrt2);

}  // namespace init
}  // namespace wick
