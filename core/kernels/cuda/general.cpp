#include <algorithm>
#include <vector>

#include <wick/core/indexing.hpp>
#include <wick/core/kernels/cuda/kernels.hpp>

// The general tensor operations.

namespace wick::kernels::cuda {
namespace {

// A walk over the elements of a shape, in several arrays at once.
struct Walk {
  Shape shape;
  Shape strides;  // (arrays, rank)
};

// Each axis costs the kernel a division. So axes of size 1 go, and two neighbours become one where
// every array crosses from the inner to the outer without a jump.
Walk simplified(const Shape& shape, const std::vector<Shape>& strides) {
  Walk walk;
  std::vector<size_t> innermost;  // of the original axes in each of the walk's
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto continues = [&](const Shape& s) {
      return s[innermost.back()] == s[axis] * shape[axis];
    };
    if (!innermost.empty() && std::ranges::all_of(strides, continues)) {
      walk.shape.back() *= shape[axis];
      innermost.back() = axis;
    } else {
      walk.shape.push_back(shape[axis]);
      innermost.push_back(axis);
    }
  }
  for (const Shape& array : strides) {
    for (const size_t axis : innermost) walk.strides.push_back(array[axis]);
  }
  return walk;
}

}  // namespace

void CudaBackend::fill(double value, const View& y) {
  launch("fill", Grid::flat(y.numel()), {value, y.numel(), y});
}

void CudaBackend::copy(const Shape& shape, const Strided& from, const Strided& to) {
  const Walk walk = simplified(shape, {from.strides, to.strides});
  launch("copy", Grid::flat(numel(shape)),
         {numel(shape), walk.shape, walk.strides, from.array, from.offset, to.array, to.offset});
}

void CudaBackend::map(const formula::Program& program, const Views& inputs, const Views& outputs) {
  const Shape& shape = outputs.front().shape;
  std::vector<Shape> strides;
  strides.reserve(inputs.size());
  for (const View& input : inputs) strides.push_back(broadcast_strides(input.shape, shape));
  const Walk walk = simplified(shape, strides);
  launch("map", Grid::flat(numel(shape)),
         {program, numel(shape), walk.shape, walk.strides, inputs, outputs});
}

void CudaBackend::finish_sums(const View& partials, int64_t offset, int64_t slices,
                              const Views& results) {
  const int64_t columns = results.front().numel();
  launch("finish_sums", Grid::whole(slices, columns), {partials, offset, slices, columns, results});
}

void CudaBackend::sum(const View& x, const View& y) {
  const int64_t rows = x.shape[1];
  const int64_t columns = y.numel();
  Grid grid = Grid::sliced(rows, columns);
  // A thread adds a few more rows sooner than a second kernel starts.
  if (grid.slices() <= 4) {
    grid.blocks.y = 1;
    return launch("start_sum", grid, {x, rows, columns, x.shape[2], y});
  }
  const Temporary partials(*this, DType::float64, {grid.slices(), columns});
  launch("start_sum", grid, {x, rows, columns, x.shape[2], partials.view()});
  finish_sums(partials.view(), 0, grid.slices(), {y});
}

void CudaBackend::matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
                         const View& y) {
  if (a.numel() == 0 || b.numel() == 0) {
    fill(0, y);
  } else {
    cublas_.matmul(a, transpose_a, b, transpose_b, y);
  }
}

void CudaBackend::gather_rows(const View& table, const View& rows, const View& y) {
  const int64_t width = table.shape[1];
  launch("gather_rows", Grid::sliced(rows.numel(), width),
         {table, table.shape[0], width, rows, rows.numel(), y, bad_row_note()});
}

void CudaBackend::scatter_rows(const View& dy, const View& rows, const View& dtable) {
  const int64_t height = dtable.shape[0];
  const int64_t width = dtable.shape[1];
  launch("scatter_rows", Grid::sliced(height, width),
         {dy, rows, rows.numel(), height, width, dtable, bad_row_note()});
}

void CudaBackend::gather(const View& x, const View& indices, const View& y) {
  launch("gather", Grid::flat(y.numel()),
         {x, x.shape[1], indices, y.shape[1], y.shape[2], y.numel(), y, bad_row_note()});
}

void CudaBackend::scatter(const View& dy, const View& indices, const View& dx) {
  fill(0, dx);
  const int64_t lines = dy.shape[0] * dy.shape[2];
  launch("scatter", Grid::flat(lines),
         {dy, indices, dy.shape[1], dy.shape[2], lines, dx.shape[1], dx, bad_row_note()});
}

void CudaBackend::count_up(const View& y) {
  launch("count_up", Grid::flat(y.numel()), {y.numel(), y});
}

void CudaBackend::dropout(const View& x, double p, uint64_t seed, const View& draw, const View& y) {
  launch("dropout", Grid::flat(x.numel()), {x, x.numel(), p, static_cast<int64_t>(seed), draw, y});
}

void CudaBackend::rotate(const View& x, const Rotation& rotation, const View& y) {
  launch("rotate", Grid::flat(x.numel() / 2),
         {x, x.numel() / 2, x.shape[1], x.shape[2], x.shape[3] / 2, rotation.first_position,
          rotation.heads, rotation.direction, y});
}

// From here on, a column of the grid works along a row of x.
void CudaBackend::standardize(const View& x, const RowNorm& norm, const View& y,
                              const View& scale) {
  launch("standardize", Grid::whole(x.shape[1], x.shape[0]),
         {x, x.shape[0], x.shape[1], norm.eps, norm.centres, y, scale});
}

void CudaBackend::standardize_backward(const View& y, const RowNorm& norm, const View& scale,
                                       const View& dy, const View& dx) {
  launch("standardize_backward", Grid::whole(y.shape[1], y.shape[0]),
         {y, scale, dy, y.shape[0], y.shape[1], norm.centres, dx});
}

void CudaBackend::softmax(const View& x, const View& y) {
  launch("softmax", Grid::whole(x.shape[1], x.shape[0]), {x, x.shape[0], x.shape[1], y});
}

void CudaBackend::log_softmax(const View& x, const View& y) {
  launch("log_softmax", Grid::whole(x.shape[1], x.shape[0]), {x, x.shape[0], x.shape[1], y});
}

void CudaBackend::argmax(const View& x, const View& indices) {
  launch("argmax", Grid::flat(x.shape[0]), {x, x.shape[0], x.shape[1], indices});
}

void CudaBackend::cross_entropy(const View& logits, const View& labels, const View& loss,
                                const View& dlogits) {
  const int64_t count = logits.shape[0];
  const int64_t classes = logits.shape[1];
  const Temporary shares(*this, DType::float64, {count});
  launch("cross_entropy", Grid::whole(classes, count),
         {logits, labels, count, classes, shares.view(), dlogits, bad_label_note()});
  finish_sums(shares.view(), 0, count, {loss});
}

}  // namespace wick::kernels::cuda
