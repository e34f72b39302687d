#include <optional>

#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/product.hpp>

// Any convolution as a linear layer, by the method known as im2col. Each output pixel's patch of
// the input is copied into a row of X, and each filter is a row of W:
//
//   X: (pixels, R·S·I)   W: (O, R·S·I)        y = X Wᵀ        dX = dy W        dW = dyᵀ X
//
// X exists only for a block of pixels at a time. With a 1×1 filter and stride 1, it is the input
// itself. Pixels are counted through the whole batch, so that small images share a block.
// With groups, each group and tap has a product of its own, with its columns of X and W.

namespace wick::kernels {
namespace {

constexpr int64_t pixels_per_block = 240;
constexpr int64_t blocks_per_weight_sum = 64;  // one long float32 sum of dW would drift

// The part of a patch that is inside the image, as a run of floats for each of its rows.
struct Runs {
  int64_t count, length;
  int64_t first_in_patch, patch_row;
  int64_t first_in_image, image_row;

  int64_t in_patch(int64_t run) const { return first_in_patch + run * patch_row; }
  int64_t in_image(int64_t run) const { return first_in_image + run * image_row; }
};

class PatchMethod : public ConvolutionMethod {
 public:
  PatchMethod(const Convolution& conv, const Shape& output, Pass pass)
      : conv_(conv),
        output_(output),
        inputs_(conv.input.shape[3]),
        outputs_(output[3]),
        taps_(conv.weight.shape[2] * conv.weight.shape[3]),
        patch_(taps_ * inputs_),
        filter_(taps_ * conv.weight.shape[1]),
        pixels_(output[0] * output[1] * output[2]),
        // Patches overlap, so one thread must write all of an image's gradient.
        pixels_per_job_(pass == Pass::forward ? output[2] : output[1] * output[2]),
        is_pointwise_(taps_ == 1 && conv.sliding.stride == 1 && conv.sliding.padding == 0),
        row_(is_pointwise_ ? patch_ : round_up(patch_, lanes)),
        // Filters that are packed already cost an exact product nothing, so rounding needs more to
        // gain.
        rounds_(
            conv.groups() == 1 &&
            is_worth_rounding(conv.memo != nullptr ? pixels_ / 16 : pixels_, patch_, outputs_)) {
    if (conv.memo == nullptr || pass == Pass::backward || conv.groups() > 1 || rounds_) {
      reorder_filters();
      return;
    }
    packed_ = prepared_filters<Scratch>(conv, pass, [&] {
      reorder_filters();
      return packed(filters_.transposed());
    });
  }

  int64_t jobs() const override { return pixels_ / pixels_per_job_; }
  bool shares_filters() const override {
    return packed_ && pixels_ <= 64 && outputs_ >= 2 * strip_columns;
  }

  void forward(Range jobs, float* y, const Epilogue& epilogue) const override {
    const Scratch buffer = new_patches();
    Multiplier multiplier(rounds_);
    for_each_piece(pixels_of(jobs), pixels_per_block, [&](Range block) {
      plan_ahead(multiplier.ahead, block, {conv_.input.as<float>()}, {y, epilogue.also_reads});
      const Matrix x = patches(block, buffer);
      const auto multiply = [&](Multiplier& by, Range os, Range in_x, Range in_w) {
        const Matrix to = Matrix{y, pixels_, outputs_}.part(block, os);
        by.multiply(x.some_columns(in_x), filters_.part(os, in_w).transposed(), to,
                    in_w.begin > 0 ? to : Matrix{},
                    packed_ ? packed_->data() + os.begin * filter_ : nullptr);
      };
      if (shares_filters()) {
        Split(divide_up(outputs_, strip_columns), filter_ * strip_columns)
            .run([&](int, Range strips) {
              Multiplier own;
              multiply(
                  own,
                  {strips.begin * strip_columns, std::min(strips.end * strip_columns, outputs_)},
                  {0, patch_}, {0, patch_});
            });
      } else {
        for_each_product(std::bind_front(multiply, std::ref(multiplier)));
      }
      epilogue.finish({block.begin * outputs_, block.end * outputs_});
    });
  }

