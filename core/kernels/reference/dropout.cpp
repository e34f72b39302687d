#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/kernels/sampling.hpp>

namespace wick::kernels {

// As in PyTorch, a dropped NaN stays NaN.
void ReferenceBackend::dropout(const View& x, double p, uint64_t seed, const View& draw,
                               const View& y) {
  const DropoutMask mask(p, seed, *draw.as<int64_t>());
  const int64_t count = x.numel();
  with_floating_type(x.dtype, [&]<class T>() {
    for (int64_t i = 0; i < count; ++i) {
      y.as<T>()[i] = x.as<T>()[i] * static_cast<T>(mask.keeps(i) ? mask.scale : 0);
    }
  });
}

}  // namespace wick::kernels
