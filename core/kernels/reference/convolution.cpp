#include <algorithm>
#include <cmath>

#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>

namespace wick::kernels {
namespace {

// The first input channel of filter o's group.
int64_t first_input(const Convolution& conv, int64_t o) {
  return o / (conv.weight.shape[0] / conv.groups()) * conv.weight.shape[1];
}

}  // namespace

// y[n, p, q, o] = Σ over r, s, i of x[n, h, w, first + i] · weight[o, i, r, s]
void ReferenceBackend::convolve(const Convolution& conv, const View& y) {
  const Shape& filter = conv.weight.shape;
  with_floating_type(y.dtype, [&]<class T>() {
    const Array<T> x(conv.input);
    const Array<T> weight(conv.weight);
    for_each_output(y, [&](int64_t n, int64_t p, int64_t q, int64_t o) {
      const int64_t first = first_input(conv, o);
      double total = 0;
      const auto add_products = [&](int64_t r, int64_t s, int64_t h, int64_t w) {
        for (int64_t i = 0; i < filter[1]; ++i)
          total += double{x(n, h, w, first + i)} * weight(o, i, r, s);
      };
      for_each_in_window(conv.input, filter[2], filter[3], conv.sliding, p, q, add_products);
      Array<T>{y}(n, p, q, o) = static_cast<T>(total);
    });
  });
}

// The same loops. Each product x·weight in y sends dy·weight to dx, and dy·x to dweight.
void ReferenceBackend::convolve_backward(const Convolution& conv, const View& dy,
                                         const ConvolutionGradients& gradients) {
  const Shape& filter = conv.weight.shape;
  std::vector<double> dx_sums(conv.input.numel());
  std::vector<double> dweight_sums(conv.weight.numel());
  const View dx_view = {dx_sums.data(), DType::float64, conv.input.shape};
  const View dweight_view = {dweight_sums.data(), DType::float64, filter};

  with_floating_type(dy.dtype, [&]<class T>() {
    const Array<T> x(conv.input);
    const Array<T> weight(conv.weight);
    if (gradients.adds_to_input)
      std::copy_n(gradients.input.as<T>(), dx_sums.size(), dx_sums.data());
    const Array<double> dx(dx_view);
    const Array<double> dweight(dweight_view);
    for_each_output(dy, [&](int64_t n, int64_t p, int64_t q, int64_t o) {
      const int64_t first = first_input(conv, o);
      const double gradient = Array<T>{dy}(n, p, q, o);
      const auto send_back = [&](int64_t r, int64_t s, int64_t h, int64_t w) {
        for (int64_t i = 0; i < filter[1]; ++i) {
          dx(n, h, w, first + i) += gradient * weight(o, i, r, s);
          dweight(o, i, r, s) += gradient * x(n, h, w, first + i);
        }
      };
      for_each_in_window(conv.input, filter[2], filter[3], conv.sliding, p, q, send_back);
    });
    if (gradients.input) std::ranges::copy(dx_sums, gradients.input.as<T>());
    if (gradients.weight) std::ranges::copy(dweight_sums, gradients.weight.as<T>());
  });
}

namespace {

// Calls visit(h, w, share) for each pixel that output (n, p, q, c) of a pooling is made of: all in
// the window equally, or the first of the largest alone.
template <class T, class Visit>
void for_each_pooled(const Pooling& pooling, const View& input, int64_t n, int64_t p, int64_t q,
                     int64_t c, const Visit& visit) {
  const Array<T> x(input);
  const int64_t size = pooling.size;
  int64_t best_h = -1;
  int64_t best_w = -1;
  for_each_in_window(input, size, size, pooling.sliding, p, q, [&](auto, auto, auto h, auto w) {
    if (pooling.kind == Pooling::Kind::average) {
      visit(h, w, 1 / static_cast<double>(size * size));
    } else if (best_h < 0 || x(n, h, w, c) > x(n, best_h, best_w, c) || std::isnan(x(n, h, w, c))) {
      best_h = h;
      best_w = w;
    }
  });
  if (pooling.kind == Pooling::Kind::max) visit(best_h, best_w, 1.0);
}

}  // namespace

void ReferenceBackend::pool(const Pooling& pooling, const View& x, const View& y) {
  with_floating_type(x.dtype, [&]<class T>() {
    for_each_output(y, [&](int64_t n, int64_t p, int64_t q, int64_t c) {
      double total = 0;
      for_each_pooled<T>(pooling, x, n, p, q, c, [&](int64_t h, int64_t w, double share) {
        total += share * Array<T>{x}(n, h, w, c);
      });
      Array<T>{y}(n, p, q, c) = static_cast<T>(total);
    });
  });
}

void ReferenceBackend::pool_backward(const Pooling& pooling, const View& x, const View& dy,
                                     const View& dx) {
  fill(0, dx);
  with_floating_type(x.dtype, [&]<class T>() {
    for_each_output(dy, [&](int64_t n, int64_t p, int64_t q, int64_t c) {
      for_each_pooled<T>(pooling, x, n, p, q, c, [&](int64_t h, int64_t w, double share) {
        Array<T>{dx}(n, h, w, c) += static_cast<T>(share * Array<T>{dy}(n, p, q, c));
      });
    });
  });
}

}  // namespace wick::kernels
