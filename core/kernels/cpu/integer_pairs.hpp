#pragma once

#include <bit>
#include <cmath>

#include <wick/core/kernels/cpu/reductions.hpp>

// What TF32 is to a GPU: matrix products of 16-bit integers, of which a register holds twice as
// many as of floats. Each row of a and column of b is scaled to a length of 32,700 and rounded:
//
//   a·b ≈ scale(a)·scale(b) · Σ round(a[k] / scale(a))·round(b[k] / scale(b))
//
// By the Cauchy–Schwarz inequality, no sum overflows 32 bits. With up to 256 terms, the error is
// under 5e-4 of the two lengths' product. Terms k and k + half share the 32 bits of one float, so
// pairs and their sums travel through the code that is written for floats.

namespace wick::kernels {

using Integers [[gnu::vector_size(sizeof(Packet))]] = int32_t;

// sums + low(a)·low(b) + high(a)·high(b). With intrinsics, GCC would move sums out of registers.
[[gnu::always_inline]] inline Packet add_products_of_pairs(Packet sums, Packet a, Packet b) {
#ifdef __AVX512VNNI__
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#elif defined(__AVX2__)
  Packet products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(a), "v"(b));
#else
  const auto low = [](Packet x) { return ((Integers(x) & 0xffff) ^ 0x8000) - 0x8000; };
  sums = Packet(Integers(sums) + low(a) * low(b) + (Integers(a) >> 16) * (Integers(b) >> 16));
#endif
  return sums;
}

// Without VNNI's one instruction, only AMD's processors from Zen 3 on are known to gain.
inline bool integers_beat_floats() {
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
  return true;
#elif defined(__AVX2__)
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq");
#else
  return false;
#endif
}

inline Packet sums_as_floats(Packet sums) {
  return __builtin_convertvector(Integers(sums), Packet);
}

// Adding 1.5·2²³ leaves a small number, rounded, in a float's last bits.
inline float rounded_pair(float low, float high) {
  const auto bits = [](float x) { return std::bit_cast<uint32_t>(x + 0x1.8p23F); };
  return std::bit_cast<float>((bits(low) & 0xffff) | bits(high) << 16);
}

// The scale of x[0], x[step], …, given the sum of their squares. It is NaN if one of them is.
inline float scale_of(float squares, const float* x, int64_t count, int64_t step) {
  constexpr float share = 1 / 32'700.0F;
  if (squares > 1e-30F && squares < INFINITY) return std::sqrt(squares) * share;
  double total = 0;  // which holds squares that a float cannot
  for (int64_t k = 0; k < count; ++k) total += double{x[k * step]} * x[k * step];
  return std::max(static_cast<float>(std::sqrt(total) * share), 0x1p-126F);
}

// `depth` floats → half as many pairs. Returns their scale.
inline float round_row(const float* x, int64_t depth, float* pairs) {
  const int64_t half = divide_up(depth, 2);
  const double squares = sum_of(depth, [](auto value) { return value * value; }, x);
  const float scale = scale_of(static_cast<float>(squares), x, depth, 1);
  const float factor = 1 / scale;
  for_each_element(
      depth / 2, [=](int64_t k) { pairs[k] = rounded_pair(x[k] * factor, x[half + k] * factor); });
  if (depth % 2 == 1) pairs[half - 1] = rounded_pair(x[half - 1] * factor, 0);
  return scale;
}

// The same for each column of x, (depth, Length), in place.
template <int64_t Length>
void round_columns(float* x, int64_t depth, float* scales) {
  const int64_t half = divide_up(depth, 2);
  Eigen::Array<float, Length, 1> factors = Eigen::Array<float, Length, 1>::Zero();
  for (int64_t k = 0; k < depth; ++k) factors += decltype(factors)::Map(x + k * Length).square();
  for (int64_t j = 0; j < Length; ++j) scales[j] = scale_of(factors[j], x + j, depth, Length);
  factors = decltype(factors)::Map(scales).inverse();
  if (depth % 2 == 1) std::fill_n(x + depth * Length, Length, 0.0F);
  for (float* low = x; low < x + half * Length; low += Length) {
    for_each_element(Length, [&](int64_t j) {
      low[j] = rounded_pair(low[j] * factors[j], low[half * Length + j] * factors[j]);
    });
  }
}

}  // namespace wick::kernels
