#include <array>
#include <utility>

#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>

// Depthwise convolution, where channel c has one filter to itself:
//
//   y[n, p, q, c] = Σ x[n, h, w, c] · W[r, s, c]        over the taps (r, s)
//   dx[n, h, w, c] = Σ dy[n, p, q, c] · W[r, s, c]      over the taps that meet (h, w)
//   dW[r, s, c] = Σ dy[n, p, q, c] · x[n, h, w, c]      over the pixels
//
// With the channels last in W too, a packet of channels takes a multiply-add for each tap. That is
// so little that memory sets the pace, and the norm's stages run on each row while it is in cache.

namespace wick::kernels {
namespace {

constexpr int taps_at_once = 9;           // so a 3×3 filter's sum never leaves its register
constexpr int64_t pixels_per_sum = 1024;  // one long float32 sum of dW would drift

using Pixels = std::array<const float*, taps_at_once>;  // one for each tap

// The latest rows of dy, with zeros around their pixels, and between them where there is a stride.
// Under each tap, the gradient that reaches a row of x is then a plain array of that row's shape.
class SpreadRows {
 public:
  SpreadRows(const Convolution& conv, const Shape& output, const Source& dy)
      : conv_(conv),
        output_(output),
        dy_(dy),
        rows_(conv.weight.shape[2]),
        columns_(conv.weight.shape[3]),
        length_((conv.input.shape[2] + 2 * conv.sliding.padding + columns_) * output[3]),
        memory_(Scratch::zeros((rows_ + 1) * length_)) {}

  // Rows of x must come in order, and are counted through the whole batch.
  Pixels under(int64_t row, int64_t first_tap) {
    const auto [stride, padding] = conv_.sliding;
    const int64_t image = row / conv_.input.shape[1];
    const int64_t h = row % conv_.input.shape[1] + padding;
    Pixels result;
    result.fill(memory_.data() + rows_ * length_);
    for (int64_t tap = std::min(first_tap + taps_at_once, rows_ * columns_); tap-- > first_tap;) {
      const int64_t top = h - tap / columns_;
      if (top < 0 || top % stride != 0 || top / stride >= output_[1]) continue;
      result[tap - first_tap] = spread(image * output_[1] + top / stride) +
                                (padding + columns_ - 1 - tap % columns_) * output_[3];
    }
    return result;
  }

  void prefetch(Prefetcher& ahead) const {
    const int64_t row = output_[2] * output_[3];
    for (const float* array : dy_.reads)
      ahead.add(array, {(latest_ + 1) * row, (latest_ + 2) * row});
  }

 private:
  const float* spread(int64_t row) {
    float* slot = memory_.data() + row % rows_ * length_;
    if (std::exchange(held_[row % rows_], row) == row) return slot;
    latest_ = row;
    const int64_t channels = output_[3];
    for (int64_t q = 0; q < output_[2]; ++q) {
      const int64_t first = (row * output_[2] + q) * channels;
      float* to = slot + (q * conv_.sliding.stride + columns_ - 1) * channels;
      const float* from = dy_.read({first, first + channels}, to);
      if (from != to) std::copy_n(from, channels, to);
    }
    return slot;
  }

  const Convolution& conv_;
  const Shape& output_;
  const Source& dy_;
  int64_t rows_, columns_;  // of a filter
  int64_t length_;
  Scratch memory_;  // as many rows as a filter has, and then one of zeros
  std::vector<int64_t> held_ = std::vector<int64_t>(rows_, -1);
  int64_t latest_ = 0;
};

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
      for_each_window(row, zeros.data(), [&](int64_t q, int64_t first_tap, const Pixels& x) {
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
    const int64_t height = conv_.input.shape[1];
    const int64_t width = conv_.input.shape[2];
    const int64_t length = width * channels_;
    const int64_t weights = round_up(taps_, taps_at_once) * channels_;
    const Scratch sums(weights);
    const Scratch discarded = Scratch::zeros(dx == nullptr ? length : 0);
    SpreadRows gradients(conv_, output_, dy);
    Prefetcher ahead;
    const Range all_rows = {images.begin * height, images.end * height};
    for_each_piece(all_rows, divide_up(pixels_per_sum, width), [&](Range rows) {
      floats(sums.data(), weights) = 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const Range next = {(row + 1) * length, std::min(row + 2, all_rows.end) * length};
        for (int64_t first = 0; first < taps_; first += taps_at_once) {
          const Taps taps = {gradients.under(row, first), filters_.data() + first * channels_,
                             sums.data() + first * channels_};
          ahead.clear();
          gradients.prefetch(ahead);
          ahead.add(conv_.input.as<float>(), next);
          ahead.add(dx, next);
          differentiate(taps, conv_.input.as<float>() + row * length,
                        dx == nullptr ? discarded.data() : dx + row * length,
                        adds_to_dx || first > 0, ahead);
        }
      }
      if (dweight == nullptr) return;
      for_each_weight(
          [&](int64_t in_weight, int64_t in_w) { dweight[in_weight] += sums.data()[in_w]; });
    });
  }

