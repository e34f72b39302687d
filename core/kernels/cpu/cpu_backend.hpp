#pragma once

#include <wick/core/kernels/reference/reference_backend.hpp>

namespace wick::kernels {

// Whether TF32 is allowed, and a product of this size gains from integer_pairs.hpp. Ask about the
// whole product, so that the answer does not depend on how threads share it.
bool is_worth_rounding(int64_t rows, int64_t depth, int64_t columns);

// The kernels where float32 training spends its time, vectorised and threaded. Everything else,
// and all arithmetic in float64, is the reference's. docs/performance.md explains the design.
class CpuBackend : public ReferenceBackend {
 public:
  // arrays.cpp
  void fill(double value, const View& y) override;
  void copy(const Shape& shape, const Strided& from, const Strided& to) override;
  void map(const formula::Program& program, const Views& inputs, const Views& outputs) override;
  void sum(const View& x, const View& y) override;
  void dropout(const View& x, double p, uint64_t seed, const View& draw, const View& y) override;

  // rows.cpp
  void softmax(const View& x, const View& y) override;
  void log_softmax(const View& x, const View& y) override;
  void cross_entropy(const View& logits, const View& labels, const View& loss,
                     const View& dlogits) override;
  void layer_norm(const View& x, const RowNorm& norm, const View& weight, const View& bias,
                  const View& y) override;
  void layer_norm_backward(const View& x, const RowNorm& norm, const View& weight, const View& dy,
                           const View& dx, const View& dweight, const View& dbias) override;

  // attention.cpp
  void rotate(const View& x, const Rotation& rotation, const View& y) override;
  bool has_attention(DType dtype) const override { return dtype == DType::float32; }
  void attend(const Attention& sizes, const AttentionInputs& x, const Strided& y) override;
  void attend_backward(const Attention& sizes, const AttentionInputs& x, const Strided& dy,
                       const AttentionInputs& dx) override;

  // pooling.cpp
  void pool(const Pooling& pooling, const View& x, const View& y) override;
  void pool_backward(const Pooling& pooling, const View& x, const View& dy,
                     const View& dx) override;

  // matmul.cpp
  void matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
              const View& y) override;
  void linear(const View& x, const View& weight, const View& bias, const View& y,
              Memo* of_weight) override;

  // convolution.cpp
  void convolve(const Convolution& conv, const View& y) override;
  void convolve_backward(const Convolution& conv, const View& dy,
                         const ConvolutionGradients& gradients) override;
  void convolve_and_moments(const Convolution& conv, const View& y,
                            const Moments& moments) override;
  void convolve_and_normalize(const Convolution& conv, const Norm& norm, const View& y) override;
  void normalize_and_convolve_backward(const Convolution& conv, const View& convolved,
                                       const Norm& norm, const NormGradients& sums,
                                       const ConvolutionGradients& gradients) override;

  // norm.cpp
  void moments(const View& x, const Moments& moments) override;
  void normalize(const View& x, const Norm& norm, const View& y) override;
  void normalize_gradient_sums(const View& x, const Norm& norm, const View& dy,
                               const NormGradients& gradients) override;
  void normalize_gradient(const View& x, const Norm& norm, const NormGradients& gradients,
                          const View& dx) override;

  // training.cpp
  void sgd(const std::vector<Update>& updates, const View& rate,
           const SgdSettings& settings) override;
  void adam(const std::vector<Update>& updates, const View& rate,
            const AdamSettings& settings) override;
  void draw_batch(const BatchSource& source, const View& images, const View& labels) override;
};

// limits.cpp: what the threads can reach at best, for a profile to be read against.
double measure_peak_flops();
double measure_memory_bytes_per_second();

}  // namespace wick::kernels
