#include <array>

#include <wick/core/kernels/cpu/panels.hpp>

namespace wick::kernels {
namespace {

// A product is computed in patches whose sums all stay in registers. Two multiply-adds start each
// cycle and take four, so a patch needs at least 8 sums, and its operands need registers too.
constexpr int sums_in_registers = lanes == 16 ? 16 : 8;
constexpr int widest_patch = lanes == 16 ? 4 : 2;  // in packets

template <int Width>
constexpr int patch_rows = std::min<int>(sums_in_registers / Width, lanes);

template <int Width>
class Patch {
 public:
  static constexpr int rows = patch_rows<Width>;

  // sums += a column of a, whose elements are `Step` apart, times a row of b
  template <int Step>
  void add_outer_product(const float* a, const float* b, int64_t b_stride) {
    std::array<Packet, Width> row_of_b;
#pragma GCC unroll 16
    for (int j = 0; j < Width; ++j) row_of_b[j] = load(b + j * b_stride);
#pragma GCC unroll 16
    for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 16
      for (int j = 0; j < Width; ++j) sums_[i][j] += a[i * Step] * row_of_b[j];
    }
  }

  void write(float* c, int64_t c_stride, bool overwrite) const {
#pragma GCC unroll 16
    for (int j = 0; j < Width; ++j) {
#pragma GCC unroll 16
      for (int i = 0; i < rows; ++i) {
        float* to = c + j * c_stride + i * lanes;
        store(to, overwrite ? sums_[i][j] : load(to) + sums_[i][j]);
      }
    }
  }

 private:
  std::array<std::array<Packet, Width>, rows> sums_{};
};

// Calls visit<Width>(first panel) for strips that cover the panels, each as wide as possible.
template <int Width = widest_patch, class Visit>
void for_each_strip(int64_t first, int64_t panels, const Visit& visit) {
  for (; first + Width <= panels; first += Width) visit.template operator()<Width>(first);
  if constexpr (Width > 1) for_each_strip<Width / 2>(first, panels, visit);
}

}  // namespace

[[gnu::flatten]] void multiply(Panels a, Panels b, Panels c, ProductSize size) {
  for_each_strip(0, size.columns / lanes, [&]<int Width>(int64_t panel) {
    for (int64_t row = 0; row < size.rows; row += patch_rows<Width>) {
      Patch<Width> patch;
      for (int64_t k = 0; k < size.depth; k += lanes) {
        const float* from_a = a.packet(row, k / lanes);
        const float* from_b = b.packet(k, panel);
#pragma GCC unroll 2
        for (int lane = 0; lane < lanes; ++lane) {
          patch.template add_outer_product<lanes>(from_a + lane, from_b + lane * lanes, b.stride);
        }
      }
      patch.write(c.packet(row, panel), c.stride, true);
    }
  });
}

[[gnu::flatten]] void add_transposed_product(Panels a, Panels b, Panels c, ProductSize size,
                                             bool overwrite) {
  for_each_strip(0, size.columns / lanes, [&]<int Width>(int64_t panel) {
    for (int64_t row = 0; row < size.rows; row += patch_rows<Width>) {
      Patch<Width> patch;
      const float* from_a = &a(0, row);
      const float* from_b = b.packet(0, panel);
#pragma GCC unroll 2
      for (int64_t k = 0; k < size.depth; ++k) {
        patch.template add_outer_product<1>(from_a + k * lanes, from_b + k * lanes, b.stride);
      }
      patch.write(c.packet(row, panel), c.stride, overwrite);
    }
  });
}

}  // namespace wick::kernels