  void backward(Range jobs, const Source& dy, float* dx, bool adds_to_dx,
                float* dweight) const override {
    const Scratch buffer = new_patches();
    const Scratch dy_buffer(pixels_per_block * outputs_);
    const Scratch sums(dweight == nullptr ? 0 : outputs_ * filter_);
    const Matrix dfilters = {sums.data(), outputs_, filter_};
    Multiplier multiplier(rounds_);
    for_each_piece(pixels_of(jobs), pixels_per_block * blocks_per_weight_sum, [&](Range group) {
      for_each_piece(group, pixels_per_block, [&](Range block) {
        plan_ahead(multiplier.ahead, block, {conv_.input.as<float>(), dx}, dy.reads);
        const float* values =
            dy.read({block.begin * outputs_, block.end * outputs_}, dy_buffer.data());
        const Matrix gradient = {const_cast<float*>(values), block.size(), outputs_};
        if (dweight != nullptr) {
          const Matrix x = patches(block, buffer);
          for_each_product([&](Range os, Range in_x, Range in_w) {
            const Matrix to = dfilters.part(os, in_w);
            multiplier.multiply(gradient.some_columns(os).transposed(), x.some_columns(in_x), to,
                                block.begin == group.begin ? Matrix{} : to);
          });
        }
        if (dx == nullptr) return;
        float* dpatches = is_pointwise_ ? dx + block.begin * patch_ : buffer.data();
        for_each_product([&](Range os, Range in_x, Range in_w) {
          const Matrix to = Matrix{dpatches, block.size(), row_}.some_columns(in_x);
          multiplier.multiply(gradient.some_columns(os), filters_.part(os, in_w), to,
                              is_pointwise_ && adds_to_dx ? to : Matrix{});
        });
        if (is_pointwise_) return;
        if (!adds_to_dx) clear_images(block, dx);
        add_to_images(block, dpatches, dx);
      });
      if (dweight == nullptr) return;
      for_each_weight({0, outputs_},
                      [dweight, from = sums.data()](int64_t in_weight, int64_t in_w) {
                        dweight[in_weight] += from[in_w];
                      });
    });
  }

 private:
  void reorder_filters() {
    filters_.data = conv_.weight.as<float>();
    if (taps_ == 1) return;
    filters_.data = reordered_.emplace(outputs_ * filter_).data();
    Split(outputs_, filter_).run([&](int, Range some) {
      for_each_weight(some, [from = conv_.weight.as<float>(), to = filters_.data](
                                int64_t in_weight, int64_t in_w) { to[in_w] = from[in_weight]; });
    });
  }

  Range pixels_of(Range jobs) const {
    return {jobs.begin * pixels_per_job_, jobs.end * pixels_per_job_};
  }

  // Room for a block of X, and for a last packet to reach past it.
  Scratch new_patches() const {
    return Scratch(is_pointwise_ ? 0 : std::min(pixels_, pixels_per_block) * row_ + lanes);
  }

  // X for these pixels. Its columns from patch_ on, which fill up a packet, mean nothing.
  Matrix patches(Range block, const Scratch& buffer) const {
    auto* x = conv_.input.as<float>();
    if (is_pointwise_) return {x + block.begin * row_, block.size(), row_};
    const int64_t last_packet = conv_.input.numel() - lanes;
    for_each_patch(block, buffer.data(), [=, size = patch_](float* to, const Runs& runs) {
      if (runs.count * runs.length == size && runs.in_image(runs.count) <= last_packet) {
        // In whole packets. What one writes past its run, the next run overwrites.
        for (int64_t r = 0; r < runs.count; ++r, to += runs.length) {
          const float* from = x + runs.in_image(r);
          for (int64_t i = 0; i < runs.length; i += lanes) store(to + i, load(from + i));
        }
        return;
      }
      std::fill_n(to, size, 0.0F);
      for (int64_t r = 0; r < runs.count; ++r) {
        std::copy_n(x + runs.in_image(r), runs.length, to + runs.in_patch(r));
      }
    });
    return {buffer.data(), block.size(), row_};
  }

  // Those that start in this block.
  void clear_images(Range block, float* dx) const {
    const int64_t image = conv_.input.numel() / output_[0];
    std::fill(dx + divide_up(block.begin, pixels_per_job_) * image,
              dx + divide_up(block.end, pixels_per_job_) * image, 0.0F);
  }

