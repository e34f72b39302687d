#pragma once

#include <cstdint>
#include <vector>

#include <wick/core/formula.hpp>
#include <wick/core/tensor.hpp>

// The differentiable operations. Names and definitions are PyTorch's, except that images are
// (N, H, W, C). A negative axis counts from the end. The operands of one operation share a device
// and a floating dtype. core/ops holds each one's forward and backward pass.

namespace wick {

// Arithmetic, with NumPy's broadcasting.
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, double b);
Tensor operator-(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
Tensor operator/(const Tensor& a, double b);
Tensor operator+(double a, const Tensor& b);
Tensor operator-(double a, const Tensor& b);
Tensor operator*(double a, const Tensor& b);
Tensor operator/(double a, const Tensor& b);
Tensor operator-(const Tensor& x);
Tensor pow(const Tensor& base, const Tensor& exponent);
Tensor pow(const Tensor& base, double exponent);
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor clamp(const Tensor& x, double low, double high);

// Elementwise functions. `activation` gives all the others that a formula can spell.
Tensor abs(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor relu(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor softplus(const Tensor& x);
// `parameters` are the formula's, in order, and broadcast against x.
Tensor activation(const Tensor& x, const Formula& formula,
                  const std::vector<Tensor>& parameters = {});

// Over the given axes, or over all of them.
Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, const std::vector<int64_t>& axes, bool keepdim = false);
Tensor mean(const Tensor& x);
Tensor mean(const Tensor& x, const std::vector<int64_t>& axes, bool keepdim = false);
// The int64 index of the first largest element along the last axis. It has no gradient.
Tensor argmax(const Tensor& x);

// One size may be −1, for "whatever is left". The result shares x's elements; the rest copy.
Tensor reshape(const Tensor& x, Shape shape);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensor transpose(const Tensor& x, int64_t first_axis = 0, int64_t second_axis = 1);
// Python's x[start:stop:step] along one axis, for a positive step.
Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t stop, int64_t step = 1);
Tensor cat(const std::vector<Tensor>& parts, int64_t axis = 0);
// The rows of table: (R, D) at indices: (…) of int64, as (…, D).
Tensor embedding(const Tensor& indices, const Tensor& table);

// (M, K) × (K, N)
Tensor matmul(const Tensor& a, const Tensor& b);
// x: (…, I)   weight: (O, I)   bias: (O), optional
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

// x: (N, H, W, I)   weight: (O, I, R, S)   bias: (O), optional
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, int64_t stride = 1,
              int64_t padding = 0);
// A stride of 0 means the window's size.
Tensor max_pool2d(const Tensor& x, int64_t size, int64_t stride = 0, int64_t padding = 0);
Tensor avg_pool2d(const Tensor& x, int64_t size, int64_t stride = 0, int64_t padding = 0);

// What a batch norm over C channels keeps. The tensors are (C), apart from the int64 count.
struct BatchNormState {
  Tensor weight, bias;
  Tensor running_mean, running_var, num_batches_tracked;
  double eps = 1e-5;
  double momentum = 0.1;
};

// Normalises each channel of x: (…, C). In training it uses the batch's statistics and updates the
// running ones; otherwise it uses the running ones.
Tensor batch_norm(const Tensor& x, const BatchNormState& state, bool training);

Tensor log_softmax(const Tensor& x, int64_t axis = -1);
Tensor softmax(const Tensor& x, int64_t axis = -1);
// Means over the batch.        logits: (N, K)   labels: (N) of int64
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target);
Tensor mse_loss(const Tensor& prediction, const Tensor& target);

}  // namespace wick
