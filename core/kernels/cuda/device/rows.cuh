#pragma once

#include <wick/core/kernels/cuda/device/common.cuh>

// Kernels that pick rows of a matrix, or work along them.

namespace wick::kernels::cuda {

// A kernel cannot throw, so it notes a bad index for the host to find. The first thread to claim
// the note writes it.        note: whether it is taken, the index, n, the limit
__device__ inline bool in_range(const int64_t* indices, int64_t n, int64_t limit, int64_t* note) {
  const int64_t index = indices[n];
  if (index >= 0 && index < limit) return true;
  if (atomicCAS(reinterpret_cast<unsigned long long*>(note), 0ULL, 1ULL) == 0) {
    note[1] = index;
    note[2] = n;
    note[3] = limit;
  }
  return false;
}

template <class T>
__device__ void gather_rows(const T* table, int64_t height, int64_t width, const int64_t* rows,
                            int64_t count, T* y, int64_t* note) {
  const int64_t d = first_column();
  if (d >= width) return;
  for (int64_t n = first_row(); n < count; n += row_step()) {
    y[n * width + d] = in_range(rows, n, height, note) ? table[rows[n] * width + d] : 0;
  }
}

// A thread owns a run of one column of the table, and picks out what belongs there. Atomic
// additions would read less, but would add in a different order each time.
template <class T>
__device__ void scatter_rows(const T* dy, const int64_t* rows, int64_t count, int64_t height,
                             int64_t width, T* dtable, int64_t* note) {
  const int64_t d = first_column();
  if (d >= width) return;
  const int64_t begin = height * first_row() / row_step();
  const int64_t end = height * (first_row() + 1) / row_step();
  for (int64_t row = begin; row < end; ++row) dtable[row * width + d] = 0;
  for (int64_t n = 0; n < count; ++n) {
    const int64_t row = rows[n];
    if (in_range(rows, n, height, note) && row >= begin && row < end) {
      dtable[row * width + d] += dy[n * width + d];
    }
  }
}

// x: (A, size, inner)        indices and y: (A, picks, inner)
template <class T>
__device__ void gather(const T* x, int64_t size, const int64_t* indices, int64_t picks,
                       int64_t inner, int64_t count, T* y, int64_t* note) {
  for (int64_t i = first_column(); i < count; i += column_step()) {
    const int64_t top = i / (picks * inner) * size * inner + i % inner;
    y[i] = in_range(indices, i, size, note) ? x[top + indices[i] * inner] : 0;
  }
}

// A thread owns one line along the middle axis of dx, which starts as zeros.
template <class T>
__device__ void scatter(const T* dy, const int64_t* indices, int64_t picks, int64_t inner,
                        int64_t lines, int64_t size, T* dx, int64_t* note) {
  for (int64_t line = first_column(); line < lines; line += column_step()) {
    const int64_t a = line / inner;
    const int64_t b = line % inner;
    for (int64_t m = 0; m < picks; ++m) {
      const int64_t i = (a * picks + m) * inner + b;
      if (in_range(indices, i, size, note)) dx[(a * size + indices[i]) * inner + b] += dy[i];
    }
  }
}

// A thread turns one pair of channels. See Rotation.
template <class T>
__device__ void rotate(const T* x, int64_t pairs, int64_t tokens, int64_t heads, int64_t half,
                       int64_t first_position, int64_t turned_heads, double direction, T* y) {
  for (int64_t pair = first_column(); pair < pairs; pair += column_step()) {
    const int64_t row = pair / half;
    const int64_t i = pair % half;
    const int64_t position = row % heads < turned_heads ? first_position + row / heads % tokens : 0;
    const double angle = direction * position * pow(1e4, -static_cast<double>(i) / half);
    const int64_t at = 2 * half * row + i;
    const double a = x[at];
    const double b = x[at + half];
    y[at] = a * cos(angle) - b * sin(angle);
    y[at + half] = b * cos(angle) + a * sin(angle);
  }
}

// The mean of term(k) over a row, which the threads in a column of the block share.
__device__ double row_mean(int64_t length, const auto& term) {
  double sum = 0;
  for (int64_t k = threadIdx.y; k < length; k += blockDim.y) sum += term(k);
  return block_sum(sum) / length;
}

template <class T>
__device__ void standardize(const T* x, int64_t count, int64_t width, double eps, bool centres,
                            T* y, T* scales) {
  const int64_t n = first_column();
  const int64_t length = n < count ? width : 0;
  const T* row = x + n * length;
  const double mean = centres ? row_mean(length, [&](int64_t k) { return row[k]; }) : 0;
  const double variance =
      row_mean(length, [&](int64_t k) { return (row[k] - mean) * (row[k] - mean); });
  const double scale = 1 / sqrt(variance + eps);
  if (n < count && threadIdx.y == 0) scales[n] = scale;
  for (int64_t k = threadIdx.y; k < length; k += blockDim.y) {
    y[n * length + k] = (row[k] - mean) * scale;
  }
}

template <class T>
__device__ void standardize_backward(const T* y, const T* scales, const T* dy, int64_t count,
                                     int64_t width, bool centres, T* dx) {
  const int64_t n = first_column();
  const int64_t length = n < count ? width : 0;
  const int64_t start = n * length;
  const double shift = centres ? row_mean(length, [&](int64_t k) { return dy[start + k]; }) : 0;
  const double slope = row_mean(length, [&](int64_t k) { return dy[start + k] * y[start + k]; });
  for (int64_t i = start + threadIdx.y; i < start + length; i += blockDim.y) {
    dx[i] = scales[n] * (dy[i] - shift - y[i] * slope);
  }
}

// log_softmax(x)[k] = (x[k] − max x) − log Σ exp(x − max x), for one row x.
// The threads in a column of the block share the row. Those without one pass a length of 0.
struct LogSoftmax {
  double largest, log_sum;

