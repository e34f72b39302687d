#pragma once

#include <wick/core/kernels/cuda/device/quads.cuh>

// Attention that never stores its weights. A thread owns one token of one head, and 32 channels of
// its result, and walks over the other side's tokens. Neighbouring threads read the same token at
// the same time, so each is fetched once for a warp. No thread waits for another.
//
//   s = scale · q·k        p = softmax(s) over the keys        y = Σ p v
//   dp = dy·v        ds = scale · p (dp − Σ p dp)
//   dq = Σ ds k        dk = Σ ds q        dv = Σ p dy
//
//   arrays: query, key, value, y or dy, and then the gradients of the first three
//   strides: (arrays, 3)        sizes: N, heads, L, S, E, V

namespace wick::kernels::cuda {

constexpr int share_size = 32;

// A token's channels. If the compiler knows their number, they are quads and stay in registers.
template <int Width>
struct Token {
  Quad quads[Width / 4];

  __device__ Token(const float* channels, int64_t /*width*/) {
#pragma unroll
    for (int q = 0; q < Width / 4; ++q) quads[q] = quad(channels + 4 * q);
  }
  __device__ float dot(const float* other) const {
    Quad sums = {};
#pragma unroll
    for (int q = 0; q < Width / 4; ++q) {
      const Quad theirs = quad(other + 4 * q);
      for (int j = 0; j < 4; ++j) sums[j] = fmaf(quads[q][j], theirs[j], sums[j]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

template <>
struct Token<0> {
  const float* channels;
  int64_t width;

  __device__ float dot(const float* other) const {
    float sum = 0;
    for (int64_t c = 0; c < width; ++c) sum = fmaf(channels[c], other[c], sum);
    return sum;
  }
};

// This thread's channels of a weighted sum of tokens.
template <int Width>
struct Share {
  int64_t width;
  int64_t first = int64_t{blockIdx.y} * share_size;
  float sums[share_size] = {};

  __device__ bool has(int c) const { return Width > 0 || first + c < width; }
  __device__ void add(float weight, const float* token) {
#pragma unroll
    for (int c = 0; c < share_size; c += 4) {
      Quad values = {};
      if constexpr (Width > 0) {
        values = quad(token + first + c);
      } else {
        for (int j = 0; j < 4; ++j) values[j] = has(c + j) ? token[first + c + j] : 0;
      }
      for (int j = 0; j < 4; ++j) sums[c + j] = fmaf(weight, values[j], sums[c + j]);
    }
  }
  __device__ void shrink(float factor) {
#pragma unroll
    for (int c = 0; c < share_size; ++c) sums[c] *= factor;
  }
  __device__ void store(float factor, float* token) const {
#pragma unroll
    for (int c = 0; c < share_size; ++c) {
      if (has(c)) token[first + c] = factor * sums[c];
    }
  }
};

// The tokens of this thread's head in one of the arrays.
struct Tokens {
  float* first;
  int64_t stride;

  __device__ float* operator[](int64_t token) const { return first + token * stride; }
};

// Which head and token a thread owns, where each head has `count`.
template <class Arrays, class Numbers>
struct Owner {
  const Arrays& arrays;
  const Numbers& strides;
  int64_t heads, count;
  int64_t head = first_column() / count, token = first_column() % count;

  __device__ Tokens operator[](int k) const {
    return {arrays[k] + head / heads * strides[3 * k] + head % heads * strides[3 * k + 1],
            strides[3 * k + 2]};
  }
};

// Σ exp(s − largest) over the scores so far. A larger score shrinks what has been summed.
struct RunningSoftmax {
  float largest = -3.4e38F;  // finite, so that a first score of −∞ gets the weight 0
  float total = 0;

  __device__ float weight_of(float score, auto shrink) {
    if (score > largest) {
      const float factor = exp(largest - score);
      total *= factor;
      shrink(factor);
      largest = score;
    }
    const float weight = exp(score - largest);
    total += weight;
    return weight;
  }
};

// The channels of queries and of values, if they are as many and suit registers. Otherwise 0.
template <int Width>
struct HeadWidth {};

template <int Width, class Arrays, class Numbers>
__device__ void attend(HeadWidth<Width>, const Arrays& arrays, const Numbers& strides,
                       const auto& sizes, float scale, bool is_causal, float* /*summaries*/) {
  const Owner<Arrays, Numbers> own{arrays, strides, sizes[1], sizes[2]};
  if (own.head >= sizes[0] * sizes[1]) return;
  const int64_t i = own.token, seen = is_causal && i < sizes[3] ? i + 1 : sizes[3];
  const Tokens keys = own[1], values = own[2];
  const Token<Width> query{own[0][i], sizes[4]};
  RunningSoftmax softmax;
  Share<Width> y{sizes[5]};
  for (int64_t j = 0; j < seen; ++j) {
    const auto shrink = [&](float factor) { y.shrink(factor); };
    y.add(softmax.weight_of(scale * query.dot(keys[j]), shrink), values[j]);
  }
  y.store(1 / softmax.total, own[3][i]);
}

// What the keys need to know of each query's softmax, to compute its weights again.
struct QuerySummary {
  float largest, inverse_total, mean_dp;

  __device__ float p(float score) const { return exp(score - largest) * inverse_total; }
};

template <int Width, class Arrays, class Numbers>
__device__ void attend_backward_queries(HeadWidth<Width>, const Arrays& arrays,
                                        const Numbers& strides, const auto& sizes, float scale,
                                        bool is_causal, float* summaries) {
  const Owner<Arrays, Numbers> own{arrays, strides, sizes[1], sizes[2]};
  if (own.head >= sizes[0] * sizes[1]) return;
  const int64_t i = own.token, seen = is_causal && i < sizes[3] ? i + 1 : sizes[3];
  const Tokens keys = own[1], values = own[2];
  const Token<Width> query{own[0][i], sizes[4]}, dy{own[3][i], sizes[5]};
  RunningSoftmax softmax;
  float sum = 0;
  for (int64_t j = 0; j < seen; ++j) {
    const auto shrink = [&](float factor) { sum *= factor; };
    const float weight = softmax.weight_of(scale * query.dot(keys[j]), shrink);
    sum += weight * dy.dot(values[j]);
  }
  const QuerySummary summary{softmax.largest, 1 / softmax.total, sum / softmax.total};
  if (blockIdx.y == 0) reinterpret_cast<QuerySummary*>(summaries)[first_column()] = summary;

  Share<Width> dquery{sizes[4]};
  for (int64_t j = 0; j < seen; ++j) {
    dquery.add(summary.p(scale * query.dot(keys[j])) * (dy.dot(values[j]) - summary.mean_dp),
               keys[j]);
  }
  dquery.store(scale, own[4][i]);
}

template <int Width, class Arrays, class Numbers>
__device__ void attend_backward_keys(HeadWidth<Width>, const Arrays& arrays, const Numbers& strides,
                                     const auto& sizes, float scale, bool is_causal,
                                     const float* summaries) {
  const Owner<Arrays, Numbers> own{arrays, strides, sizes[1], sizes[3]};
  if (own.head >= sizes[0] * sizes[1]) return;
  const int64_t j = own.token;
  const Tokens queries = own[0], dys = own[3];
  const Token<Width> key{own[1][j], sizes[4]}, value{own[2][j], sizes[5]};
  Share<Width> dkey{sizes[4]}, dvalue{sizes[5]};
  // From the last query, which every key has in common.
  for (int64_t i = sizes[2] - 1; i >= (is_causal ? j : 0); --i) {
    const auto summary = reinterpret_cast<const QuerySummary*>(summaries)[own.head * sizes[2] + i];
    const float p = summary.p(scale * key.dot(queries[i]));
    dvalue.add(p, dys[i]);
    dkey.add(p * (value.dot(dys[i]) - summary.mean_dp), queries[i]);
  }
  dkey.store(scale, own[5][j]);
  dvalue.store(1, own[6][j]);
}

}  // namespace wick::kernels::cuda
