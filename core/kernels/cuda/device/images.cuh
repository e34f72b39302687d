#pragma once

#include <wick/core/kernels/augmentation.hpp>
#include <wick/core/kernels/cuda/device/common.cuh>

// Pooling, and drawing batches. Images are (N, H, W, C).

namespace wick::kernels::cuda {

struct Pixel {
  int64_t n, h, w, c;

  __device__ static Pixel at(int64_t i, const auto& shape) {
    const int64_t place = i / shape[3];
    return {place / shape[2] / shape[1], place / shape[2] % shape[1], place % shape[2],
            i % shape[3]};
  }
  __device__ bool inside(const auto& shape) const {
    return h >= 0 && h < shape[1] && w >= 0 && w < shape[2];
  }
  __device__ int64_t index(const auto& shape) const {
    return ((n * shape[1] + h) * shape[2] + w) * shape[3] + c;
  }
};

struct Window {
  int64_t size, stride, padding;

  // Calls `use` with the index of each input that `output` covers, row by row.
  __device__ void visit(const Pixel& output, const auto& x_shape, auto use) const {
    for (int64_t r = 0; r < size; ++r) {
      for (int64_t s = 0; s < size; ++s) {
        const Pixel input{output.n, output.h * stride - padding + r,
                          output.w * stride - padding + s, output.c};
        if (input.inside(x_shape)) use(input.index(x_shape));
      }
    }
  }

  // The index of the first of the largest, or of a NaN. The padding is narrow enough that there is
  // one.
  __device__ int64_t largest(const Pixel& output, const auto* x, const auto& x_shape) const {
    int64_t best = -1;
    visit(output, x_shape, [&](int64_t i) {
      if (best < 0 || x[i] > x[best] || is_nan(x[i])) best = i;
    });
    return best;
  }

  // The first and the last output along an axis that cover the input at `position`.
  __device__ int64_t first_covering(int64_t position) const {
    return position + padding < size ? 0 : (position + padding - size) / stride + 1;
  }
  __device__ int64_t last_covering(int64_t position) const { return (position + padding) / stride; }
};

// An average counts the padding as zeros.
template <class T>
__device__ void pool(bool is_max, int64_t size, int64_t stride, int64_t padding, const T* x,
                     const auto& x_shape, T* y, const auto& y_shape, int64_t count) {
  const Window window{size, stride, padding};
  for (int64_t i = first_column(); i < count; i += column_step()) {
    const Pixel output = Pixel::at(i, y_shape);
    if (is_max) {
      y[i] = x[window.largest(output, x, x_shape)];
    } else {
      double sum = 0;
      window.visit(output, x_shape, [&](int64_t input) { sum += x[input]; });
      y[i] = sum / (size * size);
    }
  }
}

// Windows overlap, so each input collects from the outputs that cover it.
template <class T>
__device__ void pool_backward(bool is_max, int64_t size, int64_t stride, int64_t padding,
                              const T* x, const auto& x_shape, const T* dy, const auto& y_shape,
                              T* dx, int64_t count) {
  const Window window{size, stride, padding};
  for (int64_t i = first_column(); i < count; i += column_step()) {
    const Pixel input = Pixel::at(i, x_shape);
    double sum = 0;
    for (int64_t p = window.first_covering(input.h); p <= window.last_covering(input.h); ++p) {
      for (int64_t q = window.first_covering(input.w); q <= window.last_covering(input.w); ++q) {
        const Pixel output{input.n, p, q, input.c};
        if (output.inside(y_shape) && (!is_max || window.largest(output, x, x_shape) == i)) {
          sum += dy[output.index(y_shape)];
        }
      }
    }
    dx[i] = is_max ? sum : sum / (size * size);
  }
}

// One block draws one image. If they were `fetched`, the pixels are those of this batch alone.
template <class T>
__device__ void draw_batch(const uint8_t* pixels, bool fetched, const auto& shape,
                           const int64_t* all_labels, const T* mean, const T* deviation,
                           const int64_t* position, int64_t seed, bool shuffle,
                           int64_t crop_padding, bool mirror, bool resized_crop,
                           int64_t cutout_side, bool mild, const float* aspects, T* images,
                           int64_t* labels) {
  const int64_t n = blockIdx.x;
  const Sampling sampling{.seed = static_cast<uint64_t>(seed),
                          .shuffle = shuffle,
                          .crop_padding = crop_padding,
                          .mirror = mirror,
                          .resized_crop = resized_crop,
                          .cutout = cutout_side,
                          .mild = mild};
  Sample sample = sample_at(*position + n, shape[0], sampling);
  const float aspect = aspects == nullptr ? 1 : aspects[sample.image];
  const bool is_scaled = aspect != 1 || resized_crop;
  const Crop crop(*position + n, shape[1], shape[2], aspect, sampling);
  const Cutout cutout(*position + n, shape[1], shape[2], sampling);
  if (threadIdx.x == 0) labels[n] = all_labels[sample.image];
  if (fetched) sample.image = n;

  const int64_t size = shape[1] * shape[2] * shape[3];
  for (int64_t i = threadIdx.x; i < size; i += blockDim.x) {
    const Pixel to = Pixel::at(i, shape);
    const Pixel from{sample.image, sample.row(to.h, shape[1]), sample.column(to.w, shape[2]), to.c};
    T value = from.inside(shape) ? pixels[from.index(shape)] : 0;
    if (is_scaled && from.inside(shape)) {
      value = crop.byte_at(pixels + sample.image * size, shape[3], from.h, from.w, from.c);
    }
    images[n * size + i] =
        cutout.covers(to.h, to.w) ? 0 : (value / 255 - mean[to.c]) / deviation[to.c];
  }
}

}  // namespace wick::kernels::cuda
