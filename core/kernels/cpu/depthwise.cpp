#include <array>
#include <utility>
#include <vector>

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

// The latest rows of dy, as many as a filter has, with zeros to their left and right. Rows are
// counted through the whole batch.
class PaddedRows {
 public:
  PaddedRows(const Source& dy, const Shape& output, const Shape& weight)
      : dy_(dy),
        length_(output[2] * output[3]),
        margin_(weight[3] * output[3]),
        held_(weight[2], -1),
        memory_(Scratch::zeros((weight[2] + 1) * (margin_ + length_) + margin_)) {}

  const float* zeros() const { return slot(std::ssize(held_)); }

  const float* operator[](int64_t row) {
    const int64_t index = row % std::ssize(held_);
    if (std::exchange(held_[index], row) != row) {
      const float* values = dy_.read({row * length_, (row + 1) * length_}, slot(index));
      if (values != slot(index)) std::copy_n(values, length_, slot(index));
      next_ = std::max(next_, row + 1);
    }
    return slot(index);
  }

  void prefetch(Prefetcher& ahead) const {
    for (const float* array : dy_.reads) ahead.add(array, {next_ * length_, (next_ + 1) * length_});
  }

 private:
  float* slot(int64_t index) const {
    return memory_.data() + margin_ + index * (margin_ + length_);
  }

  const Source& dy_;
  int64_t length_, margin_;
  std::vector<int64_t> held_;
  Scratch memory_;
  int64_t next_ = 0;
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
        jobs_(output[0] * (pass == Pass::forward ? output : conv.input.shape)[1]),
        filters_(Scratch::zeros((taps_ + taps_at_once) * channels_)) {
    for_each_weight([&](int64_t in_weight, int64_t in_w) {
      filters_.data()[in_w] = conv.weight.as<float>()[in_weight];
    });
  }

  int64_t jobs() const override { return jobs_; }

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

  void backward(Range jobs, const Source& dy, float* dx, bool adds_to_dx,
                float* dweight) const override {
    const int64_t width = conv_.input.shape[2];
    const int64_t length = width * channels_;
    const Scratch sums((taps_ + 1) * channels_);
    const Scratch discarded = Scratch::zeros(dx == nullptr ? length : 0);
    PaddedRows gradients(dy, output_, conv_.weight.shape);
    std::vector<Tap> taps;
    Prefetcher ahead;
    for_each_piece(jobs, divide_up(pixels_per_sum, width), [&](Range rows) {
      floats(sums.data(), (taps_ + 1) * channels_) = 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const Row arrays = {conv_.input.as<float>() + row * length,
                            dx == nullptr ? discarded.data() : dx + row * length, sums.data()};
        for (int64_t w = 0; w < std::min(conv_.sliding.stride, width); ++w) {
          find_taps(row, w, gradients, taps);
          if (w == 0) plan_ahead(ahead, row + 1, gradients, dx);
          const auto some = taps.size() <= 4 ? &DepthwiseMethod::differentiate<4>
                                             : &DepthwiseMethod::differentiate<taps_at_once>;
          const int64_t count = std::max<int64_t>(std::ssize(taps), 1);
          taps.resize(count + taps_at_once, {gradients.zeros(), taps_ * channels_});
          for (int64_t first = 0; first < count; first += taps_at_once) {
            (this->*some)(&taps[first], arrays, w, adds_to_dx || first > 0, ahead);
          }
        }
      }
      if (dweight == nullptr) return;
      for_each_weight(
          [&](int64_t in_weight, int64_t in_w) { dweight[in_weight] += sums.data()[in_w]; });
    });
  }

 private:
  struct Tap {
    const float* dy;
    int64_t in_w;
  };
  struct Row {
    const float* x;
    float* dx;
    float* dw;
  };

  // The taps that meet pixel w of a row of x. They also meet every pixel that is a multiple of the
  // stride further on, with the next pixels of dy.
  void find_taps(int64_t row, int64_t w, PaddedRows& dy, std::vector<Tap>& taps) const {
    const auto [stride, padding] = conv_.sliding;
    const int64_t height = conv_.input.shape[1];
    const int64_t columns = conv_.weight.shape[3];
    const int64_t h = row % height + padding;
    taps.clear();
    for (int64_t r = h % stride; r < conv_.weight.shape[2] && r <= h; r += stride) {
      const int64_t p = (h - r) / stride;
      if (p >= output_[1]) continue;
      const float* pixels = dy[row / height * output_[1] + p];
      for (int64_t s = (w + padding) % stride; s < columns; s += stride) {
        const int64_t q = (w + padding - s) / stride;
        taps.push_back({pixels + q * channels_, (r * columns + s) * channels_});
      }
    }
  }

  // For those pixels. A packet of each tap's weights and sums stays in registers along the row.
  template <int Count>
  [[gnu::flatten]] void differentiate(const Tap* found, const Row row, int64_t w, bool adds,
                                      Prefetcher& ahead) const {
    const auto [stride, padding] = conv_.sliding;
    const int64_t channels = channels_;
    const int64_t step = stride * channels;
    const int64_t end = conv_.input.shape[2] * channels;
    // No window holds the pixels from here on, so a NaN among them must not reach dW.
    const int64_t unread = (output_[2] - 1) * step + (conv_.weight.shape[3] - padding) * channels;
    std::array<Tap, Count> taps;
    std::copy_n(found, Count, taps.begin());
    const auto along_row = [&]<class T>(int64_t c) {
      std::array<T, Count> weights;
      std::array<T, Count> sums{};
#pragma GCC unroll 9
      for (int t = 0; t < Count; ++t) weights[t] = load_as<T>(filters_.data() + taps[t].in_w + c);
      for (int64_t at = w * channels + c, in_dy = c; at < end; at += step, in_dy += channels) {
        ahead.step();
        const T x = at < unread ? load_as<T>(row.x + at) : T{};
        T dx = adds ? load_as<T>(row.dx + at) : T{};
#pragma GCC unroll 9
        for (int t = 0; t < Count; ++t) {
          const T dy = load_as<T>(taps[t].dy + in_dy);
          dx += dy * weights[t];
          sums[t] += dy * x;
        }
        store(row.dx + at, dx);
      }
#pragma GCC unroll 9
      for (int t = 0; t < Count; ++t) {
        float* dw = row.dw + taps[t].in_w + c;
        store(dw, load_as<T>(dw) + sums[t]);
      }
    };
    int64_t c = 0;
    for (; c + lanes <= channels; c += lanes) along_row.template operator()<Packet>(c);
    for (; c < channels; ++c) along_row.template operator()<float>(c);
  }

  void plan_ahead(Prefetcher& ahead, int64_t row, const PaddedRows& dy, const float* dx) const {
    const int64_t length = conv_.input.shape[2] * channels_;
    ahead.clear();
    dy.prefetch(ahead);
    ahead.add(conv_.input.as<float>(), {row * length, (row + 1) * length});
    ahead.add(dx, {row * length, (row + 1) * length});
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
  int64_t taps_;
  int64_t jobs_;     // the rows of y, or of dx
  Scratch filters_;  // W, and then some taps of zero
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
