#pragma once

#include <vector>

#include <wick/core/kernels/arguments.hpp>
#include <wick/core/kernels/cpu/interpreter.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

// Batch norm in stages that one thread can apply to a few pixels at a time, so that a convolution
// can run them on rows that are still in cache. reference/norm.cpp has the equations.
//
// The stages work in spans: as many whole pixels as fit an interpreter's block. With per-channel
// values repeated to the length of a span, all arithmetic is between plain arrays.

namespace wick::kernels {

// Each channel's sum over spans. Floats take a few dozen terms and then hand over to doubles,
// because one long float32 sum drifts.
class ChannelSums {
 public:
  explicit ChannelSums(int64_t channels);

  // Where the caller adds one span of terms.
  float* for_next_span();

  // The sums so far. The next ones start from zero.
  Eigen::ArrayXd take();

 private:
  static constexpr int spans_in_float = 64;

  void hand_over();

  Eigen::ArrayXf recent_;
  Eigen::ArrayXd totals_;
  int spans_ = 0;
};

// Each channel's mean and variance over the pixels that it is shown.
class MomentsStage {
 public:
  explicit MomentsStage(int64_t channels);

  void add(const float* x, Range elements);

  // Merges what the threads have gathered.
  static void store(std::vector<MomentsStage>& parts, const Moments& moments);

 private:
  struct Summary {
    double count = 0;
    Eigen::ArrayXd mean;
    Eigen::ArrayXd squares;  // Σ (x − mean)²

    void merge(const Summary& other);
  };

  void close_group();

  int64_t channels_;
  Summary closed_;
  // The open group is summed as differences from a guess at the mean, so that little cancels.
  int64_t group_elements_ = 0;
  Eigen::ArrayXf guess_;
  ChannelSums differences_;
  ChannelSums squares_;
};

// y = f(z), or the gradient of that, where z = x̂·weight + bias + shortcut.
class ActivationStage {
 public:
  ActivationStage(const Norm& norm, const formula::Program& program);

  // `y` may be `x`.
  void normalize(const float* x, Range elements, float* y);

  // Writes dz, and returns each channel's dweight, dbias and then dparameters.
  std::vector<Eigen::ArrayXd> differentiate(const float* x, const float* dy, Range elements,
                                            float* dz);

 private:
  void load_z(const float* x, Range span);

  const Norm& norm_;
  Eigen::ArrayXf mean_, scale_, bias_;
  Interpreter f_;
};

// dx = scale·dz − offset − slope·(x − mean)
class InputGradientStage {
 public:
  InputGradientStage(const View& x, const Norm& norm, const NormGradients& gradients);

  // Writes those elements of dx, starting at `to`.
  void compute(Range elements, float* to) const;

 private:
  const float* x_;
  const float* dz_;
  Eigen::ArrayXf mean_, scale_, offset_, slope_;
};

}  // namespace wick::kernels
