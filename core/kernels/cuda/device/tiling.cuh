#pragma once

#include <wick/core/kernels/cuda/device/quads.cuh>
#include <wick/core/kernels/cuda/device/tensor_cores.cuh>

// What the two passes of a 3×3 convolution on tensor cores share.
//
//   tile     256 of the input's pixels, which one block works on
//   halo     a tile and the border of one pixel that the filters reach
//   chunk    16 channels
//   staging  storing a chunk in shared memory, where each of the block's 8 warps can read it
//
// A block computes one chunk of a tile's result, from one chunk of the halo at a time. Tiles cover
// the input, so a stride of 2 keeps the results at even pixels and wastes the other three in four.

namespace wick::kernels::cuda {

constexpr int chunk_size = 16;
constexpr int tile_pixels = 256;

struct Position {
  int image, y, x;
};

// For images of H×W pixels, and filters from In channels to Out. A tile is TileH×TileW pixels of
// one image, or of several if that is fewer than 256. Without Exact, operands are rounded to TF32.
template <int H, int W, int In, int Out, int Stride, int TileH, int TileW, bool Exact>
struct TilingOf {
  static constexpr int in = In, out = Out;
  static constexpr int in_chunks = (In + chunk_size - 1) / chunk_size,
                       out_chunks = Out / chunk_size;
  static constexpr bool exact = Exact;

  // Small images share a tile, and the zeros between them.
  static constexpr int images = tile_pixels / (TileH * TileW);
  static constexpr int border = images > 1 ? 1 : 2;
  static constexpr int pitch = TileW + border, rows = TileH + border;
  static constexpr int halo_pixels = images > 1 ? (images* rows + 1) * pitch + 1 : rows* pitch;
  static constexpr int halo_quads_per_thread = (4 * halo_pixels + block_size - 1) / block_size;

  // Where a pixel of this block's tile or halo lies in the batch.
  __device__ static Position in_tensor(int image, int y, int x) {
    constexpr int across = (W + TileW - 1) / TileW, down = (H + TileH - 1) / TileH;
    const int tile = blockIdx.x;
    return {tile / (across * down) * images + image, tile / across % down * TileH + y,
            tile % across * TileW + x};
  }
  __device__ static Position of_tile(int p) {
    return in_tensor(p / (TileH * TileW), p / TileW % TileH, p % TileW);
  }
  __device__ static Position of_halo(int h) {
    return in_tensor(h / pitch / rows, h / pitch % rows - 1, h % pitch - 1);
  }
  // The halo's pixel above and to the left of the tile's pixel p.
  __device__ static int corner(int p) {
    return (p / (TileH * TileW) * rows + p / TileW % TileH) * pitch + p % TileW;
  }

  // Which pixel of the whole input or output it is, or -1 for none.
  __device__ static int input_index(Position p, int batch) {
    const bool inside = p.image < batch && p.y >= 0 && p.y < H && p.x >= 0 && p.x < W;
    return inside ? (p.image * H + p.y) * W + p.x : -1;
  }
  __device__ static int output_index(Position p, int batch) {
    constexpr int height = (H - 1) / Stride + 1, width = (W - 1) / Stride + 1;
    if (input_index(p, batch) < 0 || p.y % Stride != 0 || p.x % Stride != 0) return -1;
    return (p.image * height + p.y / Stride) * width + p.x / Stride;
  }

  __device__ static float operand(float x) { return Exact ? x : round_to_tf32(x); }
};

// Every second pair of pixels has its halves swapped, so that four pixels' same channels lie in
// different banks of shared memory.
__device__ inline int staged_index(int pixel, int channel) {
  return pixel * chunk_size + (channel ^ ((pixel & 2) << 2));
}

template <class Tiling>
__device__ void stage_quad(Quad values, int pixel, float* pixels) {
  for (int j = 0; j < 4; ++j) values[j] = Tiling::operand(values[j]);
  quad(pixels + staged_index(pixel, threadIdx.x % 4 * 4)) = values;
}

// This thread's four channels of a chunk, with zeros for what lies outside.
template <int Channels>
__device__ Quad load_quad(const float* x, int pixel, int first_channel) {
  const int c = first_channel + threadIdx.x % 4 * 4;
  Quad values = {};
  if constexpr (Channels % chunk_size == 0) {
    if (pixel >= 0) values = quad(x + pixel * Channels + c);
  } else {
    for (int j = 0; j < 4; ++j) {
      if (pixel >= 0 && c + j < Channels) values[j] = x[pixel * Channels + c + j];
    }
  }
  return values;
}

// Padded, so that a weight's nine taps lie in different banks.
constexpr int tap_pitch = chunk_size * chunk_size + 4;

// The weights between 16 output and 16 input channels. Neighbouring threads read neighbours.
struct FilterChunk {
  float at[9];

