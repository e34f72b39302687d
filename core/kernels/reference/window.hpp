#pragma once

#include <wick/core/indexing.hpp>
#include <wick/core/kernels/arguments.hpp>

// Convolution and pooling, which both slide a window over an image. Position (r, s) of the window
// for output pixel (p, q) lies on the input pixel
//
//   h = p·stride − padding + r        w = q·stride − padding + s

namespace wick::kernels {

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
