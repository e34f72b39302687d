#pragma once

#include <algorithm>
#include <functional>

#include <wick/core/kernels/launch.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/require.hpp>

namespace wick::kernels {

// While one of these lives, its thread's CPU tensors have shapes but no elements, and kernels only
// count. That measures a network of any size in no time. Its tensors must not outlive it.
class DryRun final : ReferenceBackend, KernelWatcher {
 public:
  DryRun() { substitute_cpu_backend(this); }
  ~DryRun() override { substitute_cpu_backend(nullptr); }

  double bytes = 0;  // that the living tensors would take
  double peak_bytes = 0;
  double multiply_adds = 0;

 private:
  void see(const KernelCall& call, const std::function<void()>& run) override {
    if (!call.device.is_cpu()) return run();
    multiply_adds += call.multiply_adds();
  }

  // Every block has this object's address, which tells it from a real one.
  void* allocate(int64_t size) override {
    bytes += static_cast<double>(size);
    peak_bytes = std::max(peak_bytes, bytes);
    return this;
  }
  void release(void* block, int64_t size) noexcept override {
    if (block != this) return ReferenceBackend::release(block, size);
    bytes -= static_cast<double>(size);
  }
  // As the fast CPU kernels and a GPU's.
  bool has_attention(DType dtype) const override {
    return dtype == DType::float32 && get_kernels() == Kernels::fast;
  }
  bool holds_elements() const override { return false; }
  void upload(const void* /*host*/, const View& /*to*/) override {}
  void download(const View& /*from*/, void* /*host*/) override {
    fail("a model may not read a tensor's elements, which a dry run does not have");
  }
};

}  // namespace wick::kernels
