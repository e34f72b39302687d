#include <array>

#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>

// Depthwise convolution, where channel c has one filter to itself:
//
//   y[n, p, q, c] = Σ x[n, h, w, c] · W[r, s, c]        over the taps (r, s)
//
// With the channels last in W too, a packet of channels takes a multiply-add for each tap. That is
// so little that memory sets the pace, and the norm's stages run on each row while it is in cache.

namespace wick::kernels {
namespace {

constexpr int taps_at_once = 9;           // so a 3×3 filter's sum never leaves its register
constexpr int64_t pixels_per_sum = 1024;  // one long float32 sum of dW would drift

class DepthwiseMethod : public ConvolutionMethod {
 public:
  DepthwiseMethod(const Convolution& conv, const Shape& output, Pass pass)
      : conv_(conv),
        output_(output),
        channels_(output[3]),
        row_(output[2] * channels_),
        share_(conv.input.numel() / (numel(output) / channels_)),
        taps_(conv.weight.numel() / channels_),
        // Windows overlap, so one thread must write all of an image's gradient.
        rows_per_job_(pass == Pass::forward ? 1 : output[1]),
        filters_(Scratch::zeros(round_up(taps_, taps_at_once) * channels_)) {
    for_each_weight([&](int64_t in_weight, int64_t in_w) {
      filters_.data()[in_w] = conv.weight.as<float>()[in_weight];
    });
  }

  int64_t jobs() const override { return output_[0] * output_[1] / rows_per_job_; }

  void forward(Range rows, float* y, const Epilogue& epilogue) const override {
    const Scratch zeros = Scratch::zeros(channels_);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for_each_window(row, [&](int64_t q, int64_t first_tap, const Offsets& offsets) {
        const auto x = pixels(conv_.input.as<float>(), offsets, zeros.data());
        const float* w = filters_.data() + first_tap * channels_;
        float* to = y + row * row_ + q * channels_;
        prefetch_after(to, {0, channels_});
        const float* before = first_tap > 0 ? to : zeros.data();
        for_each_element(channels_, [=, channels = channels_](int64_t c) {
          float sum = before[c];
#pragma GCC unroll 9
          for (int t = 0; t < taps_at_once; ++t) sum += x[t][c] * w[t * channels + c];
          to[c] = sum;
        });
      });
      epilogue.finish({row * row_, (row + 1) * row_});
    }
  }

  void backward(Range images, const Source& dy, float* dx, bool adds_to_dx,
                float* dweight) const override {
    const int64_t image = conv_.input.numel() / output_[0];
    const Scratch buffer(row_);
    const Scratch sums(round_up(taps_, taps_at_once) * channels_);
    const Scratch zeros = Scratch::zeros(channels_);
    const Scratch discarded = Scratch::zeros(channels_);
    const Range all_rows = {images.begin * output_[1], images.end * output_[1]};
    for_each_piece(all_rows, divide_up(pixels_per_sum, output_[2]), [&](Range rows) {
      floats(sums.data(), round_up(taps_, taps_at_once) * channels_) = 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        if (dx != nullptr && !adds_to_dx && row % output_[1] == 0) {
          floats(dx + row / output_[1] * image, image) = 0;
        }
        const float* gradients = dy.read({row * row_, (row + 1) * row_}, buffer.data());
        for_each_window(row, [&](int64_t q, int64_t first_tap, const Offsets& offsets) {
          const float* gradient = gradients + q * channels_;
          const int64_t at = row * row_ + q * channels_;
          for (const float* array : dy.reads) prefetch_after(array, {at, at + channels_}, row_);
          if (dx != nullptr) {
            const float* w = filters_.data() + first_tap * channels_;
            const auto to = pixels(dx, offsets, discarded.data());
            for_each_tap(
                [=](int t, int64_t c, int64_t in_w) { to[t][c] += gradient[c] * w[in_w]; });
          }
          if (dweight != nullptr) {
            float* dw = sums.data() + first_tap * channels_;
            const auto x = pixels(conv_.input.as<float>(), offsets, zeros.data());
            for_each_tap(
                [=](int t, int64_t c, int64_t in_w) { dw[in_w] += gradient[c] * x[t][c]; });
          }
        });
      }
      if (dweight == nullptr) return;
      for_each_weight(
          [&](int64_t in_weight, int64_t in_w) { dweight[in_weight] += sums.data()[in_w]; });
    });
  }

