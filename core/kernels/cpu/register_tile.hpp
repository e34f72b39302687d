#pragma once

#include <array>

#include <wick/core/kernels/cpu/integer_pairs.hpp>

// The innermost step of a matrix product c = a b. A tile of c stays in registers while columns of a
// and rows of b stream past. Two multiply-adds start each cycle and take four, so a tile needs at
// least 8 sums, and must leave registers for its operands.

namespace wick::kernels {

// The width is in packets. A rounded tile takes pairs of integers.
template <int Rows, int Width, bool IsRounded = false>
class RegisterTile {
 public:
  // sums += a column of a, whose elements are a(0), a(1), …, times a row of b
  template <class Column>
  void add_outer_product(const Column& a, const float* b, int64_t b_stride) {
    std::array<Packet, Width> row_of_b;
#pragma GCC unroll 16
    for (int j = 0; j < Width; ++j) row_of_b[j] = load(b + j * b_stride);
#pragma GCC unroll 16
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 16
      for (int j = 0; j < Width; ++j) {
        if constexpr (IsRounded) {
          sums_[i][j] = add_products_of_pairs(sums_[i][j], broadcast(a(i)), row_of_b[j]);
        } else {
          sums_[i][j] += a(i) * row_of_b[j];
        }
      }
    }
  }

  // visit(row, packet within the row, sum)
  template <class Visit>
  void for_each(const Visit& visit) const {
#pragma GCC unroll 16
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 16
      for (int j = 0; j < Width; ++j) visit(i, j, sums_[i][j]);
    }
  }

 private:
  std::array<std::array<Packet, Width>, Rows> sums_{};
};

// Calls visit<Width>(first panel) for strips that cover the panels, each as wide as possible.
template <int Width, class Visit>
void for_each_strip(int64_t first, int64_t panels, const Visit& visit) {
  for (; first + Width <= panels; first += Width) visit.template operator()<Width>(first);
  if constexpr (Width > 1) for_each_strip<Width / 2>(first, panels, visit);
}

}  // namespace wick::kernels
