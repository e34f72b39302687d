#include <atomic>

#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/panels.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>
#include <wick/core/kernels/cpu/winograd_transforms.hpp>

// Convolution by Winograd's method. Summed over the channels, the ⊙ of winograd_transforms.hpp is
// one matrix product in each of the 36 planes:
//
//   V = Bᵀ d B: (tiles, I)        U = G g Gᵀ: (I, O)        M = V U        y = Aᵀ M A
//
// The input gradient is the same convolution, of dy with the filters turned half round and their
// channels swapped. Its V serves the weight gradient too:
//
//   dU = Σ Vᵀ (A x Aᵀ)  over the tiles        dg = Gᵀ dU G
//
// A job is a strip: one row of tiles. A thread takes a block of a few strips through all the steps,
// so that V and M never leave its cache.

namespace wick::kernels {
namespace winograd {
namespace {

constexpr int64_t blocks_per_sum = 32;  // one long float32 sum of dU would drift

// How a batch of images is cut into strips. Rows are counted through the whole batch.
struct Tiling {
  Tiling(const Shape& images, int64_t tiles_per_block)
      : height(images[1]),
        width(images[2]),
        across(divide_up(width, tile)),
        down(divide_up(height, tile)),
        strips(images[0] * down),
        strips_per_block(std::clamp<int64_t>(tiles_per_block / across, 1, strips)) {}

  int64_t first_row(int64_t strip) const { return strip / down * height + strip % down * tile; }
  Range image_rows(int64_t strip) const {
    return {strip / down * height, (strip / down + 1) * height};
  }
  Range elements(Range some_strips, int64_t channels) const {
    return {first_row(std::min(some_strips.begin, strips)) * width * channels,
            first_row(std::min(some_strips.end, strips)) * width * channels};
  }

  int64_t height, width;
  int64_t across, down;  // tiles in an image
  int64_t strips;
  int64_t strips_per_block;
};

// Channels are taken in whole packets. If they do not fill them, the first packet overlaps the
// second, and its lanes that the second has too are spare: their filters are zero.
int64_t spare_lanes(int64_t channels) { return round_up(channels, lanes) - channels; }
int64_t first_channel(int64_t panel, int64_t channels) {
  return std::max<int64_t>(panel * lanes - spare_lanes(channels), 0);
}

// visit(its place in the packets, the channel) for some channels
template <class Visit>
void for_each_channel(Range some, int64_t channels, const Visit& visit) {
  const int64_t spare = spare_lanes(channels);
  for (int64_t c = some.begin; c < some.end; ++c) visit(c < lanes - spare ? c : c + spare, c);
}

// The rows around a strip. Neighbouring strips share two, which are computed only once.
class RowWindow {
 public:
  RowWindow(const Source& source, const Tiling& tiling, int64_t channels)
      : source_(source),
        tiling_(tiling),
        length_(tiling.width * channels),
        zeros_(Scratch::zeros(length_)),
        buffers_(patch * length_) {}

  // `Count` rows, starting `above` the strip. Those outside the image are zero.
  template <size_t Count>
  std::array<const float*, Count> rows(int64_t strip, int64_t above) {
    const Range image = tiling_.image_rows(strip);
    int64_t row = tiling_.first_row(strip) - above;
    std::array<const float*, Count> result;
    for (const float*& each : result) {
      each = row >= image.begin && row < image.end ? read(row) : zeros_.data();
      ++row;
    }
    return result;
  }

 private:
  const float* read(int64_t row) {
    auto& [held, values] = slots_[row % patch];
    if (values == nullptr || held != row) {
      held = row;
      values = source_.read({row * length_, (row + 1) * length_},
                            buffers_.data() + row % patch * length_);
    }
    return values;
  }

  const Source& source_;
  const Tiling& tiling_;
  int64_t length_;
  Scratch zeros_;
  Scratch buffers_;
  std::array<std::pair<int64_t, const float*>, patch> slots_ = {};
};

// One packet of a matrix in each of the 36 planes, to be visited in order.
class AcrossPlanes {
 public:
  AcrossPlanes(const PanelStack& stack, int64_t row, int64_t panel)
      : first_(stack[0].packet(row, panel)), stride_(stack.matrix_stride()) {}

