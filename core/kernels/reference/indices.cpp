#include <cmath>
#include <numeric>

#include <wick/core/indexing.hpp>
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

// Calls visit(offset in indices, offset in x) for each index.
template <class Visit>
void for_each_gathered(const View& x, const View& indices, const Visit& visit) {
  const int64_t size = x.shape[1];
  int64_t i = 0;
  for_each_index(indices.shape, [&](const Shape& at) {
    const int64_t index = indices.as<int64_t>()[i];
    require(index >= 0 && index < size, "index {} is outside an axis of size {}", index, size);
    visit(i++, (at[0] * size + index) * x.shape[2] + at[2]);
  });
}

}  // namespace

void ReferenceBackend::gather(const View& x, const View& indices, const View& y) {
  with_type(x.dtype, [&]<class T>() {
    for_each_gathered(x, indices, [&](int64_t i, int64_t j) { y.as<T>()[i] = x.as<T>()[j]; });
  });
}

void ReferenceBackend::scatter(const View& dy, const View& indices, const View& dx) {
  fill(0, dx);
  with_floating_type(dy.dtype, [&]<class T>() {
    for_each_gathered(dx, indices, [&](int64_t i, int64_t j) { dx.as<T>()[j] += dy.as<T>()[i]; });
  });
}

void ReferenceBackend::count_up(const View& y) {
  std::iota(y.as<int64_t>(), y.as<int64_t>() + y.numel(), int64_t{0});
}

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
