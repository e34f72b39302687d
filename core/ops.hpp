#pragma once

#include <cstdint>
#include <vector>

#include <wick/core/formula.hpp>
#include <wick/core/ops/arguments.hpp>
#include <wick/core/tensor.hpp>

// The differentiable operations. Names and definitions are PyTorch's, except that images are
// (N, H, W, C). A negative axis counts from the end. The operands of one operation share a device
// and a floating dtype. core/ops holds each one's forward and backward pass.

namespace wick {

// Arithmetic, with NumPy's broadcasting. It also takes integers, which become floating beside a
// floating operand and in a division, and are int64 otherwise.
Tensor operator+(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator-(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator*(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator/(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator-(const Tensor& x);
Tensor pow(const Tensor& base, const TensorOrNumber& exponent);
Tensor pow(double base, const Tensor& exponent);
Tensor minimum(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor maximum(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor clamp(const Tensor& x, double low, double high);
// Python's // and % for integers and a positive divisor.
Tensor floor_divide(const Tensor& x, int64_t divisor);
Tensor operator%(const Tensor& x, int64_t divisor);

// Every handle to x sees the result. A leaf that requires a gradient takes these under NoGrad.
Tensor& operator+=(Tensor& x, const TensorOrNumber& y);
Tensor& operator-=(Tensor& x, const TensorOrNumber& y);
Tensor& operator*=(Tensor& x, const TensorOrNumber& y);
Tensor& operator/=(Tensor& x, const TensorOrNumber& y);

// A comparison gives a mask: 1 or 0 for each element, in uint8.
Tensor operator<(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator<=(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator>(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator>=(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator==(const TensorOrNumber& a, const TensorOrNumber& b);
Tensor operator!=(const TensorOrNumber& a, const TensorOrNumber& b);
// a where the condition is not 0, and b elsewhere
Tensor where(const Tensor& condition, const TensorOrNumber& a, const TensorOrNumber& b);
// A copy of x: (…, M, N) with zeros below, or above, a diagonal. Diagonal 1 is above the main one.
Tensor triu(const Tensor& x, int64_t diagonal = 0);
Tensor tril(const Tensor& x, int64_t diagonal = 0);
// start, start + step, … up to but not including stop, in int64
Tensor arange(int64_t stop, Device device = {});
Tensor arange(int64_t start, int64_t stop, int64_t step = 1, Device device = {});
// `steps` evenly spaced values, of which the first is start and the last is end
Tensor linspace(double start, double end, int64_t steps, DType dtype = DType::float32,
                Device device = {});
// Uniform from low, or 0, up to but not including high, in int64
Tensor randint(int64_t high, const Shape& shape, Device device = {});
Tensor randint(int64_t low, int64_t high, const Shape& shape, Device device = {});

// Elementwise functions. `activation` gives all the others that a formula can spell.
Tensor abs(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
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
// `parameters` are the formula's, in order, and broadcast against x. Of glu(F), this gives F(x).
Tensor activation(const Tensor& x, const Formula& formula,
                  const std::vector<Tensor>& parameters = {});

// Over the given axes, or over all of them. The sum of integers is int64.
Tensor sum(const Tensor& x, const Axes& axes = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keepdim = false);
Tensor var(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});
// The first of the largest, or smallest, elements along an axis. Indices are int64.
Extremes max(const Tensor& x, int64_t axis, bool keepdim = false);
Extremes min(const Tensor& x, int64_t axis, bool keepdim = false);
Tensor argmax(const Tensor& x, int64_t axis, bool keepdim = false);
Tensor argmax(const Tensor& vector);
// Of all elements. Ties share the gradient.
Tensor max(const Tensor& x);
Tensor min(const Tensor& x);

// These three share x's elements, and the rest copy. One size may be −1, for "whatever is left".
Tensor reshape(const Tensor& x, Shape shape);
// Adds an axis of size 1, and removes those of the given axes, or of all, whose size is 1.
Tensor unsqueeze(const Tensor& x, int64_t axis);
Tensor squeeze(const Tensor& x, const Axes& axes = {});
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensor transpose(const Tensor& x, int64_t first_axis = 0, int64_t second_axis = 1);
// Axis i of the result is axes[i] of x.
Tensor permute(const Tensor& x, const std::vector<int64_t>& axes);
// Python's x[start:stop:step] along one axis, for a positive step.
Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t stop, int64_t step = 1);
// Slices of ⌈size / chunks⌉ each. The last may be shorter, and there may be fewer than `chunks`.
std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t axis = 0);
// `padding` is a pair (before, after) for the last axis, then for the one before it, and so on. A
// negative one crops. Images have their channels last, so {0, 0, 1, 1, 1, 1} gives them a border.
Tensor pad(const Tensor& x, const std::vector<int64_t>& padding, double value = 0);
Tensor cat(const std::vector<Tensor>& parts, int64_t axis = 0);
// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& parts, int64_t axis = 0);
// For axis 1 of a matrix, y[i, j] = x[i, indices[i, j]], and likewise for others.
Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices);
// The rows of table: (R, D) at indices: (…) of int64, as (…, D).
Tensor embedding(const Tensor& indices, const Tensor& table);

// (…, M, K) × (…, K, N), where the leading axes broadcast. Either may be a vector (K).
Tensor matmul(const Tensor& a, const Tensor& b);
// x: (…, I)   weight: (O, I)   bias: (O), optional
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

// x: (N, H, W, groups·I)   weight: (O, I, R, S)   bias: (O), optional
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, int64_t stride = 1,
              int64_t padding = 0, int64_t groups = 1);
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

// Normalises the last axes of x, whose sizes are `shape`. So is that of the optional tensors.
Tensor layer_norm(const Tensor& x, const Shape& shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double eps = 1e-5);
// The same without subtracting the mean: x / √(mean(x²) + eps) · weight
Tensor rms_norm(const Tensor& x, const Shape& shape, const Tensor& weight = {}, double eps = 1e-5);
// Zeroes each element with probability p, and divides the rest by 1 − p. This draws from the
// thread's generator, which a replayed GPU step cannot do, and the Dropout layer does not need to.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);
// softmax(query keyᵀ / √E) value        query: (…, L, E)   key: (…, S, E)   value: (…, S, V)
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});
// Turns channels i and i + D/2 of token t in x: (…, T, D) by (first_position + t)·10000^(−2i/D), as
// Llama does. A query's product with a key then depends on how far apart they are (Su et al.,
// 2021).
Tensor rotary_positions(const Tensor& x, int64_t first_position = 0);
// Attention among the tokens of each sequence, where `qkv` holds a token's queries, then its keys
// and then its values, each for one head after another. A fused kernel reads them where they lie.
//
//   qkv: (N, T, 3·width)        result: (N, T, width)
Tensor self_attention(const Tensor& qkv, int64_t heads, const SelfAttentionOptions& options = {});

Tensor log_softmax(const Tensor& x, int64_t axis = -1);
Tensor softmax(const Tensor& x, int64_t axis = -1);
// logits and log_probabilities: (N, K)   labels: (N) of int64
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options = {});
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                const LossOptions& options = {});
// The two tensors have one shape.
Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target,
                            const LossOptions& options = {});
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const LossOptions& options = {});
Tensor l1_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options = {});
Tensor mse_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options = {});

}  // namespace wick
