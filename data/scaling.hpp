#pragma once

#include <cstdint>
#include <vector>

#include <wick/data/codecs.hpp>

namespace wick::data {

// A picture in memory. A part of it, or all of it turned, is another view of the same bytes.
struct PixelView {
  const uint8_t* first;
  Extent extent;
  int64_t down, right;       // the bytes to the next row, and to the next column
  int64_t next_channel = 1;  // 0 makes red, green and blue of one grey

  uint8_t at(int64_t y, int64_t x, int64_t channel) const {
    return first[y * down + x * right + channel * next_channel];
  }
};

// An axis of `pixels` is scaled to `scaled`, and `size` of those from `first` on are kept.
struct ScaledAxis {
  int64_t pixels, scaled, first, size;
};

struct Tap {
  int64_t pixel;
  float weight;  // before the taps are scaled to a sum of 1
};
using Filter = std::vector<std::vector<Tap>>;  // the taps of each new pixel
using MakeFilter = Filter (*)(ScaledAxis axis, bool bicubic);

// The antialiasing filter that Pillow and torchvision call bilinear or bicubic.
Filter pillow_filter(ScaledAxis axis, bool bicubic);

// Red, green and blue, row by row.
std::vector<uint8_t> scale(const PixelView& picture, ScaledAxis rows, ScaledAxis columns,
                           bool bicubic, MakeFilter make_filter);

}  // namespace wick::data
