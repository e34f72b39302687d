#pragma once

#include <cstdint>

#include <wick/core/kernels/arguments.hpp>
#include <wick/core/random.hpp>

// Which image comes at each position of training, and how it is augmented. This depends on the seed
// and the position alone, so every device draws the same batches, and resuming needs nothing else.

namespace wick::kernels {

// Where a random permutation of 0, …, count − 1 sends `index`. A Feistel network permutes the
// numbers below the next power of four, and is applied again until the result is in range.
constexpr int64_t permuted(int64_t index, int64_t count, const Random& key) {
  constexpr int rounds = 8;
  int half_bits = 3;  // narrower halves would favour some permutations
  while ((int64_t{1} << (2 * half_bits)) < count) ++half_bits;
  const int64_t half = int64_t{1} << half_bits;
  do {
    int64_t left = index / half;
    int64_t right = index % half;
    for (int round = 0; round < rounds; ++round) {
      const int64_t mixed = left ^ key.stream(right * rounds + round).below(half);
      left = right;
      right = mixed;
    }
    index = left * half + right;
  } while (index >= count);
  return index;
}

// Pixel (h, w) of the sample is pixel (h + shift_y, w' + shift_x) of the image, or black outside
// it, where w' is w counted from the right if mirrored.
struct Sample {
  int64_t image;
  int64_t shift_y, shift_x;
  bool mirrored;
};

constexpr Sample sample_at(int64_t position, int64_t count, const Sampling& sampling) {
  constexpr uint64_t order_stream = 1;
  constexpr uint64_t augmentation_stream = 2;
  const Random order = Random(sampling.seed).stream(order_stream).stream(position / count);
  Random augmentation = Random(sampling.seed).stream(augmentation_stream).stream(position);

  const int64_t index = position % count;
  const int64_t padding = sampling.crop_padding;
  return {sampling.shuffle ? permuted(index, count, order) : index,
          augmentation.below(2 * padding + 1) - padding,
          augmentation.below(2 * padding + 1) - padding,
          sampling.mirror && augmentation.below(2) == 1};
}

// Which elements a dropout keeps. This too is the same on every device.
struct DropoutMask {
  Random random;
  uint64_t threshold;  // p, in units of 2⁻³²
  double scale;

  constexpr DropoutMask(double p, uint64_t seed, int64_t draw)
      : random(Random(seed).stream(draw)),
        threshold(static_cast<uint64_t>(p * 0x1p32)),
        scale(p < 1 ? 1 / (1 - p) : 0) {}

  constexpr bool keeps(int64_t element) const {
    return random.bits_after(element) >> 32 >= threshold;
  }
};

}  // namespace wick::kernels