  // The next row is fetched too, since the processor cannot follow so many streams by itself.
  float* operator()(int64_t i, int64_t j) const {
    float* packet = first_ + (i * patch + j) * stride_;
    __builtin_prefetch(packet + 16);
    return packet;
  }

 private:
  float* first_;
  int64_t stride_;
};

// Transforms each square of `Size` pixels in a block, with `times`, into a row of `to`.
template <size_t Size, Column<patch> (&times)(const Column<Size>&)>
[[gnu::flatten]] void into_planes(const Tiling& tiling, Range block, RowWindow& window,
                                  int64_t channels, const PanelStack& to, Prefetcher& ahead) {
  constexpr int64_t margin = (Size - tile) / 2;
  const int64_t width = tiling.width;
  for (int64_t strip = block.begin; strip < block.end; ++strip) {
    const auto rows = window.rows<Size>(strip, margin);
    for (int64_t t = 0; t < tiling.across; ++t) {
      const int64_t left = t * tile - margin;
      for (int64_t panel = 0; panel * lanes < channels; ++panel) {
        ahead.step();
        const int64_t c = first_channel(panel, channels);
        const AcrossPlanes target(to, (strip - block.begin) * tiling.across + t, panel);
        const auto pixel = [&](int64_t i, int64_t j) {
          const int64_t w = left + j;
          return w >= 0 && w < width ? load(rows[i] + w * channels + c) : broadcast(0);
        };
        transform(times, pixel, [&](int64_t i, int64_t j, Packet v) { store(target(i, j), v); });
      }
    }
  }
}

// y = Aᵀ M A for each tile in a block, or y += that. What would fall outside the image is dropped.
[[gnu::flatten]] void out_of_planes(const Tiling& tiling, Range block, const PanelStack& from,
                                    int64_t channels, float* y, bool adds, Prefetcher& ahead) {
  const int64_t width = tiling.width;
  for (int64_t strip = block.begin; strip < block.end; ++strip) {
    const int64_t top = tiling.first_row(strip);
    const int64_t rows = tiling.image_rows(strip).end - top;
    for (int64_t t = 0; t < tiling.across; ++t) {
      const int64_t columns = width - t * tile;
      for (int64_t panel = 0; panel * lanes < channels; ++panel) {
        ahead.step();
        const int64_t c = first_channel(panel, channels);
        const AcrossPlanes source(from, (strip - block.begin) * tiling.across + t, panel);
        float* corner = y + (top * width + t * tile) * channels + c;
        const auto read = [&](int64_t i, int64_t j) { return load(source(i, j)); };
        const auto write = [&](int64_t i, int64_t j, Packet value) {
          float* pixel = corner + (i * width + j) * channels;
          store(pixel, adds ? load(pixel) + value : value);
        };
        // With a test at each pixel, GCC keeps the whole transform on the stack.
        if (rows >= tile && columns >= tile) {
          transform(times_at, read, write);
        } else {
          transform(times_at, read, [&](int64_t i, int64_t j, Packet value) {
            if (i < rows && j < columns) write(i, j, value);
          });
        }
      }
    }
  }
}

class Method : public ConvolutionMethod {
 public:
  Method(const Convolution& conv, Pass pass)
      : conv_(conv),
        is_forward_(pass == Pass::forward),
        from_(conv.weight.shape[is_forward_ ? 1 : 0]),
        to_(conv.weight.shape[is_forward_ ? 0 : 1]),
        fits_cache_(from_ * to_ <= 64 * 64),
        tiling_(conv.input.shape, fits_cache_ ? 32 : 128),
        depth_(round_up(from_, lanes)),
        columns_(round_up(to_, lanes)),
        filters_(prepared_filters<PanelStack>(conv, pass, [&] { return transformed_filters(); })) {}

  int64_t jobs() const override { return tiling_.strips; }
  bool shares_filters() const override {
    return is_forward_ && !fits_cache_ && tiling_.strips * tiling_.across <= 32;
  }
  bool may_have_met_outlier() const override { return met_large_value_; }