 private:
  static constexpr int64_t outside = -1;
  using Offsets = std::array<int64_t, taps_at_once>;  // of some taps' pixels in the input

  static std::array<float*, taps_at_once> pixels(float* images, const Offsets& offsets,
                                                 float* padding) {
    std::array<float*, taps_at_once> result;
    for (int t = 0; t < taps_at_once; ++t)
      result[t] = offsets[t] == outside ? padding : images + offsets[t];
    return result;
  }

  // visit(tap, channel, their offset in W), in packets
  template <class Visit>
  void for_each_tap(const Visit& visit) const {
    for_each_element(channels_, [visit, channels = channels_](int64_t c) {
#pragma GCC unroll 9
      for (int t = 0; t < taps_at_once; ++t) visit(t, c, t * channels + c);
    });
  }

  // visit(q, the first of some taps, their offsets) for each pixel in a row of the output. Rows are
  // counted through the whole batch.
  template <class Visit>
  [[gnu::flatten]] void for_each_window(int64_t row, const Visit& visit) const {
    const auto [stride, padding] = conv_.sliding;
    const int64_t height = conv_.input.shape[1];
    const int64_t width = conv_.input.shape[2];
    const int64_t columns = conv_.weight.shape[3];
    for (int64_t first = 0; first < taps_; first += taps_at_once) {
      Offsets lines;
      Offsets lefts;
      for (int t = 0; t < taps_at_once; ++t) {
        const int64_t h = row % output_[1] * stride - padding + (first + t) / columns;
        const bool is_inside = first + t < taps_ && h >= 0 && h < height;
        lines[t] = is_inside ? row / output_[1] * height + h : outside;
        lefts[t] = (first + t) % columns - padding;
      }
      for (int64_t q = 0; q < output_[2]; ++q) {
        Offsets offsets;
        for (int t = 0; t < taps_at_once; ++t) {
          const int64_t w = lefts[t] + q * stride;
          const bool is_inside = lines[t] != outside && w >= 0 && w < width;
          offsets[t] = is_inside ? (lines[t] * width + w) * channels_ : outside;
        }
        const int64_t at = (row * output_[2] + q) * share_;
        prefetch_after(conv_.input.as<float>(), {at, at + share_}, 3 * width * channels_);
        visit(q, first, offsets);
      }
    }
  }

  // visit(offset in the weight, offset in W)
  template <class Visit>
  void for_each_weight(const Visit& visit) const {
    for (int64_t c = 0; c < channels_; ++c) {
      for (int64_t tap = 0; tap < taps_; ++tap) visit(c * taps_ + tap, tap * channels_ + c);
    }
  }

  const Convolution& conv_;
  Shape output_;
  int64_t channels_, row_;  // the floats in a pixel, and in a row of the output
  int64_t share_;           // of the input, for each pixel of the output
  int64_t taps_, rows_per_job_;
  Scratch filters_;  // W, with taps of zero up to a multiple of taps_at_once
};

}  // namespace

bool is_depthwise(const Convolution& conv) {
  return conv.groups() > 1 && conv.weight.shape[0] == conv.groups() && conv.weight.shape[1] == 1;
}

std::unique_ptr<ConvolutionMethod> by_channels(const Convolution& conv, const Shape& output,
                                               ConvolutionMethod::Pass pass) {
  return std::make_unique<DepthwiseMethod>(conv, output, pass);
}

}  // namespace wick::kernels
