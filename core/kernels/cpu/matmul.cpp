#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>
#include <wick/core/kernels/cpu/register_tile.hpp>

namespace wick::kernels {
namespace {

constexpr int product_rows = 6;  // of a register tile, which is this many packets wide:
constexpr int product_width = lanes == 16 ? 4 : 2;
// A block of b this large stays in the second-level cache while the rows of a go past.
constexpr int64_t block_depth = 256;
constexpr int64_t block_columns = 256;
constexpr int64_t band_rows = 48;

// A matrix, transposed or not, whose element (i, j) lies at i·down + j·across.
struct Factor {
  const float* data;
  int64_t down, across;

  static Factor of(const View& x, int64_t matrix, bool transpose) {
    const int64_t columns = x.shape.back();
    const float* first = x.as<float>() + matrix * x.shape[x.shape.size() - 2] * columns;
    return {first, transpose ? 1 : columns, transpose ? columns : 1};
  }
  Factor from(int64_t i, int64_t j) const { return {data + i * down + j * across, down, across}; }
};

// Turns a square of lanes × lanes over in registers.
void transpose_square(const float* from, int64_t from_step, float* to, int64_t to_step) {
  Eigen::internal::PacketBlock<Packet, lanes> square;
  for (int i = 0; i < lanes; ++i) square.packet[i] = load(from + i * from_step);
  Eigen::internal::ptranspose(square);
  for (int i = 0; i < lanes; ++i) store(to + i * to_step, square.packet[i]);
}

// Copies rows × columns of x into rows of Length floats, which zeros fill up.
template <int64_t Length>
void pack(Factor x, int64_t rows, int64_t columns, float* __restrict to) {
  if (x.across == 1 && columns == Length) {
    for (int64_t i = 0; i < rows; ++i) {
      __builtin_memcpy(to + i * Length, x.data + i * x.down, Length * sizeof(float));
    }
    return;
  }
  if (columns < Length) std::fill_n(to, rows * Length, 0.0F);
  for_each_piece({0, columns}, lanes, [&](Range js) {
    for_each_piece({0, rows}, lanes, [&](Range is) {
      if (x.down == 1 && is.size() == lanes && js.size() == lanes) {
        return transpose_square(x.from(is.begin, js.begin).data, x.across,
                                to + is.begin * Length + js.begin, Length);
      }
      for (int64_t j = js.begin; j < js.end; ++j) {
        for (int64_t i = is.begin; i < is.end; ++i) to[i * Length + j] = *x.from(i, j).data;
      }
    });
  });
}

// A part of the result, which a block's product replaces or is added to.
struct Target {
  float* data;
  int64_t down, rows, columns;
  bool adds;
};

template <int Width>
[[gnu::noinline]] void multiply_tile(Factor a, const float* strip, int64_t depth, const Target y) {
  // Rows that a lacks repeat its last, and are not stored.
  std::array<const float*, product_rows> rows{};
  for (int i = 0; i < product_rows; ++i) rows[i] = a.from(std::min<int64_t>(i, y.rows - 1), 0).data;
  RegisterTile<product_rows, Width> tile;
  for (int64_t k = 0, at = 0; k < depth; ++k, at += a.across, strip += Width * lanes) {
    tile.add_outer_product([&](int i) { return rows[i][at]; }, strip, lanes);
  }
  if (y.columns == Width * lanes) {
    return tile.for_each([&](int i, int j, Packet sum) {
      if (i >= y.rows) return;
      float* to = y.data + i * y.down + j * lanes;
      store(to, y.adds ? load(to) + sum : sum);
    });
  }
  float sums[product_rows][Width * lanes];
  tile.for_each([&](int i, int j, Packet sum) { store(&sums[i][j * lanes], sum); });
  for (int64_t i = 0; i < y.rows; ++i) {
    float* to = y.data + i * y.down;
    for (int64_t j = 0; j < y.columns; ++j) to[j] = y.adds ? to[j] + sums[i][j] : sums[i][j];
  }
}

// y (+)= a b, for a block of b. `packed` has room for that, and then for a band of a.
void multiply_block(Factor a, Factor b, int64_t depth, const Target& y, float* packed) {
  const int64_t panels = divide_up(y.columns, lanes);
  for_each_strip<product_width>(0, panels, [&]<int Width>(int64_t panel) {
    const int64_t j = panel * lanes;
    pack<Width * lanes>(b.from(0, j), depth, std::min(Width * lanes, y.columns - j),
                        packed + j * depth);
  });

  float* band = packed + block_depth * block_columns;
  for_each_piece({0, y.rows}, band_rows, [&](Range rows) {
    // A transposed a is gathered in whole cache lines. Any other is read where it lies.
    Factor left = a.from(rows.begin, 0);
    if (a.across != 1) {
      for (int64_t k = 0; k < depth; ++k) {
        const float* from = left.from(0, k).data;
        // The processor does not foresee these jumps.
        const float* later = left.from(0, std::min(k + 16, depth - 1)).data;
        for (int64_t i = 0; i < rows.size(); i += 16) __builtin_prefetch(later + i);
        for_each_element(rows.size(), [=](int64_t i) { band[k * band_rows + i] = from[i]; });
      }
      left = {band, 1, band_rows};
    }
    for_each_piece({0, rows.size()}, product_rows, [&](Range some) {
      for_each_strip<product_width>(0, panels, [&]<int Width>(int64_t panel) {
        const int64_t j = panel * lanes;
        multiply_tile<Width>(left.from(some.begin, 0), packed + j * depth, depth,
                             {y.data + (rows.begin + some.begin) * y.down + j, y.down, some.size(),
                              std::min(Width * lanes, y.columns - j), y.adds});
      });
    });
  });
}

// Each thread takes some of the result's rows, which may span several matrices of a stack.
void multiply_in_tiles(const View& a, bool transpose_a, const View& b, bool transpose_b,
                       const View& y) {
  const int64_t height = y.shape[y.shape.size() - 2];
  const int64_t width = y.shape.back();
  const int64_t depth = a.shape[a.shape.size() - (transpose_a ? 2 : 1)];
  Split(y.numel() / width, depth * width / lanes).run([&](int, Range rows) {
    const Scratch packed(block_depth * (block_columns + band_rows));
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = std::min(height - row % height, rows.end - row);
      const Factor left = Factor::of(a, row / height, transpose_a);
      const Factor right = Factor::of(b, row / height, transpose_b);
      for_each_piece({0, width}, block_columns, [&](Range js) {
        for_each_piece({0, depth}, block_depth, [&](Range ks) {
          const Target part = {y.as<float>() + row * width + js.begin, width, count, js.size(),
                               ks.begin > 0};
          multiply_block(left.from(row % height, ks.begin), right.from(ks.begin, js.begin),
                         ks.size(), part, packed.data());
        });
      });
      row += count;
    }
  });
}

// Whether the sizes are those of a ResNet's last layer: a batch, 64·width features, and classes.
// Stored runs were trained with Eigen's order of additions there, and resume to the same bits.
bool is_classifier(const View& a, const View& b, const View& y) {
  return y.shape.size() == 2 && b.shape[1] % 64 == 0 &&
         std::max(std::ranges::max(a.shape), std::ranges::max(y.shape)) <= 1024;
}

}  // namespace

