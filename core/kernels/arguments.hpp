#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include <wick/core/dtype.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/core/shape.hpp>

// What kernels are given: plain descriptions of memory that someone else owns.

namespace wick::kernels {

class Memo;

// A contiguous array. One without data stands for an optional argument that was left out.
struct View {
  void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape;

  explicit operator bool() const { return data != nullptr; }
  int64_t numel() const { return wick::numel(shape); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  // Item i along the first axis.
  View operator[](int64_t i) const {
    const Shape rest(shape.begin() + 1, shape.end());
    return {as<char>() + i * wick::numel(rest) * element_size(dtype), dtype, rest};
  }
};

using Views = std::vector<View>;

// Element (i, j, …) lies at offset + i·strides[0] + j·strides[1] + … in `array`.
struct Strided {
  View array;
  Shape strides;
  int64_t offset = 0;
};

// How a filter or a pooling window moves over an image.
struct Sliding {
  int64_t stride = 1;
  int64_t padding = 0;
};

// The input's channels and the filters are cut into as many groups, and a filter sees only its own.
struct Convolution {
  View input;   // (N, H, W, groups·I)
  View weight;  // (O, I, R, S)
  Sliding sliding;
  Memo* memo = nullptr;  // the weight's, if it is likely to be used again unchanged

  int64_t groups() const { return weight.shape[1] > 0 ? input.shape[3] / weight.shape[1] : 1; }
};

// Either may be left out.
struct ConvolutionGradients {
  View input;
  View weight;
  bool adds_to_input = false;  // instead of overwriting it
};

struct Pooling {
  enum class Kind { max, average };

  Kind kind = Kind::max;
  int64_t size = 2;
  Sliding sliding;
};

// Each has the axes (N, heads, tokens, channels), and its channels lie next to each other.
struct AttentionInputs {
  Strided query;  // (N, heads, L, E)
  Strided key;    // (N, heads, S, E)
  Strided value;  // (N, heads, S, V)
};

// y = softmax(scale · query keyᵀ) value        y: (N, heads, L, V)
struct Attention {
  int64_t batch, heads;
  int64_t queries, keys;           // L and S
  int64_t key_width, value_width;  // E and V
  double scale;
  bool is_causal;  // query i sees the keys up to i
};

// x̂ = (x − mean) / √(mean((x − mean)²) + eps) along each row
struct RowNorm {
  double eps = 0;
  bool centres = true;  // RMS norm does not, and takes the mean to be 0
};

// For x: (N, T, heads, D), channels i and i + D/2 of token t are a point in the plane. It turns by
// the angle direction · (first_position + t) · 10000^(−2i/D).
struct Rotation {
  int64_t first_position = 0;
  int64_t heads = 1;  // only the first so many turn, and the rest are copied
  double direction = 1;

  double angle(int64_t t, int64_t i, int64_t half) const {
    const double frequency = std::pow(1e4, -static_cast<double>(i) / static_cast<double>(half));
    return direction * static_cast<double>(first_position + t) * frequency;
  }
};

// Where a batch's statistics go. All are (C), apart from the count.
struct Moments {
  View mean;
  View variance;  // biased
  // running ← (1 − momentum)·running + momentum·batch, with the unbiased variance
  View running_mean;
  View running_variance;
  View batches_tracked;  // one int64, which goes up by one
  double momentum = 0;
};

// z = (x − mean) / √(variance + eps) · weight + bias + shortcut        y = f(z, parameters…)
struct Norm {
  View mean, variance, weight, bias;  // (C)
  double eps = 0;
  View shortcut;  // x's shape; optional
  const formula::Function* activation = nullptr;
  Views parameters;  // each (1) or (C)
  // The mean and variance are x's own, so that the gradient flows through them too.
  bool batch_statistics = false;
};

struct NormGradients {
  View z;            // x's shape; also the shortcut's gradient
  View weight;       // Σ dz·x̂, where x̂ = (x − mean) / √(variance + eps)
  View bias;         // Σ dz
  Views parameters;  // Σ dy·∂f/∂parameter
};

// One parameter in an optimizer's step.
struct Update {
  View parameter;
  View gradient;
  View momentum;  // SGD's velocity, or Adam's running mean of the gradient
  View squares;   // Adam's running mean of the squared gradient
  View steps;     // Adam's count of updates so far: one int64, which goes up by one
  double weight_decay = 0;
};

struct SgdSettings {
  double momentum;
  bool nesterov = false;
};

struct AdamSettings {
  double beta1, beta2, eps;
  bool decoupled_decay = false;  // AdamW's
};

// How to draw a batch from a data set. sampling.hpp turns this into images, crops and mirrors.
struct Sampling {
  uint64_t seed = 0;
  bool shuffle = false;
  int64_t crop_padding = 0;   // black pixels on each side, before a random crop to the same size
  bool mirror = false;        // half the images, left to right
  bool resized_crop = false;  // a random part of each image, scaled up to the whole
  int64_t cutout = 0;         // the side of a square that is set to the mean
  // The padding reflects the image, and each image is mirrored in every other epoch.
  bool mild = false;
};

struct BatchSource {
  View images;     // (count, H, W, C) of uint8
  View labels;     // (count) of int64
  View mean, std;  // (C), in the batch's dtype, of pixels scaled to [0, 1]
  View position;   // one int64: the images drawn so far, over all epochs. It goes up by N.
  Sampling sampling;
  View aspects = {};  // (count) of float32, as in Dataset
};

}  // namespace wick::kernels
