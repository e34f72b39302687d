#include <algorithm>

#include <wick/core/kernels/dry_run.hpp>
#include <wick/core/kernels/host_memory.hpp>
#include <wick/core/require.hpp>

namespace wick::kernels {

// Every block has this object's address, which tells it from a real one.
void* DryRun::allocate(int64_t size) {
  bytes += static_cast<double>(size);
  peak_bytes = std::max(peak_bytes, bytes);
  return this;
}

void DryRun::release(void* block, int64_t size) noexcept {
  if (block != this) return release_on_host(block, size);
  bytes -= static_cast<double>(size);
}

void DryRun::download(const View& /*from*/, void* /*host*/) {
  fail("a model may not read a tensor's elements, which a dry run does not have");
}

void DryRun::matmul(const View& a, bool transpose_a, const View&, bool, const View& y) {
  const int64_t terms = a.shape[a.shape.size() - (transpose_a ? 2 : 1)];
  multiply_adds += static_cast<double>(y.numel()) * static_cast<double>(terms);
}

void DryRun::convolve(const Convolution& conv, const View& y) {
  const int64_t terms = conv.weight.numel() / conv.weight.shape[0];
  multiply_adds += static_cast<double>(y.numel()) * static_cast<double>(terms);
}

}  // namespace wick::kernels