  // Adds each row of dX to its patch.
  void add_to_images(Range block, float* dpatches, float* dx) const {
    for_each_patch(block, dpatches, [=](const float* dpatch, const Runs& runs) {
      for (int64_t r = 0; r < runs.count; ++r) {
        float* to = dx + runs.in_image(r);
        const float* from = dpatch + runs.in_patch(r);
        for_each_element(runs.length, [=](int64_t i) { to[i] += from[i]; });
      }
    });
  }

  // visit(its row of `matrix`, its runs) for each pixel
  template <class Visit>
  [[gnu::flatten]] void for_each_patch(Range block, float* matrix, const Visit visit) const {
    const auto [stride, padding] = conv_.sliding;
    const int64_t height = conv_.input.shape[1];
    const int64_t width = conv_.input.shape[2];
    const int64_t rows = conv_.weight.shape[2];
    const int64_t columns = conv_.weight.shape[3];
    const int64_t channels = inputs_;
    const int64_t across = output_[2];
    for (int64_t line = block.begin / across; line * across < block.end; ++line) {
      const int64_t image_top = line / output_[1] * height;
      const int64_t top = line % output_[1] * stride - padding;
      const Range rs = {std::max<int64_t>(-top, 0), std::min(rows, height - top)};
      const int64_t end = std::min(block.end - line * across, across);
      for (int64_t q = std::max<int64_t>(block.begin - line * across, 0); q < end; ++q) {
        const int64_t left = q * stride - padding;
        const Range ss = {std::max<int64_t>(-left, 0), std::min(columns, width - left)};
        visit(matrix, Runs{rs.size() > 0 && ss.size() > 0 ? rs.size() : 0, ss.size() * channels,
                           (rs.begin * columns + ss.begin) * channels, columns * channels,
                           ((image_top + top + rs.begin) * width + left + ss.begin) * channels,
                           width * channels});
        matrix += row_;
      }
    }
  }

  // visit(some filters, the columns of X that they read, the columns of W that meet those)
  template <class Visit>
  void for_each_product(const Visit& visit) const {
    const int64_t groups = conv_.groups();
    const int64_t filters = outputs_ / groups;
    const int64_t length = groups == 1 ? patch_ : inputs_ / groups;
    for (int64_t g = 0; g < groups; ++g) {
      for_each_piece({0, filter_}, length, [&](Range in_w) {
        const int64_t first = in_w.begin * groups + g * length;
        visit(Range{g * filters, (g + 1) * filters}, Range{first, first + length}, in_w);
      });
    }
  }

  // visit(offset in the weight, offset in W) for these filters
  template <class Visit>
  void for_each_weight(Range filters, const Visit& visit) const {
    const int64_t channels = filter_ / taps_;
    for (int64_t o = filters.begin; o < filters.end; ++o) {
      for (int64_t tap = 0; tap < taps_; ++tap) {
        for (int64_t i = 0; i < channels; ++i) {
          visit(o * filter_ + i * taps_ + tap, o * filter_ + tap * channels + i);
        }
      }
    }
  }

  // The next block's outputs, and about the same part of the inputs.
  void plan_ahead(Prefetcher& ahead, Range block, std::initializer_list<const float*> inputs,
                  const std::vector<const float*>& outputs) const {
    const int64_t end = std::min(block.end + pixels_per_block, pixels_);
    const int64_t share = conv_.input.numel() / pixels_;
    ahead.clear();
    for (const float* input : inputs) ahead.add(input, {block.end * share, end * share});
    for (const float* output : outputs) ahead.add(output, {block.end * outputs_, end * outputs_});
  }

  const Convolution& conv_;
  Shape output_;
  int64_t inputs_, outputs_;       // channels
  int64_t taps_, patch_, filter_;  // R·S, R·S·I, and that over the number of groups
  int64_t pixels_, pixels_per_job_;
  bool is_pointwise_;
  int64_t row_;  // of X
  bool rounds_;
  std::optional<Scratch> reordered_;  // the weight as (O, R, S, I)
  Matrix filters_ = {nullptr, outputs_,
                     filter_};             // W, of which only the sizes count if it is packed
  std::shared_ptr<const Scratch> packed_;  // Wᵀ
};

}  // namespace

std::unique_ptr<ConvolutionMethod> by_patches(const Convolution& conv, const Shape& output,
                                              ConvolutionMethod::Pass pass) {
  return std::make_unique<PatchMethod>(conv, output, pass);
}

}  // namespace wick::kernels
