#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <wick/core/device.hpp>
#include <wick/core/kernels/arguments.hpp>

namespace wick::kernels {

// Everything that wick asks of a device. kernels/reference defines each result with naive loops,
// and the other backends are tested against it. Operations call these through launch.hpp.
//
// Results come last, and are overwritten. The caller has checked the shapes, and the floating views
// of one call share a dtype. Whatever changes from one training step to the next arrives in a view,
// never as a number, so that a GPU can record a step once and replay it.
class Backend {
 public:
  virtual ~Backend() = default;

  // False only for a DryRun, whose tensors are shapes alone.
  virtual bool holds_elements() const { return true; }

  // Memory, from a pool. Even a block of no bytes has an address.
  virtual void* allocate(int64_t bytes) = 0;
  virtual void release(void* block, int64_t bytes) noexcept = 0;
  virtual void upload(const void* host, const View& to) = 0;
  virtual void download(const View& from, void* host) = 0;

  // Any dtypes; `copy` converts between them.
  virtual void fill(double value, const View& y) = 0;
  virtual void copy(const Shape& shape, const Strided& from, const Strided& to) = 0;

  // Runs `program` on each element. The outputs share a shape, to which the inputs broadcast. A
  // program's only output may be one of its inputs' memory. Plain arithmetic also takes int64.
  virtual void map(const formula::Program& program, const Views& inputs, const Views& outputs) = 0;
  // (A, N, B) → (A, B)
  virtual void sum(const View& x, const View& y) = 0;
  // y = a b, of matrices that are each transposed first if their flag says so. All three may be
  // stacks of as many matrices, (B, rows, columns).
  virtual void matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
                      const View& y) = 0;

  // y[n] = table[rows[n]]        table: (R, D)   rows: (N) of int64   y: (N, D)
  virtual void gather_rows(const View& table, const View& rows, const View& y) = 0;
  // dtable[r] = Σ dy[n] over those n where rows[n] = r
  virtual void scatter_rows(const View& dy, const View& rows, const View& dtable) = 0;
  // The same for single elements: y[a, m, b] = x[a, indices[a, m, b], b]
  virtual void gather(const View& x, const View& indices, const View& y) = 0;
  virtual void scatter(const View& dy, const View& indices, const View& dx) = 0;
  // y[i] = i, in int64
  virtual void count_up(const View& y) = 0;
  // y = x / (1 − p), or 0 with probability p, as `seed` and the one int64 in `draw` decide
  virtual void dropout(const View& x, double p, uint64_t seed, const View& draw, const View& y) = 0;

  // Along the rows of x: (N, K). `argmax` gives the first of the largest, in (N) of int64.
  virtual void softmax(const View& x, const View& y) = 0;
  virtual void log_softmax(const View& x, const View& y) = 0;
  virtual void argmax(const View& x, const View& indices) = 0;
  // loss = −mean over n of log_softmax(logits)[n, labels[n]], and its gradient
  virtual void cross_entropy(const View& logits, const View& labels, const View& loss,
                             const View& dlogits) = 0;
  // y = x̂ = (x − mean)·scale, where scale is (N)
  virtual void standardize(const View& x, const RowNorm& norm, const View& y,
                           const View& scale) = 0;
  virtual void standardize_backward(const View& y, const RowNorm& norm, const View& scale,
                                    const View& dy, const View& dx) = 0;
  // x and y: (N, T, heads, D)
  virtual void rotate(const View& x, const Rotation& rotation, const View& y) = 0;

  // y: (N, P, Q, O)
  virtual void convolve(const Convolution& conv, const View& y) = 0;
  virtual void convolve_backward(const Convolution& conv, const View& dy,
                                 const ConvolutionGradients& gradients) = 0;
  virtual void pool(const Pooling& pooling, const View& x, const View& y) = 0;
  virtual void pool_backward(const Pooling& pooling, const View& x, const View& dy,
                             const View& dx) = 0;

  // Batch norm, shortcut and activation over x: (…, C), in two passes each way. `gradients.z` may
  // be dy's memory.
  virtual void moments(const View& x, const Moments& moments) = 0;
  virtual void normalize(const View& x, const Norm& norm, const View& y) = 0;
  virtual void normalize_gradient_sums(const View& x, const Norm& norm, const View& dy,
                                       const NormGradients& gradients) = 0;
  virtual void normalize_gradient(const View& x, const Norm& norm, const NormGradients& gradients,
                                  const View& dx) = 0;

  // Chains of the kernels above, called in turn. A backend overrides them to do each while the
  // result of the one before is still in cache.
  virtual void convolve_and_moments(const Convolution& conv, const View& y, const Moments& moments);
  virtual void convolve_and_normalize(const Convolution& conv, const Norm& norm, const View& y);
  virtual void normalize_and_convolve_backward(const Convolution& conv, const View& convolved,
                                               const Norm& norm, const NormGradients& sums,
                                               const ConvolutionGradients& gradients);
  // y = x weightᵀ + bias, whose bias is optional, and y = standardize(x)·weight + bias
  virtual void linear(const View& x, const View& weight, const View& bias, const View& y,
                      Memo* of_weight);
  virtual void layer_norm(const View& x, const RowNorm& norm, const View& weight, const View& bias,
                          const View& y);
  virtual void layer_norm_backward(const View& x, const RowNorm& norm, const View& weight,
                                   const View& dy, const View& dx, const View& dweight,
                                   const View& dbias);

  // Attention that never stores its L × S weights, where a backend has it. Without it,
  // core/ops/attention.cpp composes the operation, which defines the result.
  virtual bool has_attention(DType /*dtype*/) const { return false; }
  virtual void attend(const Attention& sizes, const AttentionInputs& x, const Strided& y);
  virtual void attend_backward(const Attention& sizes, const AttentionInputs& x, const Strided& dy,
                               const AttentionInputs& dx);

  // `rate` is one float64.
  virtual void sgd(const std::vector<Update>& updates, const View& rate,
                   const SgdSettings& settings) = 0;
  virtual void adam(const std::vector<Update>& updates, const View& rate,
                    const AdamSettings& settings) = 0;

  // The next N images, augmented and normalised.        images: (N, H, W, C)   labels: (N)
  virtual void draw_batch(const BatchSource& source, const View& images, const View& labels) = 0;

  // Waits for the kernels called so far.
  virtual void synchronize() {}

  // A function that does what `step` does each time it is called. A GPU records the kernels and
  // replays them, so `step` must call the same ones every time and read nothing back.
  virtual std::function<void()> replayable(std::function<void()> step) { return step; }
};

// An array that a kernel borrows from its backend's pool.
class Temporary {
 public:
  Temporary(Backend& backend, DType dtype, const Shape& shape)
      : backend_(backend),
        bytes_(numel(shape) * element_size(dtype)),
        view_{backend.allocate(bytes_), dtype, shape} {}
  ~Temporary() { backend_.release(view_.data, bytes_); }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  const View& view() const { return view_; }

 private:
  Backend& backend_;
  int64_t bytes_;
  View view_;
};

// For the CPU, the backend that set_kernels chose.
Backend& backend_for(Device device);

// Makes `backend` this thread's for the CPU, until this is called with null.
void substitute_cpu_backend(Backend* backend);

}  // namespace wick::kernels
