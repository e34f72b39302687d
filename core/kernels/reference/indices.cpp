#include <cmath>

#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/require.hpp>

// Kernels that follow indices, or find them.

namespace wick::kernels {
namespace {

int64_t checked_row(const View& rows, int64_t n, const View& table) {
  const int64_t row = rows.as<int64_t>()[n];
  require(row >= 0 && row < table.shape[0], "embedding: index {} is outside a table of {} rows",
          row, table.shape[0]);
  return row;
}

}  // namespace

void ReferenceBackend::gather_rows(const View& table, const View& rows, const View& y) {
  with_type(table.dtype, [&]<class T>() {
    const Array<T> source(table);
    const Array<T> result(y);
    for (int64_t n = 0; n < y.shape[0]; ++n) {
      const int64_t row = checked_row(rows, n, table);
      for (int64_t d = 0; d < y.shape[1]; ++d) result(n, d) = source(row, d);
    }
  });
}

void ReferenceBackend::scatter_rows(const View& dy, const View& rows, const View& dtable) {
  fill(0, dtable);
  with_floating_type(dy.dtype, [&]<class T>() {
    const Array<T> source(dy);
    const Array<T> result(dtable);
    for (int64_t n = 0; n < dy.shape[0]; ++n) {
      const int64_t row = checked_row(rows, n, dtable);
      for (int64_t d = 0; d < dy.shape[1]; ++d) result(row, d) += source(n, d);
    }
  });
}

void ReferenceBackend::argmax(const View& x, const View& indices) {
  with_floating_type(x.dtype, [&]<class T>() {
    const Array<T> values(x);
    for (int64_t n = 0; n < x.shape[0]; ++n) {
      int64_t best = 0;
      // As in PyTorch, NaN counts as the largest.
      for (int64_t k = 1; k < x.shape[1] && !std::isnan(values(n, best)); ++k) {
        if (values(n, k) > values(n, best) || std::isnan(values(n, k))) best = k;
      }
      indices.as<int64_t>()[n] = best;
    }
  });
}

}  // namespace wick::kernels
