#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <wick/core/tensor.hpp>

// The small types in the signatures of ops.hpp.

namespace wick {

// What lets `x + y`, `x + 1` and `0.5 * x` be one function.
struct TensorOrNumber {
  TensorOrNumber(Tensor x) : tensor(std::move(x)) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  TensorOrNumber(Number value)
      : number(static_cast<double>(value)), is_integer(std::is_integral_v<Number>) {}

  Tensor tensor;
  std::optional<double> number;
  bool is_integer = false;
};

// One axis, as in sum(x, 1), or several, as in sum(x, {0, 2}). None stands for all.
struct Axes {
  Axes() = default;
  Axes(int64_t axis) : list{axis} {}
  Axes(std::initializer_list<int64_t> axes) : list(axes) {}
  Axes(std::vector<int64_t> axes) : list(std::move(axes)) {}

  std::vector<int64_t> list;
};

struct Extremes {
  Tensor values, indices;
};

struct VarianceOptions {
  double correction = 1;  // the sum of N squares is divided by N − correction
  bool keepdim = false;
};

// What a loss returns of its examples' losses.
enum class Reduction { mean, sum, none };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

struct CrossEntropyOptions {
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};

struct AttentionOptions {
  // Broadcasts to (…, L, S). A floating mask is added to the scores. Any other hides a key from a
  // query where it is 0. A query that sees no key gives zeros.
  Tensor attn_mask = {};
  double dropout_p = 0;
  bool is_causal = false;            // query i sees keys 0 to i
  std::optional<double> scale = {};  // in place of 1/√E
};

// The keys and values of the tokens so far, as (N, heads, tokens, channels).
struct KeyValueCache {
  Tensor keys, values;

  int64_t tokens() const { return keys.defined() ? keys.size(2) : 0; }
};

struct SelfAttentionOptions {
  bool is_causal = false;  // a token sees only itself and those before it
  bool rotary = false;     // queries and keys go through rotary_positions
  // If given, the tokens follow those in the cache, see them too, and are added to it.
  KeyValueCache* cache = nullptr;
};

}  // namespace wick
