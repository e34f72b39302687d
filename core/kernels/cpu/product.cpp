#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/product.hpp>
#include <wick/core/kernels/cpu/register_tile.hpp>

// A block of b is copied into strips that are one register tile wide. It stays in the second-level
// cache while the rows of a go past, a band at a time. Each element's terms are added in an order
// that depends on their number alone.

namespace wick::kernels {
namespace {

// AVX-512 has 32 registers, of which 24 hold sums. AVX2 has 16, and 12 do.
constexpr int widest_strip = strip_columns / lanes;  // in packets
template <int Width>
constexpr int rows_in_tile = Width == widest_strip ? 6 : 8;

constexpr int64_t block_depth = 256;
constexpr int64_t block_columns = 256;
constexpr int64_t band_rows = 48;
constexpr int64_t floats_in_cache = 128 << 10;
constexpr int64_t terms_per_prefetch = 12;

// Turns a square of lanes × lanes over in registers.
void transpose_square(const float* from, int64_t from_step, float* to, int64_t to_step) {
  Eigen::internal::PacketBlock<Packet, lanes> square;
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) square.packet[i] = load(from + i * from_step);
  Eigen::internal::ptranspose(square);
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) store(to + i * to_step, square.packet[i]);
}

// Copies x into rows of Length floats, which zeros fill up.
template <int64_t Length>
void pack(const Matrix x, float* __restrict to) {
  if (x.across == 1 && x.columns == Length) {
    for (int64_t i = 0; i < x.rows; ++i) {
#pragma GCC unroll 12
      for (int64_t j = 0; j < Length; j += lanes) store(to + i * Length + j, load(x.at(i, 0) + j));
    }
    return;
  }
  if (x.columns < Length) std::fill_n(to, x.rows * Length, 0.0F);
  if (x.across == 1) {
    for (int64_t i = 0; i < x.rows; ++i) std::copy_n(x.at(i, 0), x.columns, to + i * Length);
    return;
  }
  for_each_piece({0, x.columns}, lanes, [&](Range js) {
    for_each_piece({0, x.rows}, lanes, [&](Range is) {
      if (is.size() == lanes && js.size() == lanes) {
        return transpose_square(x.at(is.begin, js.begin), x.across,
                                to + is.begin * Length + js.begin, Length);
      }
      for (int64_t j = js.begin; j < js.end; ++j) {
        for (int64_t i = is.begin; i < is.end; ++i) to[i * Length + j] = *x.at(i, j);
      }
    });
  });
}

// y = a strip + c, for as many rows of y as one tile has, from `first` on.
template <int Width, bool IsRounded>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const Matrix& a, const float* strip,
                                                   const Matrix& y, const Matrix& c, int64_t first,
                                                   const float* row_scales,
                                                   const float* column_scales, Prefetcher& ahead) {
  constexpr int height = rows_in_tile<Width>;
  const int64_t count = std::min<int64_t>(height, y.rows - first);
  std::array<const float*, height> rows;  // those that a lacks repeat its last, and are not stored
#pragma GCC unroll 8
  for (int i = 0; i < height; ++i) rows[i] = a.at(first + std::min<int64_t>(i, count - 1), 0);

  RegisterTile<height, Width, IsRounded> tile;
  const int64_t step = a.across;
  const int64_t end = a.columns * step;
  for (int64_t at = 0; at < end;) {
    ahead.step();
    const int64_t pause = std::min(at + terms_per_prefetch * step, end);
    for (; at < pause; at += step, strip += Width * lanes) {
      tile.add_outer_product([&](int i) { return rows[i][at]; }, strip, lanes);
    }
  }

  const auto scaled = [&](int i, int j, Packet sum) {
    if constexpr (!IsRounded) return sum;
    return sums_as_floats(sum) * (row_scales[first + i] * load(column_scales + j * lanes));
  };
  const Matrix to = y.some_rows({first, first + count});
  const Matrix from = c.some_rows({first, first + count});
  if (to.columns == Width * lanes) {
    return tile.for_each([&](int i, int j, Packet sum) {
      if (i >= count) return;
      sum = scaled(i, j, sum);
      if (from.data != nullptr) sum += load(from.data + i * from.down + j * lanes);
      store(to.data + i * to.down + j * lanes, sum);
    });
  }
  float sums[height][Width * lanes];
  tile.for_each([&](int i, int j, Packet sum) { store(&sums[i][j * lanes], scaled(i, j, sum)); });
  for (int64_t i = 0; i < count; ++i) {
    if (from.data != nullptr) floats(sums[i], to.columns) += floats(from.at(i, 0), to.columns);
    std::copy_n(sums[i], to.columns, to.at(i, 0));
  }
}

// Calls visit<Width>(its columns) for each strip of a block.
template <class Visit>
void for_each_strip_of(int64_t columns, const Visit& visit) {
  for_each_strip<widest_strip>(0, divide_up(columns, lanes), [&]<int Width>(int64_t panel) {
    visit.template operator()<Width>({panel * lanes, std::min((panel + Width) * lanes, columns)});
  });
}

