#include <cmath>

#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/kernels/reference/window.hpp>

namespace wick::kernels {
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
