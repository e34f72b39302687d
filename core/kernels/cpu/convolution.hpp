#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <wick/core/kernels/arguments.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>
#include <wick/core/kernels/memo.hpp>

// The three ways to convolve. Each cuts the work into jobs, and convolution.cpp shares those among
// the threads and attaches the stages of batch norm.

namespace wick::kernels {

// What happens to a convolution's output while it is still in cache.
struct Epilogue {
  std::function<void(Range)> finish;  // is given the elements of whole pixels, once each
  const float* also_reads = nullptr;  // an array of the output's shape, worth fetching early
};

// An array that is either in memory or computed when it is needed.
struct Source {
  // Returns those elements, of whole pixels. It may write them into `buffer` first.
  std::function<const float*(Range, float* buffer)> read;
  std::vector<const float*> reads;  // arrays of the same shape, worth fetching early

  static Source of(const View& x) {
    const float* data = x.as<float>();
    return {[data](Range elements, float*) { return data + elements.begin; }, {data}};
  }
};

class ConvolutionMethod {
 public:
  enum class Pass { forward, backward };

  virtual ~ConvolutionMethod() = default;

  virtual int64_t jobs() const = 0;
  // With few pixels, reading the filters is most of the work. The method then takes all jobs at
  // once, and gives each thread some of the filters.
  virtual bool shares_filters() const { return false; }
  virtual void forward(Range jobs, float* y, const Epilogue& epilogue) const = 0;
  // Writes or adds to these jobs' part of dx, and adds their share to dweight. Either may be null.
  virtual void backward(Range jobs, const Source& dy, float* dx, bool adds_to_dx,
                        float* dweight) const = 0;
  // False if the jobs so far have surely read no NaN, and nothing beyond winograd_limit.
  virtual bool may_have_met_outlier() const { return false; }
};

// The filters in a method's own layout, as make() gives them or has given them before.
template <class T, class Make>
std::shared_ptr<const T> prepared_filters(const Convolution& conv, ConvolutionMethod::Pass pass,
                                          const Make& make) {
  if (conv.memo == nullptr || pass == ConvolutionMethod::Pass::backward)
    return std::make_shared<T>(make());
  return conv.memo->recall<T>(conv.weight.shape, make);
}

// Winograd's method mixes a tile's pixels, and so one pixel's rounding error, or its NaN, reaches
// outputs whose windows do not hold it. Up to this size, that error is small beside 1.
constexpr float winograd_limit = 4096;

// For 3×3 filters with stride 1 and padding 1, whose channels fill a packet or more.
bool suits_winograd(const Convolution& conv);
std::unique_ptr<ConvolutionMethod> by_winograd(const Convolution& conv,
                                               ConvolutionMethod::Pass pass);

// For a filter to each channel.
bool is_depthwise(const Convolution& conv);
std::unique_ptr<ConvolutionMethod> by_channels(const Convolution& conv, const Shape& output,
                                               ConvolutionMethod::Pass pass);

// For any convolution.
std::unique_ptr<ConvolutionMethod> by_patches(const Convolution& conv, const Shape& output,
                                              ConvolutionMethod::Pass pass);

}  // namespace wick::kernels
