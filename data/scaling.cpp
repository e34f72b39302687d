// Each new pixel is a weighted mean of the old ones around it, first along rows and then along
// columns. The weights form a triangle that reaches one pixel, of the coarser grid, to each side,
// or a cubic curve that reaches two.

#include <algorithm>
#include <cmath>

#include <wick/data/scaling.hpp>

namespace wick::data {
namespace {

float triangle(float distance) { return std::max(1 - std::abs(distance), 0.0F); }
// Keys' curve with a = −½.
float cubic(float distance) {
  const float x = std::abs(distance);
  if (x < 1) return (1.5F * x - 2.5F) * x * x + 1;
  return x < 2 ? ((-0.5F * x + 2.5F) * x - 4) * x + 2 : 0;
}
float centre_of(int64_t pixel) { return static_cast<float>(pixel) + 0.5F; }

Filter normalized(Filter filter) {
  for (std::vector<Tap>& taps : filter) {
    float total = 0;
    for (const Tap& tap : taps) total += tap.weight;
    for (Tap& tap : taps) tap.weight *= 1 / total;
  }
  return filter;
}

}  // namespace

// The part of a curve that lies beyond the picture's edge does not count.
Filter pillow_filter(ScaledAxis axis, bool bicubic) {
  const int64_t side = axis.pixels;
  const double step = static_cast<double>(side) / static_cast<double>(axis.scaled);
  const double pixel = std::max(step, 1.0);
  const double reach = bicubic ? 2 * pixel : pixel;
  const auto curve = bicubic ? cubic : triangle;
  Filter filter(axis.size);
  for (int64_t i = 0; i < axis.size; ++i) {
    const double centre = centre_of(axis.first + i) * step;
    const int64_t stop = std::min<int64_t>(std::llround(centre + reach), side);
    for (int64_t j = std::max<int64_t>(std::llround(centre - reach), 0); j < stop; ++j) {
      filter[i].push_back({j, curve(static_cast<float>((centre_of(j) - centre) / pixel))});
    }
  }
  return filter;
}

std::vector<uint8_t> scale(const PixelView& picture, ScaledAxis rows, ScaledAxis columns,
                           bool bicubic, MakeFilter make_filter) {
  const int64_t width = 3 * columns.size;

  Filter filter = normalized(make_filter(columns, bicubic));
  std::vector<float> row(3 * columns.pixels);
  std::vector<float> narrowed(rows.pixels * width);  // (old height, new width, 3)
  float* sum = narrowed.data();
  for (int64_t y = 0; y < rows.pixels; ++y) {
    for (int64_t x = 0; x < columns.pixels; ++x) {
      for (int c = 0; c < 3; ++c) row[3 * x + c] = static_cast<float>(picture.at(y, x, c)) / 255;
    }
    for (const std::vector<Tap>& taps : filter) {
      for (const auto& [x, weight] : taps) {
        for (int c = 0; c < 3; ++c) sum[c] += row[3 * x + c] * weight;
      }
      sum += 3;
    }
  }

  // A cubic curve overshoots at an edge, and Pillow clips that after each pass.
  if (bicubic) {
    for (float& value : narrowed) value = std::clamp(value, 0.0F, 1.0F);
  }

  filter = normalized(make_filter(rows, bicubic));
  std::vector<uint8_t> scaled;
  scaled.reserve(rows.size * width);
  for (const std::vector<Tap>& taps : filter) {
    row.assign(width, 0);
    for (const auto& [y, weight] : taps) {
      for (int64_t x = 0; x < width; ++x) row[x] += narrowed[y * width + x] * weight;
    }
    for (const float value : row)
      scaled.push_back(std::lround(std::clamp(value, 0.0F, 1.0F) * 255));
  }
  return scaled;
}

}  // namespace wick::data
