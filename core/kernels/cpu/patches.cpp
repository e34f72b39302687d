#include <span>

#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/panels.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>
#include <wick/core/kernels/cpu/register_tile.hpp>

// Any convolution as a matrix product. Each output pixel's patch of the input is a row of X, and
// the filters are the columns of W:
//
//   X: (pixels, K)   W: (K, O)        y = X W        dX = dy Wᵀ        dW = Xᵀ dy
//
// The method known as im2col copies the patches out. Here X is read where it lies, in an image with
// a border of zeros: X(pixel, k) = image[corner of the pixel's patch + place of k in a patch].
// A job is one image, taken a block of pixels at a time.

namespace wick::kernels {
namespace {

constexpr int tile_rows = lanes == 16 ? 8 : 6;
constexpr int widest_tile = 2;  // in packets
constexpr int64_t pixels_per_block = 96;
constexpr int64_t blocks_per_weight_sum = 48;  // one long float32 sum of dW would drift

using Offsets = std::vector<int64_t>;

// i·outer_step + j·inner_step, for each i < outer and then each j < inner
Offsets grid(int64_t outer, int64_t outer_step, int64_t inner = 1, int64_t inner_step = 0) {
  Offsets offsets;
  offsets.reserve(outer * inner);
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < inner; ++j) offsets.push_back(i * outer_step + j * inner_step);
  }
  return offsets;
}

// A matrix whose element (i, k) is data[rows[i] + columns[k]].
struct Scattered {
  const float* data;
  std::span<const int64_t> rows, columns;

  Scattered transposed() const { return {data, columns, rows}; }
};

// Calls write(row, panel, packet) for each packet of the product a b.
template <class Write>
[[gnu::flatten, gnu::noinline]] void multiply(Scattered a, Panels b, int64_t panels,
                                              Prefetcher& ahead, Write write) {
  const int64_t rows = std::ssize(a.rows);
  for_each_strip<widest_tile>(0, panels, [&]<int Width>(int64_t panel) {
    for (int64_t row = 0; row < rows; row += tile_rows) {
      ahead.step();
      std::array<const float*, tile_rows> from_a;  // a last tile repeats the last row
#pragma GCC unroll 8
      for (int i = 0; i < tile_rows; ++i) from_a[i] = a.data + a.rows[std::min(row + i, rows - 1)];
      RegisterTile<tile_rows, Width> tile;
      const float* from_b = b.packet(0, panel);
      for (const int64_t column : a.columns) {
        tile.add_outer_product([&](int i) { return from_a[i][column]; }, from_b, b.stride);
        from_b += lanes;
      }
      tile.for_each([&](int i, int j, Packet sum) {
        if (row + i < rows) write(row + i, panel + j, sum);
      });
    }
  });
}

class PatchMethod : public ConvolutionMethod {
 public:
  PatchMethod(const Convolution& conv, const Shape& output, Pass pass)
      : conv_(conv),
        height_(conv.input.shape[1]),
        inputs_(conv.input.shape[3]),
        row_(conv.input.shape[2] * inputs_),
        padded_row_(row_ + 2 * conv.sliding.padding * inputs_),
        pixels_(output[1] * output[2]),
        outputs_(output[3]),
        output_panels_(divide_up(outputs_, lanes)),
        filter_rows_(conv.weight.shape[2]),
        run_(conv.weight.shape[3] * inputs_),
        corners_(grid(output[1], conv.sliding.stride * padded_row_, output[2],
                      conv.sliding.stride * inputs_)),
        places_(grid(filter_rows_, padded_row_, run_, 1)),
        packet_places_(grid(filter_rows_, padded_row_, divide_up(run_, lanes), lanes)),
        filters_(pass == Pass::forward
                     ? PanelStack(1, std::ssize(places_), outputs_)
                     : PanelStack(1, outputs_, std::ssize(packet_places_) * lanes)) {
    filters_.set_zero();
    const Panels w = filters_[0];
    for_each_weight([&](int64_t offset, int64_t r, int64_t k, int64_t o) {
      (pass == Pass::forward ? w(r * run_ + k, o) : w(o, r * round_up(run_, lanes) + k)) =
          conv.weight.as<float>()[offset];
    });
  }

  int64_t jobs() const override { return conv_.input.shape[0]; }

  void forward(Range images, float* y, const Epilogue& epilogue) const override {
    const Scratch padded = new_padded_image();
    Prefetcher ahead;
    for (int64_t n = images.begin; n < images.end; ++n) {
      plan_ahead(ahead, n, {conv_.input.as<float>()}, {y, epilogue.also_reads});
      pad(n, padded.data());
      for_each_piece({0, pixels_}, pixels_per_block, [&](Range block) {
        const Range elements = output_elements(n, block);
        const auto write = [to = y + elements.begin, outputs = outputs_](
                               int64_t pixel, int64_t panel, Packet sum) {
          store_first(outputs - panel * lanes, to + pixel * outputs + panel * lanes, sum);
        };
        multiply(patches(padded, block), filters_[0], output_panels_, ahead, write);
        epilogue.finish(elements);
      });
    }
  }

