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

// Pixel (h, w) of the sample is pixel (row(h), column(w)) of the image, or black outside it.
struct Sample {
  int64_t image;
  int64_t shift_y, shift_x;
  bool mirrored, reflects;

  constexpr int64_t row(int64_t h, int64_t height) const { return within(h + shift_y, height); }
  constexpr int64_t column(int64_t w, int64_t width) const {
    return within((mirrored ? width - 1 - w : w) + shift_x, width);
  }
  constexpr int64_t within(int64_t i, int64_t size) const {
    if (!reflects || (i >= 0 && i < size)) return i;
    return i < 0 ? -i : 2 * (size - 1) - i;
  }
};

constexpr Sample sample_at(int64_t position, int64_t count, const Sampling& sampling) {
  constexpr uint64_t order_stream = 1;
  constexpr uint64_t augmentation_stream = 2;
  constexpr uint64_t side_stream = 5;
  const Random order = Random(sampling.seed).stream(order_stream).stream(position / count);
  Random augmentation = Random(sampling.seed).stream(augmentation_stream).stream(position);

  const int64_t index = position % count;
  const int64_t image = sampling.shuffle ? permuted(index, count, order) : index;
  const int64_t padding = sampling.crop_padding;
  const int64_t shift_y = augmentation.below(2 * padding + 1) - padding;
  const int64_t shift_x = augmentation.below(2 * padding + 1) - padding;
  const int64_t first_side = Random(sampling.seed).stream(side_stream).stream(image).below(2);
  const int64_t side = sampling.mild ? (first_side + position / count) % 2 : augmentation.below(2);
  return {image, shift_y, shift_x, sampling.mirror && side == 1, sampling.mild};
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
