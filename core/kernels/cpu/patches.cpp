#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/panels.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>

// Any convolution as a matrix product, also known as im2col. Each output pixel's patch of the input
// becomes a row of X, and the filters become the columns of W:
//
//   X: (pixels, K)   W: (K, O)        y = X W        dX = dy Wᵀ        dW = Xᵀ dy
//
// One row of a patch is S·I floats that lie together in the image. It is copied in whole packets,
// so K is R times that, rounded up. A job is one image, taken a block of pixels at a time.

namespace wick::kernels {
namespace {

constexpr int64_t pixels_per_block = 64;
constexpr int64_t blocks_per_weight_sum = 64;  // one long float32 sum of dW would drift

class PatchMethod : public ConvolutionMethod {
 public:
  PatchMethod(const Convolution& conv, const Shape& output, Pass pass)
      : conv_(conv),
        height_(conv.input.shape[1]),
        inputs_(conv.input.shape[3]),
        row_(conv.input.shape[2] * inputs_),
        padded_row_(row_ + 2 * conv.sliding.padding * inputs_),
        output_width_(output[2]),
        pixels_(output[1] * output[2]),
        outputs_(output[3]),
        run_(conv.weight.shape[3] * inputs_),
        depth_(conv.weight.shape[2] * round_up(run_, lanes)),
        columns_(round_up(outputs_, lanes)),
        filters_(1, pass == Pass::forward ? depth_ : columns_,
                 pass == Pass::forward ? columns_ : depth_) {
    filters_.set_zero();
    const Panels filters = filters_[0];
    for_each_weight([&](int64_t offset, int64_t k, int64_t o) {
      (pass == Pass::forward ? filters(k, o) : filters(o, k)) = conv.weight.as<float>()[offset];
    });
  }

  int64_t jobs() const override { return conv_.input.shape[0]; }

  void forward(Range images, float* y, const Epilogue& epilogue) const override {
    const Scratch padded = new_padded_image();
    const PanelStack patches(1, pixels_per_block, depth_);
    const PanelStack product(1, pixels_per_block, columns_);
    Prefetcher ahead;
    for (int64_t n = images.begin; n < images.end; ++n) {
      plan_ahead(ahead, n, {conv_.input.as<float>()}, {y, epilogue.also_reads});
      pad(n, padded.data());
      for_each_piece({0, pixels_}, pixels_per_block, [&](Range block) {
        gather_patches(padded.data(), block, patches[0]);
        in_slices(block.size(), ahead, [&](int64_t first, int64_t count) {
          multiply(from_row(patches[0], first), filters_[0], from_row(product[0], first),
                   {count, depth_, columns_});
        });
        const Range elements = output_elements(n, block);
        for_each_output_packet(block.size(), [&](int64_t pixel, int64_t o, int64_t count) {
          copy_floats(product[0].packet(pixel, o / lanes), count,
                      y + elements.begin + pixel * outputs_ + o);
        });
        epilogue.finish(elements);
      });
    }
  }

  void backward(Range images, const Source& dy, float* dx, float* dweight) const override {
    const Scratch padded = new_padded_image();
    const Scratch dpadded = new_padded_image();
    const Scratch buffer(pixels_per_block * outputs_);
    const PanelStack patches(1, pixels_per_block, depth_);
    const PanelStack dproduct(1, pixels_per_block, columns_);
    const PanelStack dfilters(1, depth_, columns_);
    dproduct.set_zero();
    int64_t blocks_summed = 0;
    const auto hand_over = [&, sums = dfilters[0]] {
      for_each_weight([&](int64_t offset, int64_t k, int64_t o) { dweight[offset] += sums(k, o); });
      blocks_summed = 0;
    };

    Prefetcher ahead;
    for (int64_t n = images.begin; n < images.end; ++n) {
      plan_ahead(ahead, n, {conv_.input.as<float>(), dx}, dy.reads);
      if (dweight != nullptr) pad(n, padded.data());
      for_each_piece({0, pixels_}, pixels_per_block, [&](Range block) {
        const float* gradient = dy.read(output_elements(n, block), buffer.data());
        for_each_output_packet(block.size(), [&](int64_t pixel, int64_t o, int64_t count) {
          copy_floats(gradient + pixel * outputs_ + o, count, dproduct[0].packet(pixel, o / lanes));
        });
        if (dweight != nullptr) {
          gather_patches(padded.data(), block, patches[0]);
          add_transposed_product(patches[0], dproduct[0], dfilters[0],
                                 {depth_, block.size(), columns_}, blocks_summed == 0);
          if (++blocks_summed == blocks_per_weight_sum) hand_over();
        }
        in_slices(block.size(), ahead, [&](int64_t first, int64_t count) {
          if (dx == nullptr) return;
          multiply(from_row(dproduct[0], first), filters_[0], from_row(patches[0], first),
                   {count, columns_, depth_});
        });
        if (dx != nullptr) scatter_patches(patches[0], block, dpadded.data());
      });
      if (dx != nullptr) unpad_and_clear(dpadded.data(), dx + n * height_ * row_);
    }
    if (blocks_summed > 0) hand_over();
  }

 private:
  static Panels from_row(Panels matrix, int64_t row) {
    return {matrix.packet(row, 0), matrix.stride};
  }

