#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include <wick/core/indexing.hpp>
#include <wick/core/kernels/arguments.hpp>

namespace wick::kernels {

// A view whose element type is known: x(n, h, w, c) by index, or x[i] in memory order.
template <class T>
class Array {
 public:
  explicit Array(const View& view) : data_(view.as<T>()), sizes_(view.shape.data()) {}

  T& operator[](int64_t offset) const { return data_[offset]; }

  template <class... Indices>
  T& operator()(Indices... indices) const {
    int64_t offset = 0;
    int axis = 0;
    ((offset = offset * sizes_[axis++] + indices), ...);
    return data_[offset];
  }

 private:
  T* data_;
  const int64_t* sizes_;
};

// C++ leaves it undefined to turn a float into an integer that cannot hold it. Here the result is
// the nearest that can, and 0 for NaN.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

// Convolution and pooling, which both slide a window over an image. Position (r, s) of the window
// for output pixel (p, q) lies on the input pixel
//
//   h = p·stride − padding + r        w = q·stride − padding + s

// Calls visit(r, s, h, w) for each position of one window that lies inside the image.
template <class Visit>
void for_each_in_window(const View& image, int64_t rows, int64_t columns, Sliding sliding,
                        int64_t p, int64_t q, const Visit& visit) {
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t s = 0; s < columns; ++s) {
      const int64_t h = p * sliding.stride - sliding.padding + r;
      const int64_t w = q * sliding.stride - sliding.padding + s;
      if (h >= 0 && h < image.shape[1] && w >= 0 && w < image.shape[2]) visit(r, s, h, w);
    }
  }
}

// Calls visit(n, p, q, c) for each element of an output.
template <class Visit>
void for_each_output(const View& y, const Visit& visit) {
  for_each_index(y.shape, [&](const Shape& at) { visit(at[0], at[1], at[2], at[3]); });
}

}  // namespace wick::kernels
