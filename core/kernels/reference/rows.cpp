#include <cmath>

#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>

// Kernels that normalise or turn each row of a matrix.

namespace wick::kernels {
namespace {

template <class Term>
double mean_along_row(const View& x, const Term& term) {
  double total = 0;
  for (int64_t k = 0; k < x.shape[1]; ++k) total += term(k);
  return total / static_cast<double>(x.shape[1]);
}

}  // namespace

void ReferenceBackend::softmax(const View& x, const View& y) {
  ReferenceBackend::log_softmax(x, y);
  with_floating_type(y.dtype, [&]<class T>() {
    for (T& value : std::span(y.as<T>(), y.numel())) value = std::exp(value);
  });
}

void ReferenceBackend::standardize(const View& x, const RowNorm& norm, const View& y,
                                   const View& scale) {
  with_floating_type(x.dtype, [&]<class T>() {
    for (int64_t n = 0; n < x.shape[0]; ++n) {
      const T* row = &Array<T>{x}(n, 0);
      const double mean = norm.centres ? mean_along_row(x, [&](int64_t k) { return row[k]; }) : 0;
      const double variance =
          mean_along_row(x, [&](int64_t k) { return (row[k] - mean) * (row[k] - mean); });
      const double factor = 1 / std::sqrt(variance + norm.eps);
      scale.as<T>()[n] = static_cast<T>(factor);
      for (int64_t k = 0; k < x.shape[1]; ++k) {
        Array<T>{y}(n, k) = static_cast<T>((row[k] - mean) * factor);
      }
    }
  });
}

// dx = scale·(dy − mean(dy) − y·mean(dy·y))
void ReferenceBackend::standardize_backward(const View& y, const RowNorm& norm, const View& scale,
                                            const View& dy, const View& dx) {
  with_floating_type(y.dtype, [&]<class T>() {
    for (int64_t n = 0; n < y.shape[0]; ++n) {
      const T* row = &Array<T>{y}(n, 0);
      const T* drow = &Array<T>{dy}(n, 0);
      const double shift = norm.centres ? mean_along_row(y, [&](int64_t k) { return drow[k]; }) : 0;
      const double slope = mean_along_row(y, [&](int64_t k) { return drow[k] * row[k]; });
      for (int64_t k = 0; k < y.shape[1]; ++k) {
        Array<T>{dx}(n, k) = static_cast<T>(scale.as<T>()[n] * (drow[k] - shift - row[k] * slope));
      }
    }
  });
}

void ReferenceBackend::rotate(const View& x, const Rotation& rotation, const View& y) {
  const int64_t heads = x.shape[2];
  const int64_t half = x.shape[3] / 2;
  with_floating_type(x.dtype, [&]<class T>() {
    for (int64_t pair = 0; pair < x.numel() / 2; ++pair) {
      const int64_t row = pair / half;
      const int64_t i = pair % half;
      const bool turns = row % heads < rotation.heads;
      const double angle = turns ? rotation.angle(row / heads % x.shape[1], i, half) : 0;
      const int64_t at = 2 * half * row + i;
      const double a = x.as<T>()[at];
      const double b = x.as<T>()[at + half];
      y.as<T>()[at] = static_cast<T>(a * std::cos(angle) - b * std::sin(angle));
      y.as<T>()[at + half] = static_cast<T>(b * std::cos(angle) + a * std::sin(angle));
    }
  });
}

}  // namespace wick::kernels