  void forward(Range strips, float* y, const Epilogue& epilogue) const override {
    const Source x = Source::of(conv_.input);
    RowWindow x_rows(x, tiling_, from_);
    const PanelStack v = new_planes(from_);
    const PanelStack m = new_planes(to_);
    Prefetcher ahead;
    for_each_piece(strips, tiling_.strips_per_block, [&](Range block) {
      const int64_t tiles = block.size() * tiling_.across;
      plan_ahead(ahead, block, x.reads, {y, epilogue.also_reads});
      into_planes<patch, times_bt>(tiling_, block, x_rows, from_, v, ahead);
      watch(v, tiles, from_);
      const auto multiply_planes = [&](Range some, Prefetcher& fetcher) {
        for (int64_t plane = some.begin; plane < some.end; ++plane) {
          plan_plane(fetcher, plane + 1, {&u_, &v, &m});
          multiply(v[plane], u_[plane], m[plane], {tiles, depth_, columns_}, fetcher);
        }
      };
      if (shares_filters()) {
        Split(planes, depth_ * columns_).run([&](int, Range some) {
          Prefetcher own;
          multiply_planes(some, own);
        });
      } else {
        multiply_planes({0, planes}, ahead);
      }
      out_of_planes(tiling_, block, m, to_, y, false, ahead);
      epilogue.finish(tiling_.elements(block, to_));
    });
  }

  void backward(Range strips, const Source& dy, float* dx, bool adds_to_dx,
                float* dweight) const override {
    const Source x = Source::of(conv_.input);
    RowWindow dy_rows(dy, tiling_, from_);
    RowWindow x_rows(x, tiling_, to_);
    const PanelStack v = new_planes(from_);
    const PanelStack m = new_planes(to_);  // holds A x Aᵀ until each plane's product replaces it
    const PanelStack du(planes, depth_, to_);
    Prefetcher ahead;
    for_each_piece(strips, tiling_.strips_per_block * blocks_per_sum, [&](Range group) {
      for_each_piece(group, tiling_.strips_per_block, [&](Range block) {
        const int64_t tiles = block.size() * tiling_.across;
        plan_ahead(ahead, block, dy.reads, {x.reads[0], dx});
        into_planes<patch, times_bt>(tiling_, block, dy_rows, from_, v, ahead);
        watch(v, tiles, from_);
        if (dweight != nullptr) {
          into_planes<tile, times_a>(tiling_, block, x_rows, to_, m, ahead);
          watch(m, tiles, to_);
        }
        for (int plane = 0; plane < planes; ++plane) {
          plan_plane(ahead, plane + 1, {&du, &v, &m, &u_});
          if (dweight != nullptr) {
            add_transposed_product(v[plane], m[plane], du[plane], {depth_, tiles, columns_},
                                   block.begin == group.begin, ahead);
          }
          if (dx != nullptr)
            multiply(v[plane], u_[plane], m[plane], {tiles, depth_, columns_}, ahead);
        }
        if (dx != nullptr) out_of_planes(tiling_, block, m, to_, dx, adds_to_dx, ahead);
      });
      if (dweight != nullptr) add_filter_gradients(du, dweight);
    });
  }

 private:
  // Planes (1, 1) and (3, 3) each weigh all of a tile's own pixels by 1 or more. So an outlier
  // shows there, for an eighteenth of the cost of looking at V, and cannot well cancel in both.
  void watch(const PanelStack& stack, int64_t tiles, int64_t channels) const {
    Packet found = broadcast(0);
    for (const int plane : {patch + 1, 3 * patch + 3}) {
      for (int64_t panel = 0; panel * lanes < channels; ++panel) {
        for (int64_t row = 0; row < tiles; ++row) {
          const Packet value = load(stack[plane].packet(row, panel));
          found = value * value <= winograd_limit * winograd_limit ? found : broadcast(1);
        }
      }
    }
    if (Eigen::internal::predux_max(found) > 0) met_large_value_ = true;
  }

  PanelStack new_planes(int64_t channels) const {
    return {planes, tiling_.strips_per_block * tiling_.across, channels};
  }

  // The next block's rows, or below, the next plane's matrices. fits_cache_ decides which.
  void plan_ahead(Prefetcher& ahead, Range block, const std::vector<const float*>& inputs,
                  std::initializer_list<const float*> outputs) const {
    const Range next = {block.end, block.end + tiling_.strips_per_block};
    ahead.clear();
    if (!fits_cache_) return;
    for (const float* input : inputs) ahead.add(input, tiling_.elements(next, from_));
    for (const float* output : outputs) ahead.add(output, tiling_.elements(next, to_));
  }

