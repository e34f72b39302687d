#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/few_rows.hpp>
#include <wick/core/kernels/cpu/product.hpp>

// Shares matrix products among the threads.

namespace wick::kernels {
namespace {

Matrix matrix_of(const View& stack, int64_t index, bool transpose = false) {
  const int64_t rows = stack.shape.end()[-2];
  const int64_t columns = stack.shape.back();
  const Matrix matrix = {stack.as<float>() + index * rows * columns, rows, columns};
  return transpose ? matrix.transposed() : matrix;
}

// y = a b + bias. A Multiplier copies b, so where that is a large transposed weight and a is a
// small batch, it computes yᵀ = bᵀ aᵀ instead. Exact products have the same bits.
void multiply_either_way(Multiplier& multiplier, const Matrix& a, const Matrix& b, const Matrix& y,
                         const Matrix& bias) {
  if (b.across == 1 || b.rows < 256 || y.rows % lanes != 0 || 2 * y.rows > y.columns) {
    return multiplier.multiply(a, b, y, bias);
  }
  const Scratch memory(y.rows * y.columns);
  const Matrix turned = {memory.data(), y.columns, y.rows};
  for (int64_t j = 0; j < y.columns; ++j) {
    std::fill_n(turned.at(j, 0), y.rows, bias.data == nullptr ? 0 : *bias.at(0, j));
  }
  multiplier.multiply(b.transposed(), a.transposed(), turned, turned);
  for_each_piece({0, y.columns}, lanes, [&](Range js) {
    for (int64_t i = 0; i < y.rows; ++i) {
      for (int64_t j = js.begin; j < js.end; ++j) y.at(i, 0)[j] = turned.at(j, 0)[i];
    }
  });
}

void multiply_stacks(const View& a, bool transpose_a, const View& b, bool transpose_b,
                     const View& bias, const View& y) {
  const int64_t height = y.shape.end()[-2];
  const int64_t width = y.shape.back();
  const int64_t depth = matrix_of(a, 0, transpose_a).columns;
  const bool rounds = is_worth_rounding(height, depth, width);
  const auto multiply = [&](Multiplier& multiplier, int64_t index, Range is, Range js) {
    multiply_either_way(multiplier, matrix_of(a, index, transpose_a).some_rows(is),
                        matrix_of(b, index, transpose_b).part({0, depth}, js),
                        matrix_of(y, index).part(is, js),
                        Matrix{bias.as<float>(), height, width, 0}.part(is, js));
  };

  // A weight's gradient is a long sum. Threads that share its terms pack each factor only once.
  if (y.shape.size() == 2 && transpose_a && !bias &&
      depth >= get_num_threads() * std::max(height, width)) {
    const auto sum_some = [&](Range jobs, float* sum) {
      const Range ks = {jobs.begin * lanes, std::min(jobs.end * lanes, depth)};
      Multiplier(rounds).multiply(matrix_of(a, 0, true).some_columns(ks),
                                  matrix_of(b, 0, transpose_b).some_rows(ks), {sum, height, width});
    };
    return Split(divide_up(depth, lanes), height * width).sum(y.as<float>(), y.numel(), sum_some);
  }

  // Each thread reads all of one factor, so that should be the smaller. Rows may span a stack.
  constexpr int64_t columns_per_job = 4 * lanes;
  const int64_t column_jobs = divide_up(width, columns_per_job);
  if (y.shape.size() == 2 && width > height && column_jobs >= 2 * int64_t{get_num_threads()}) {
    return Split(column_jobs, depth * height).run([&](int, Range jobs) {
      Multiplier multiplier(rounds);
      multiply(multiplier, 0, {0, height},
               {jobs.begin * columns_per_job, std::min(jobs.end * columns_per_job, width)});
    });
  }
  Split(y.numel() / width, depth * width / lanes).run([&](int, Range rows) {
    Multiplier multiplier(rounds);
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = std::min(height - row % height, rows.end - row);
      multiply(multiplier, row / height, {row % height, row % height + count}, {0, width});
      row += count;
    }
  });
}

bool has_fast_path(const View& a, const View& b) {
  return a.dtype == DType::float32 && a.numel() > 0 && b.numel() > 0;
}

}  // namespace

void CpuBackend::matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
                        const View& y) {
  if (!has_fast_path(a, b)) return ReferenceBackend::matmul(a, transpose_a, b, transpose_b, y);
  multiply_stacks(a, transpose_a, b, transpose_b, {}, y);
}

void CpuBackend::linear(const View& x, const View& weight, const View& bias, const View& y,
                        Memo* of_weight) {
  if (!has_fast_path(x, weight)) return Backend::linear(x, weight, bias, y, of_weight);
  if (x.shape[0] <= 2 && x.shape[1] >= 128) {
    return linear_of_few_rows(matrix_of(x, 0), matrix_of(weight, 0), matrix_of(y, 0),
                              bias.as<float>(), of_weight);
  }
  multiply_stacks(x, false, weight, true, bias, y);
}

}  // namespace wick::kernels