  template <class Visit>
  static void in_slices(int64_t rows, Prefetcher& ahead, const Visit& visit) {
    for_each_piece({0, rows}, Panels::row_multiple, [&](Range slice) {
      ahead.step();
      visit(slice.begin, slice.size());
    });
  }

  static void copy_floats(const float* from, int64_t count, float* to) {
    if (count == lanes) {
      store(to, load(from));
    } else {
      std::copy_n(from, count, to);
    }
  }

  void plan_ahead(Prefetcher& ahead, int64_t n, std::initializer_list<const float*> inputs,
                  const std::vector<const float*>& outputs) const {
    ahead.plan(divide_up(pixels_, Panels::row_multiple));
    if (n + 1 == jobs()) return;
    const int64_t image = height_ * row_;
    for (const float* input : inputs) ahead.add(input, {(n + 1) * image, (n + 2) * image});
    for (const float* output : outputs) ahead.add(output, output_elements(n + 1, {0, pixels_}));
  }

  Range output_elements(int64_t n, Range block) const {
    return {(n * pixels_ + block.begin) * outputs_, (n * pixels_ + block.end) * outputs_};
  }

  // An image inside its border of zeros, with room for a last packet to reach past the end.
  int64_t padded_size() const {
    return (height_ + 2 * conv_.sliding.padding) * padded_row_ + lanes;
  }
  Scratch new_padded_image() const { return Scratch::zeros(padded_size()); }
  float* inner_row(float* padded, int64_t h) const {
    return padded + (h + conv_.sliding.padding) * padded_row_ + conv_.sliding.padding * inputs_;
  }

  void pad(int64_t n, float* padded) const {
    const float* image = conv_.input.as<float>() + n * height_ * row_;
    for (int64_t h = 0; h < height_; ++h) {
      floats(inner_row(padded, h), row_) = floats(image + h * row_, row_);
    }
  }

  void unpad_and_clear(float* padded, float* image) const {
    for (int64_t h = 0; h < height_; ++h) {
      floats(image + h * row_, row_) = floats(inner_row(padded, h), row_);
    }
    floats(padded, padded_size()) = 0;
  }

  // visit(offset in the weight, row of W, column of W)
  template <class Visit>
  void for_each_weight(const Visit& visit) const {
    const int64_t filter_rows = conv_.weight.shape[2];
    const int64_t filter_columns = conv_.weight.shape[3];
    int64_t offset = 0;
    for (int64_t o = 0; o < outputs_; ++o) {
      for (int64_t i = 0; i < inputs_; ++i) {
        for (int64_t r = 0; r < filter_rows; ++r) {
          for (int64_t s = 0; s < filter_columns; ++s) {
            visit(offset++, r * round_up(run_, lanes) + s * inputs_ + i, o);
          }
        }
      }
    }
  }

  // visit(pixel, first channel, channels)
  template <class Visit>
  void for_each_output_packet(int64_t pixels, const Visit& visit) const {
    for (int64_t o = 0; o < outputs_; o += lanes) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        visit(pixel, o, std::min(lanes, outputs_ - o));
    }
  }

  // visit(offset in the padded image, packet of X, the lanes that belong to the patch)
  template <class Visit>
  void for_each_patch_packet(Range block, Panels patches, const Visit& visit) const {
    std::array<int64_t, pixels_per_block> corners;
    int64_t p = block.begin / output_width_;
    int64_t q = block.begin % output_width_;
    for (int64_t pixel = 0; pixel < block.size(); ++pixel) {
      corners[pixel] = (p * padded_row_ + q * inputs_) * conv_.sliding.stride;
      if (++q == output_width_) std::tie(p, q) = std::pair(p + 1, 0);
    }
    int64_t panel = 0;
    for (int64_t r = 0; r < conv_.weight.shape[2]; ++r) {
      for (int64_t k = 0; k < run_; k += lanes, ++panel) {
        const auto belongs = Eigen::internal::plset<Packet>(0) < static_cast<float>(run_ - k);
        const int64_t offset = r * padded_row_ + k;
        for (int64_t pixel = 0; pixel < block.size(); ++pixel) {
          visit(corners[pixel] + offset, patches.packet(pixel, panel), belongs);
        }
      }
    }
  }

  void gather_patches(const float* padded, Range block, Panels patches) const {
    for_each_patch_packet(block, patches, [padded](int64_t offset, float* packet, auto belongs) {
      store(packet, belongs ? load(padded + offset) : 0);
    });
  }

  void scatter_patches(Panels dpatches, Range block, float* dpadded) const {
    for_each_patch_packet(block, dpatches, [dpadded](int64_t offset, float* packet, auto belongs) {
      store(dpadded + offset, load(dpadded + offset) + (belongs ? load(packet) : 0));
    });
  }

  const Convolution& conv_;
  int64_t height_, inputs_;
  int64_t row_, padded_row_;  // floats in one row of an image
  int64_t output_width_, pixels_, outputs_;
  int64_t run_;              // S·I
  int64_t depth_, columns_;  // K, and O rounded up to packets
  PanelStack filters_;       // W forward, Wᵀ backward
};

}  // namespace

std::unique_ptr<ConvolutionMethod> by_patches(const Convolution& conv, const Shape& output,
                                              ConvolutionMethod::Pass pass) {
  return std::make_unique<PatchMethod>(conv, output, pass);
}

}  // namespace wick::kernels