// The piece of 0, …, count − 1 that starts at `begin`. It is empty at the end.
Range piece_at(int64_t begin, int64_t size, int64_t count) {
  return {begin, std::min(begin + size, count)};
}

}  // namespace

bool is_worth_rounding(int64_t rows, int64_t depth, int64_t columns) {
  return get_tf32() == Tf32::everywhere && integers_beat_floats() &&
         std::min({rows, depth, columns}) >= 64;
}

Scratch packed(const Matrix& b) {
  Scratch strips(b.rows * round_up(b.columns, lanes));
  for_each_strip_of(b.columns, [&]<int Width>(Range js) {
    pack<Width * lanes>(b.some_columns(js), strips.data() + js.begin * b.rows);
  });
  return strips;
}

Multiplier::Multiplier(bool rounds)
    : rounds_(rounds),
      strips_(block_depth * block_columns),
      band_(block_depth * band_rows),
      scales_(Scratch::zeros(band_rows + block_columns)) {}

Multiplier::Block Multiplier::pack_block(const Matrix& b) const {
  for_each_strip_of(b.columns, [&]<int Width>(Range js) {
    float* strip = strips_.data() + js.begin * b.rows;
    pack<Width * lanes>(b.part({0, b.rows}, js), strip);
    if (rounds_) round_columns<Width * lanes>(strip, b.rows, scales_.data() + band_rows + js.begin);
  });
  return {strips_.data(), b.rows, 0};
}

void Multiplier::multiply_band(Matrix a, const Block& b, const Matrix& y, const Matrix& c) {
  const int64_t depth = a.columns;
  const int64_t terms = rounds_ ? divide_up(depth, 2) : depth;
  float* scales = scales_.data();
  // Columns that lie far apart would compete for the same few places in the cache.
  if (a.across > (rounds_ ? 1 : 64)) {
    pack<band_rows>(a.transposed(), band_.data());
    if (rounds_) round_columns<band_rows>(band_.data(), depth, scales);
    a = {band_.data(), a.rows, terms, 1, band_rows};
  } else if (rounds_) {
    const Matrix pairs = {band_.data(), a.rows, terms};
    for (int64_t i = 0; i < a.rows; ++i) scales[i] = round_row(a.at(i, 0), depth, pairs.at(i, 0));
    a = pairs;
  }
  for_each_strip_of(y.columns, [&]<int Width>(Range js) {
    const Matrix to = y.part({0, y.rows}, js);
    const Matrix from = c.part({0, y.rows}, js);
    const auto tile = rounds_ ? multiply_tile<Width, true> : multiply_tile<Width, false>;
    for (int64_t row = 0; row < y.rows; row += rows_in_tile<Width>) {
      tile(a, b.strips + js.begin * b.rows + b.first * Width * lanes, to, from, row, scales,
           scales + band_rows + js.begin, ahead);
    }
  });
}

void Multiplier::multiply(const Matrix& a, const Matrix& b, const Matrix& y, const Matrix& c,
                          const float* packed_b) {
  const bool is_large = (a.rows + b.columns) * a.columns + y.rows * y.columns > floats_in_cache;
  const int64_t depth = round_up(divide_up(b.rows, divide_up(b.rows, block_depth)), lanes);
  for_each_piece({0, y.columns}, block_columns, [&](Range js) {
    for_each_piece({0, b.rows}, depth, [&](Range ks) {
      const Block block = packed_b != nullptr
                              ? Block{packed_b + js.begin * b.rows, b.rows, ks.begin}
                              : pack_block(b.part(ks, js));
      const Range next_ks = piece_at(ks.end % b.rows, depth, b.rows);
      const Range next_js = ks.end < b.rows ? js : piece_at(js.end, block_columns, y.columns);

      for_each_piece({0, y.rows}, band_rows, [&](Range is) {
        if (is_large) {  // the next band, and this band's share of the next block
          const bool is_last = is.end == y.rows;
          const Range next_is = piece_at(is.end % y.rows, band_rows, y.rows);
          const Range share = {next_ks.begin + next_ks.size() * is.begin / y.rows,
                               next_ks.begin + next_ks.size() * is.end / y.rows};
          ahead.clear();
          if (packed_b != nullptr) {
            ahead.add(packed_b + next_js.begin * b.rows + share.begin * strip_columns,
                      share.size() * strip_columns, next_js.size() / strip_columns,
                      b.rows * strip_columns);
          }
          a.part(next_is, is_last ? next_ks : ks).prefetch(ahead);
          y.part(next_is, is_last ? next_js : js).prefetch(ahead);
          if (packed_b == nullptr) b.part(share, next_js).prefetch(ahead);
        }
        multiply_band(a.part(is, ks), block, y.part(is, js), (ks.begin == 0 ? c : y).part(is, js));
      });
    });
  });
}

}  // namespace wick::kernels