  template <class T>
  __device__ LogSoftmax(const T* x, int64_t length) {
    largest = length > 0 ? x[0] : 0;
    for (int64_t k = threadIdx.y; k < length; k += blockDim.y) largest = larger(largest, x[k]);
    largest = block_reduce(largest, [](double a, double b) { return larger(a, b); });
    double sum = 0;
    for (int64_t k = threadIdx.y; k < length; k += blockDim.y) sum += exp(x[k] - largest);
    log_sum = log(block_sum(sum));
  }

  __device__ double operator()(double x) const { return (x - largest) - log_sum; }
  __device__ static double larger(double a, double b) { return a > b ? a : b; }
};

template <class T>
__device__ void log_softmax(const T* x, int64_t count, int64_t classes, T* y) {
  const int64_t n = first_column();
  const int64_t length = n < count ? classes : 0;
  const int64_t start = n * length;
  const LogSoftmax log_probability(x + start, length);
  for (int64_t k = threadIdx.y; k < length; k += blockDim.y) {
    y[start + k] = log_probability(x[start + k]);
  }
}

template <class T>
__device__ void softmax(const T* x, int64_t count, int64_t classes, T* y) {
  const int64_t n = first_column();
  const int64_t length = n < count ? classes : 0;
  const int64_t start = n * length;
  const LogSoftmax log_probability(x + start, length);
  for (int64_t k = threadIdx.y; k < length; k += blockDim.y) {
    y[start + k] = exp(log_probability(x[start + k]));
  }
}

// shares[n] = −log_softmax(logits)[n, label] / N        dlogits = (softmax − one-hot label) / N
template <class T>
__device__ void cross_entropy(const T* logits, const int64_t* labels, int64_t count,
                              int64_t classes, double* shares, T* dlogits, int64_t* note) {
  const int64_t n = first_column();
  const int64_t length = n < count ? classes : 0;
  const int64_t start = n * length;
  const LogSoftmax log_probability(logits + start, length);
  if (n >= count) return;

  const int64_t label = labels[n];
  if (threadIdx.y == 0) {
    const bool valid = in_range(labels, n, classes, note);
    shares[n] = valid ? -log_probability(logits[start + label]) / count : 0;
  }
  for (int64_t k = threadIdx.y; k < classes; k += blockDim.y) {
    dlogits[start + k] = (exp(log_probability(logits[start + k])) - (k == label)) / count;
  }
}

// The first of the largest, where NaN counts as largest.
template <class T>
__device__ void argmax(const T* x, int64_t count, int64_t classes, int64_t* indices) {
  for (int64_t n = first_column(); n < count; n += column_step()) {
    const T* row = x + n * classes;
    int64_t best = 0;
    for (int64_t k = 1; k < classes && !is_nan(row[best]); ++k) {
      if (row[k] > row[best] || is_nan(row[k])) best = k;
    }
    indices[n] = best;
  }
}

}  // namespace wick::kernels::cuda
