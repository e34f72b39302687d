#pragma once

#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>

namespace wick::kernels {

// Element (i, j) lies at data + i·down + j·across. One of the two steps is 1.
struct Matrix {
  float* data = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t down = columns, across = 1;

  float* at(int64_t i, int64_t j) const { return data + i * down + j * across; }
  Matrix transposed() const { return {data, columns, rows, across, down}; }
  Matrix part(Range is, Range js) const {
    return {data == nullptr ? nullptr : at(is.begin, js.begin), is.size(), js.size(), down, across};
  }
  Matrix some_rows(Range is) const { return part(is, {0, columns}); }
  Matrix some_columns(Range js) const { return part({0, rows}, js); }

  void prefetch(Prefetcher& ahead) const {
    if (across == 1) return ahead.add(data, columns, rows, down);
    ahead.add(data, rows, columns, across);
  }
};

// b in the layout that a Multiplier reads, for a factor that is used many times. The columns from
// any multiple of `strip_columns` on start at that many times b.rows floats.
Scratch packed(const Matrix& b);
constexpr int64_t strip_columns = (lanes == 16 ? 4 : 2) * lanes;

// Matrix products of any size, on one thread. Linear layers, attention and all convolutions but
// Winograd's are made of these.
class Multiplier {
 public:
  explicit Multiplier(bool rounds = false);  // to 16-bit integers

  // y = a b + c, where no size is 0, and neither y nor c is transposed. c is optional, and may be y
  // itself, or a bias whose `down` is 0. An exact product may be given packed(b), and then reads
  // that in place of b.
  void multiply(const Matrix& a, const Matrix& b, const Matrix& y, const Matrix& c = {},
                const float* packed_b = nullptr);

  // What the caller will need next. A product too large for the cache fetches its own operands
  // instead.
  Prefetcher ahead;

 private:
  // The rows from `first` on, of strips that have `rows` in all.
  struct Block {
    const float* strips;
    int64_t rows, first;
  };

  Block pack_block(const Matrix& b) const;
  void multiply_band(Matrix a, const Block& b, const Matrix& y, const Matrix& c);

  bool rounds_;
  Scratch strips_;  // a block of b
  Scratch band_;    // some rows of a, if it is transposed or rounded
  Scratch scales_;  // of the band's rows and then the block's columns, if they are rounded
};

}  // namespace wick::kernels
