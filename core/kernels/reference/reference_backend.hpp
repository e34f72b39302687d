#pragma once

#include <wick/core/kernels/backend.hpp>

namespace wick::kernels {

// Every kernel as the plainest loops that compute it, on one thread. Sums are kept in double.
class ReferenceBackend : public Backend {
 public:
  // arrays.cpp
  void* allocate(int64_t bytes) override;
  void release(void* block, int64_t bytes) noexcept override;
  void upload(const void* host, const View& to) override;
  void download(const View& from, void* host) override;
  void fill(double value, const View& y) override;
  void copy(const Shape& shape, const Strided& from, const Strided& to) override;

  // arithmetic.cpp
  void map(const formula::Program& program, const Views& inputs, const Views& outputs) override;
  void sum(const View& x, const View& y) override;
  void matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
              const View& y) override;
  void log_softmax(const View& x, const View& y) override;
  void cross_entropy(const View& logits, const View& labels, const View& loss,
                     const View& dlogits) override;

  // rows.cpp
  void softmax(const View& x, const View& y) override;
  void rotate(const View& x, const Rotation& rotation, const View& y) override;
  void standardize(const View& x, const RowNorm& norm, const View& y, const View& scale) override;
  void standardize_backward(const View& y, const RowNorm& norm, const View& scale, const View& dy,
                            const View& dx) override;

  // indices.cpp
  void gather(const View& x, const View& indices, const View& y) override;
  void scatter(const View& dy, const View& indices, const View& dx) override;
  void count_up(const View& y) override;
  void gather_rows(const View& table, const View& rows, const View& y) override;
  void scatter_rows(const View& dy, const View& rows, const View& dtable) override;
  void argmax(const View& x, const View& indices) override;

  // convolution.cpp
  void convolve(const Convolution& conv, const View& y) override;
  void convolve_backward(const Convolution& conv, const View& dy,
                         const ConvolutionGradients& gradients) override;
  void pool(const Pooling& pooling, const View& x, const View& y) override;
  void pool_backward(const Pooling& pooling, const View& x, const View& dy,
                     const View& dx) override;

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
  void dropout(const View& x, double p, uint64_t seed, const View& draw, const View& y) override;
};

// integers.cpp: `map` in int64, which wraps around.
void map_integers(const formula::Program& program, const Views& inputs, const View& y);

// Writes each channel's mean and biased variance over `count` values, and updates the running ones.
void store_moments(const std::vector<double>& means, const std::vector<double>& variances,
                   int64_t count, const Moments& moments);

}  // namespace wick::kernels