void CpuBackend::matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
                        const View& y) {
  if (y.dtype != DType::float32 || a.numel() == 0 || b.numel() == 0) {
    return ReferenceBackend::matmul(a, transpose_a, b, transpose_b, y);
  }
  if (!is_classifier(a, b, y)) return multiply_in_tiles(a, transpose_a, b, transpose_b, y);

  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  // Eigen's product is slow to compile, so it gets only this one layout.
  const auto untransposed = [](const View& x, bool transpose, Matrix& copy) {
    if (!transpose) return Eigen::Map<Matrix>(x.as<float>(), x.shape[0], x.shape[1]);
    copy = Eigen::Map<Matrix>(x.as<float>(), x.shape[0], x.shape[1]).transpose();
    return Eigen::Map<Matrix>(copy.data(), copy.rows(), copy.cols());
  };
  Matrix copy_of_a;
  Matrix copy_of_b;
  const Eigen::Map<Matrix> left = untransposed(a, transpose_a, copy_of_a);
  const Eigen::Map<Matrix> right = untransposed(b, transpose_b, copy_of_b);

  Split(y.shape[0], b.numel() / lanes).run([&](int, Range rows) {
    const auto rows_of = [&](const float* first, int64_t columns) {
      return Eigen::Map<const Matrix>(first + rows.begin * columns, rows.size(), columns);
    };
    Eigen::Map<Matrix> product(y.as<float>() + rows.begin * y.shape[1], rows.size(), y.shape[1]);
    product.noalias() = rows_of(left.data(), left.cols()) * right;
  });
}

}  // namespace wick::kernels