  void plan_plane(Prefetcher& ahead, int64_t plane,
                  std::initializer_list<const PanelStack*> stacks) const {
    if (fits_cache_ || plane == planes) return;
    ahead.clear();
    for (const PanelStack* stack : stacks) stack->prefetch(plane, ahead);
  }

  // Where tap (r, s) of this pass's filter from channel `a` to channel `b` is in the weight.
  int64_t tap_offset(int64_t a, int64_t b, int64_t r, int64_t s) const {
    constexpr int64_t taps = int64_t{filter} * filter;
    const int64_t tap = r * filter + s;
    return is_forward_ ? (b * from_ + a) * taps + tap : (a * to_ + b) * taps + (taps - 1 - tap);
  }

  int64_t live_lanes(int64_t panel) const { return panel > 0 ? lanes : lanes - spare_lanes(to_); }

  PanelStack transformed_filters() const {
    PanelStack u(planes, depth_, to_);
    if (depth_ > from_) floats(u[0].data, planes * u.matrix_stride()) = 0;
    Split(from_, to_ * planes).run([&](int, Range channels) { transform_filters(channels, u); });
    return u;
  }

  void transform_filters(Range channels, const PanelStack& to) const {
    const float* weight = conv_.weight.as<float>();
    for (int64_t panel = 0; panel * lanes < to_; ++panel) {
      const auto is_live =
          Eigen::internal::plset<Packet>(0) < static_cast<float>(live_lanes(panel));
      for_each_channel(channels, from_, [&](int64_t row, int64_t a) {
        const auto tap = [&](int64_t r, int64_t s) {
          const float* first = weight + tap_offset(a, first_channel(panel, to_), r, s);
          const int64_t step = tap_offset(0, 1, 0, 0) - tap_offset(0, 0, 0, 0);
          return is_live ? Eigen::internal::pgather<float, Packet>(first, step) : broadcast(0);
        };
        const AcrossPlanes target(to, row, panel);
        transform(times_g, tap, [&](int64_t i, int64_t j, Packet u) { store(target(i, j), u); });
      });
    }
  }

  void add_filter_gradients(const PanelStack& du, float* dweight) const {
    for (int64_t panel = 0; panel * lanes < to_; ++panel) {
      const int64_t b = first_channel(panel, to_);
      const int64_t live = live_lanes(panel);
      for_each_channel({0, from_}, from_, [&](int64_t row, int64_t a) {
        const auto add_tap = [&](int64_t r, int64_t s, Packet dg) {
          for (int lane = 0; lane < live; ++lane)
            dweight[tap_offset(a, b + lane, r, s)] += dg[lane];
        };
        const AcrossPlanes source(du, row, panel);
        transform(times_gt, [&](int64_t i, int64_t j) { return load(source(i, j)); }, add_tap);
      });
    }
  }

  const Convolution& conv_;
  bool is_forward_;
  int64_t from_, to_;  // channels: I and O forward, O and I backward
  // Whether U and a block's planes do. If not, blocks are long, so that U is fetched seldom, and
  // each plane's product fetches the next plane.
  bool fits_cache_;
  Tiling tiling_;
  int64_t depth_, columns_;  // of U: the channels, with the spare lanes
  std::shared_ptr<const PanelStack> filters_;
  const PanelStack& u_ = *filters_;
  mutable std::atomic<bool> met_large_value_ = false;
};

}  // namespace
}  // namespace winograd

bool suits_winograd(const Convolution& conv) {
  const Shape& weight = conv.weight.shape;
  // U is four times the size of the filters, and on a few tiles reading a large one outweighs the
  // gain.
  if (conv.memo != nullptr && conv.input.numel() / conv.input.shape[3] <= 64 && weight[0] > 64)
    return false;
  return weight[2] == winograd::filter && weight[3] == winograd::filter &&
         conv.sliding.stride == 1 && conv.sliding.padding == 1 &&
         std::min(weight[0], weight[1]) >= lanes && conv.groups() == 1;
}

std::unique_ptr<ConvolutionMethod> by_winograd(const Convolution& conv,
                                               ConvolutionMethod::Pass pass) {
  return std::make_unique<winograd::Method>(conv, pass);
}

}  // namespace wick::kernels