 private:
  struct Taps {
    Pixels dy;
    const float* weights;
    float* dweights;
  };

  // For one row of x. Some channels' weights and sums stay in registers from end to end of it.
  [[gnu::flatten]] void differentiate(const Taps taps, const float* x, float* dx, bool adds,
                                      Prefetcher& ahead) const {
    const int64_t channels = channels_;
    const int64_t end = conv_.input.shape[2] * channels;
    const auto along_row = [&]<class T>(int64_t c) {
      std::array<T, taps_at_once> w;
      std::array<T, taps_at_once> dw{};
#pragma GCC unroll 9
      for (int t = 0; t < taps_at_once; ++t) w[t] = load_as<T>(taps.weights + t * channels + c);
      for (int64_t at = c; at < end; at += channels) {
        ahead.step();
        T sum = adds ? load_as<T>(dx + at) : T{};
#pragma GCC unroll 9
        for (int t = 0; t < taps_at_once; ++t) {
          const T gradient = load_as<T>(taps.dy[t] + at);
          sum += gradient * w[t];
          dw[t] += gradient * load_as<T>(x + at);
        }
        store(dx + at, sum);
      }
#pragma GCC unroll 9
      for (int t = 0; t < taps_at_once; ++t) {
        float* to = taps.dweights + t * channels + c;
        store(to, load_as<T>(to) + dw[t]);
      }
    };
    int64_t c = 0;
    for (; c + lanes <= channels; c += lanes) along_row.template operator()<Packet>(c);
    for (; c < channels; ++c) along_row.template operator()<float>(c);
  }

  // visit(q, the first of some taps, their pixels) for each pixel in a row of the output. Rows are
  // counted through the whole batch.
  template <class Visit>
  [[gnu::flatten]] void for_each_window(int64_t row, const float* zeros, const Visit& visit) const {
    constexpr int64_t outside = -1;
    const float* x = conv_.input.as<float>();
    const auto [stride, padding] = conv_.sliding;
    const int64_t height = conv_.input.shape[1];
    const int64_t width = conv_.input.shape[2];
    const int64_t columns = conv_.weight.shape[3];
    for (int64_t first = 0; first < taps_; first += taps_at_once) {
      std::array<int64_t, taps_at_once> lines;
      std::array<int64_t, taps_at_once> lefts;
      for (int t = 0; t < taps_at_once; ++t) {
        const int64_t h = row % output_[1] * stride - padding + (first + t) / columns;
        const bool is_inside = first + t < taps_ && h >= 0 && h < height;
        lines[t] = is_inside ? row / output_[1] * height + h : outside;
        lefts[t] = (first + t) % columns - padding;
      }
      for (int64_t q = 0; q < output_[2]; ++q) {
        Pixels pixels;
        for (int t = 0; t < taps_at_once; ++t) {
          const int64_t w = lefts[t] + q * stride;
          const bool is_inside = lines[t] != outside && w >= 0 && w < width;
          pixels[t] = is_inside ? x + (lines[t] * width + w) * channels_ : zeros;
        }
        const int64_t at = (row * output_[2] + q) * share_;
        prefetch_after(x, {at, at + share_}, 3 * width * channels_);
        visit(q, first, pixels);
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
