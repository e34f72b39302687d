#include <wick/core/ops/support.hpp>

namespace wick {
namespace {

using Kind = kernels::Pooling::Kind;

// max:      y = the largest in each window        dy goes to the first such element
// average:  y = Σ window / size²                  dy / size² goes to each; padding counts as zeros
Tensor pool2d(const char* name, Kind kind, const Tensor& x, int64_t size, int64_t stride,
              int64_t padding) {
  require_operands(name, {x});
  require(padding <= size / 2, "{}: padding {} is more than half of the window's size, {}", name,
          padding, size);
  const kernels::Pooling pooling = {kind, size, {stride == 0 ? size : stride, padding}};
  const Tensor y = empty_like(x, slid_shape(name, x, size, size, pooling.sliding, x.size(-1)));
  launch<&Backend::pool>(x.device(), pooling, view(x), view(y));

  return record(name, y, {x}, [pooling, x = save(x)](const Tensor& dy) {
    const Tensor dx = empty_like(*x);
    launch<&Backend::pool_backward>(dy.device(), pooling, view(*x), view(dy), view(dx));
    return Gradients{dx};
  });
}

}  // namespace

Tensor max_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding) {
  if (is_traced()) return traced("max_pool2d", max_pool2d, x, size, stride, padding);
  return pool2d("max_pool2d", Kind::max, x, size, stride, padding);
}

Tensor avg_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding) {
  if (is_traced()) return traced("avg_pool2d", avg_pool2d, x, size, stride, padding);
  return pool2d("avg_pool2d", Kind::average, x, size, stride, padding);
}

}  // namespace wick