  void backward(Range images, const Source& dy, float* dx, float* dweight) const override {
    const Scratch padded = new_padded_image();
    const Scratch dpadded = new_padded_image();
    const Scratch buffer(pixels_per_block * outputs_);
    const Offsets dy_rows = grid(pixels_per_block, outputs_);
    const Offsets dy_columns = grid(outputs_, 1);
    const PanelStack dy_panels(1, pixels_per_block, outputs_);
    const PanelStack dfilters(1, std::ssize(places_), outputs_);
    dy_panels.set_zero();
    dfilters.set_zero();
    int64_t blocks_summed = 0;

    Prefetcher ahead;
    for (int64_t n = images.begin; n < images.end; ++n) {
      plan_ahead(ahead, n, {conv_.input.as<float>(), dx}, dy.reads);
      if (dweight != nullptr) pad(n, padded.data());
      for_each_piece({0, pixels_}, pixels_per_block, [&](Range block) {
        const float* gradient = dy.read(output_elements(n, block), buffer.data());
        if (dweight != nullptr) {
          copy_to_panels(gradient, block.size(), dy_panels[0]);
          const auto add = [sums = dfilters[0]](int64_t k, int64_t panel, Packet sum) {
            store(sums.packet(k, panel), load(sums.packet(k, panel)) + sum);
          };
          multiply(patches(padded, block).transposed(), dy_panels[0], output_panels_, ahead, add);
          if (++blocks_summed % blocks_per_weight_sum == 0) hand_over(dfilters, dweight);
        }
        if (dx != nullptr) {
          const Scattered rows = {gradient, std::span(dy_rows).first(block.size()), dy_columns};
          add_patch_gradients(rows, block, ahead, dpadded.data());
        }
      });
      if (dx != nullptr) unpad_and_clear(dpadded.data(), dx + n * height_ * row_);
    }
    if (dweight != nullptr) hand_over(dfilters, dweight);
  }

 private:
  static void store_first(int64_t count, float* to, Packet values) {
    if (count >= lanes) [[likely]] {
      store(to, values);
    } else {
      for (int lane = 0; lane < count; ++lane) to[lane] = values[lane];
    }
  }

  Scattered patches(const Scratch& padded, Range block) const {
    return {padded.data(), std::span(corners_).subspan(block.begin, block.size()), places_};
  }

  // Adds each row of dX = dy Wᵀ to its patch. The last packet of a run may reach past the patch.
  void add_patch_gradients(Scattered dy, Range block, Prefetcher& ahead, float* dpadded) const {
    const auto add = [dpadded, corners = corners_.data() + block.begin,
                      places = packet_places_.data(), run = run_,
                      row = padded_row_](int64_t pixel, int64_t panel, Packet sum) {
      float* to = dpadded + corners[pixel] + places[panel];
      if (run % lanes == 0) [[likely]] {
        store(to, load(to) + sum);
      } else {
        store_first(run - places[panel] % row, to, load(to) + sum);
      }
    };
    multiply(dy, filters_[0], std::ssize(packet_places_), ahead, add);
  }

  void copy_to_panels(const float* dy, int64_t pixels, Panels to) const {
    for (int64_t o = 0; o < outputs_; o += lanes) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        const float* from = dy + pixel * outputs_ + o;
        if (o + lanes <= outputs_) {
          store(to.packet(pixel, o / lanes), load(from));
        } else {
          std::copy_n(from, outputs_ - o, to.packet(pixel, o / lanes));
        }
      }
    }
  }

  void hand_over(const PanelStack& dfilters, float* dweight) const {
    for_each_weight([&, sums = dfilters[0]](int64_t offset, int64_t r, int64_t k, int64_t o) {
      dweight[offset] += sums(r * run_ + k, o);
    });
    dfilters.set_zero();
  }

  void plan_ahead(Prefetcher& ahead, int64_t n, std::initializer_list<const float*> inputs,
                  const std::vector<const float*>& outputs) const {
    ahead.plan(divide_up(pixels_, tile_rows) * divide_up(output_panels_, widest_tile));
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
    for (int64_t h = 0; h < height_; ++h) std::copy_n(image + h * row_, row_, inner_row(padded, h));
  }

  void unpad_and_clear(float* padded, float* image) const {
    for (int64_t h = 0; h < height_; ++h) std::copy_n(inner_row(padded, h), row_, image + h * row_);
    std::fill_n(padded, padded_size(), 0.0F);
  }

  // visit(offset in the weight, row of the filter, place in that row's run, output channel)
  template <class Visit>
  void for_each_weight(const Visit& visit) const {
    int64_t offset = 0;
    for (int64_t o = 0; o < outputs_; ++o) {
      for (int64_t i = 0; i < inputs_; ++i) {
        for (int64_t r = 0; r < filter_rows_; ++r) {
          for (int64_t k = i; k < run_; k += inputs_) visit(offset++, r, k, o);
        }
      }
    }
  }

  const Convolution& conv_;
  int64_t height_, inputs_;
  int64_t row_, padded_row_;  // floats in one row of an image
  int64_t pixels_, outputs_, output_panels_;
  int64_t filter_rows_;
  int64_t run_;  // S·I: one row of a patch, whose floats lie together in the image
  Offsets corners_;
  Offsets places_;
  Offsets packet_places_;  // where each packet of each run starts
  PanelStack filters_;     // W forward. Backward Wᵀ, with each run rounded up to packets.
};

}  // namespace

std::unique_ptr<ConvolutionMethod> by_patches(const Convolution& conv, const Shape& output,
                                              ConvolutionMethod::Pass pass) {
  return std::make_unique<PatchMethod>(conv, output, pass);
}

}  // namespace wick::kernels