  struct Place {
    int o, i, tap;
  };
  __device__ static Place place(int k) {
    const int element = k * block_size + threadIdx.x;
    return {element / (9 * chunk_size), element / 9 % chunk_size, element % 9};
  }
  // This order of rows leaves each thread with four neighbouring channels of the result.
  __device__ static int row(int channel) {
    return channel / 4 * 2 + channel % 4 / 2 * 8 + channel % 2;
  }

  template <class Tiling>
  __device__ void load(const float* weight, int first_output, int first_input) {
#pragma unroll
    for (int k = 0; k < 9; ++k) {
      const auto [o, i, tap] = place(k);
      const bool exists = Tiling::in % chunk_size == 0 || first_input + i < Tiling::in;
      at[k] = exists ? weight[((first_output + o) * Tiling::in + first_input + i) * 9 + tap] : 0;
    }
  }

  // The input's gradient is a convolution with the filters turned round and their channels swapped.
  template <class Tiling>
  __device__ void stage(bool turned, float* filters) const {
#pragma unroll
    for (int k = 0; k < 9; ++k) {
      const auto [o, i, tap] = place(k);
      filters[turned ? (8 - tap) * tap_pitch + row(i) * chunk_size + o
                     : tap * tap_pitch + row(o) * chunk_size + i] = Tiling::operand(at[k]);
    }
  }
};

// sums[m][n] += the 16 pixels m of this warp's 32, by the 8 channels n of the chunk's 16.
//
//   filters: (9 taps, 16 channels of the result, 16 of the halo)
template <class Tiling>
__device__ void convolve_chunk(const float* halo, const float* filters, float (&sums)[2][2][4]) {
  const int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  float part[2][2][4] = {};  // a tensor core's sums round toward zero, so they are kept short
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) {
    Quad b[2];
    for (int n = 0; n < 2; ++n)
      b[n] = quad(filters + tap * tap_pitch + (8 * n + g) * chunk_size + 4 * t);
#pragma unroll
    for (int m = 0; m < 2; ++m) {
      const int p = 32 * warp + 16 * m + g, shift = tap / 3 * Tiling::pitch + tap % 3;
      const Quad upper = quad(halo + staged_index(Tiling::corner(p) + shift, 4 * t));
      const Quad lower = quad(halo + staged_index(Tiling::corner(p + 8) + shift, 4 * t));
#pragma unroll
      for (int k = 0; k < 4; k += 2) {
#pragma unroll
        for (int n = 0; n < 2; ++n) {
          multiply_on_tensor_cores<Tiling::exact>({upper[k], lower[k], upper[k + 1], lower[k + 1]},
                                                  {b[n][k], b[n][k + 1]}, part[m][n]);
        }
      }
    }
  }
  for (int m = 0; m < 2; ++m) {
    for (int n = 0; n < 2; ++n) {
      for (int j = 0; j < 4; ++j) sums[m][n][j] += part[m][n][j];
    }
  }
}

// convolve_chunk leaves a thread with one quad of each of four pixels, q = 0 to 3.
__device__ inline int result_pixel(int q) {
  return threadIdx.x / 32 * 32 + 8 * q + threadIdx.x % 32 / 4;
}
__device__ inline Quad result_quad(const float (&sums)[2][2][4], int q) {
  const int m = q / 2, j = q % 2 * 2;
  return {sums[m][0][j], sums[m][0][j + 1], sums[m][1][j], sums[m][1][j + 1]};
}

}  // namespace wick::kernels::cuda
