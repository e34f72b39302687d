#pragma once

#include <wick/core/kernels/backend.hpp>

namespace wick::kernels {

// While one of these lives, its thread's CPU tensors have shapes but no elements, and kernels only
// count. That measures a network of any size in no time. Tensors made meanwhile must not outlive
// it.
class DryRun final : public Backend {
 public:
  DryRun() { substitute_cpu_backend(this); }
  ~DryRun() override { substitute_cpu_backend(nullptr); }
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;

  double bytes = 0;  // that the living tensors would take
  double peak_bytes = 0;
  double multiply_adds = 0;  // of matrix products and forward convolutions

  bool holds_elements() const override { return false; }
  void* allocate(int64_t size) override;
  void release(void* block, int64_t size) noexcept override;
  void download(const View& from, void* host) override;
  void matmul(const View& a, bool transpose_a, const View&, bool, const View& y) override;
  void convolve(const Convolution& conv, const View& y) override;

  using V = const View&;
  void upload(const void*, V) override {}
  void fill(double, V) override {}
  void copy(const Shape&, const Strided&, const Strided&) override {}
  void map(const formula::Program&, const Views&, const Views&) override {}
  void sum(V, V) override {}
  void gather_rows(V, V, V) override {}
  void scatter_rows(V, V, V) override {}
  void gather(V, V, V) override {}
  void scatter(V, V, V) override {}
  void count_up(V) override {}
  void dropout(V, double, uint64_t, V, V) override {}
  void softmax(V, V) override {}
  void log_softmax(V, V) override {}
  void argmax(V, V) override {}
  void cross_entropy(V, V, V, V) override {}
  void standardize(V, double, V, V) override {}
  void standardize_backward(V, V, V, V) override {}
  void convolve_backward(const Convolution&, V, const ConvolutionGradients&) override {}
  void pool(const Pooling&, V, V) override {}
  void pool_backward(const Pooling&, V, V, V) override {}
  void moments(V, const Moments&) override {}
  void normalize(V, const Norm&, V) override {}
  void normalize_gradient_sums(V, const Norm&, V, const NormGradients&) override {}
  void normalize_gradient(V, const Norm&, const NormGradients&, V) override {}
  void sgd(const std::vector<Update>&, V, const SgdSettings&) override {}
  void adam(const std::vector<Update>&, V, const AdamSettings&) override {}
  void draw_batch(const BatchSource&, V, V) override {}
};

}  // namespace wick::kernels
