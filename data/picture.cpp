#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <set>
#include <utility>

#include <wick/core/device.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/core/support/threads.hpp>
#include <wick/data/codecs.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/mapped_file.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/scaling.hpp>

namespace wick::data {
namespace {

// Upright pixel (y, x) is stored pixel (y, x), or (x, y) if transposed, with the stored rows and
// columns counted from their far end where reversed.
struct Orientation {
  bool transposed, rows_reversed, columns_reversed;
};

constexpr std::array<Orientation, 8> exif_orientations{{
    {false, false, false},
    {false, false, true},
    {false, true, true},
    {false, true, false},
    {true, false, false},
    {true, true, false},
    {true, true, true},
    {true, false, true},
}};

// The shade that shows through clear pixels: white, unless the drawing would vanish on it.
int ground_for(std::span<const uint8_t> rgba) {
  constexpr int64_t nearly_white = 224;
  int64_t lightness = 0;
  int64_t opacity = 0;
  for (size_t i = 0; i < rgba.size(); i += 4) {
    lightness += rgba[i + 3] * std::min({rgba[i], rgba[i + 1], rgba[i + 2]});
    opacity += rgba[i + 3];
  }
  return lightness > nearly_white * opacity ? 0 : 255;
}

// Replaces red, green and blue by what they look like over `ground`.
void lay_on(int ground, std::span<uint8_t> rgba) {
  for (size_t i = 0; i < rgba.size(); i += 4) {
    const int alpha = rgba[i + 3];
    for (size_t c = i; c < i + 3 && alpha < 255; ++c) {
      rgba[c] = (rgba[c] * alpha + ground * (255 - alpha) + 127) / 255;
    }
  }
}

PixelView upright(PixelView view, Orientation orientation) {
  if (orientation.rows_reversed) {
    view.first += (view.extent.height - 1) * std::exchange(view.down, -view.down);
  }
  if (orientation.columns_reversed) {
    view.first += (view.extent.width - 1) * std::exchange(view.right, -view.right);
  }
  if (orientation.transposed) {
    std::swap(view.down, view.right);
    std::swap(view.extent.width, view.extent.height);
  }
  return view;
}

// What a crop leaves before scaling. For random crops, more than 4:1 would be squeezed to a blur.
Extent kept_part(Extent extent, double crop, bool for_random_crops) {
  const int64_t side = std::min(extent.width, extent.height);
  const int64_t most = for_random_crops || crop < 1 ? 4 * side : side;
  return {std::min(extent.width, most), std::min(extent.height, most)};
}

// Where the margins are uneven, the wider one ends up at the right or bottom of the upright
// picture.
PixelView centre(PixelView view, Extent kept, Orientation orientation) {
  const int64_t top = (view.extent.height - kept.height + (orientation.rows_reversed ? 1 : 0)) / 2;
  const int64_t left =
      (view.extent.width - kept.width + (orientation.columns_reversed ? 1 : 0)) / 2;
  view.first += top * view.down + left * view.right;
  view.extent = kept;
  return view;
}

// A closer crop scales first and crops afterwards, and rounds as torchvision does. Pretrained
// networks answer differently to a shift of half a pixel.
ScaledAxis cropped_axis(int64_t pixels, Extent kept, int64_t size, double crop, bool reversed) {
  const int64_t shorter = std::llround(static_cast<double>(size) / crop);
  const int64_t scaled = shorter * pixels / std::min(kept.width, kept.height);
  const int64_t first = std::llrint(static_cast<double>(scaled - size) / 2);
  return {pixels, scaled, reversed ? scaled - size - first : first, size};
}

// Crops and scales the picture as it is stored, and then turns it upright.
void frame(PixelView view, Orientation orientation, int64_t size, int64_t channels, uint8_t* to,
           const Framing& framing, MakeFilter filter, bool for_random_crops) {
  Extent target{framing.width_at(size), size};
  if (orientation.transposed) std::swap(target.width, target.height);
  const bool crops = framing.crop && target.width == target.height;
  if (crops)
    view = centre(view, kept_part(view.extent, *framing.crop, for_random_crops), orientation);
  const auto axis = [&](int64_t pixels, int64_t wanted, bool reversed) {
    return crops && !for_random_crops
               ? cropped_axis(pixels, view.extent, wanted, *framing.crop, reversed)
               : ScaledAxis{pixels, wanted, 0, wanted};
  };
  const ScaledAxis rows = axis(view.extent.height, target.height, orientation.rows_reversed);
  const ScaledAxis columns = axis(view.extent.width, target.width, orientation.columns_reversed);

  std::vector<uint8_t> scaled;
  if (rows.pixels != rows.size || columns.pixels != columns.size || rows.scaled != rows.size) {
    scaled = scale(view, rows, columns, framing.bicubic, filter);
    view = {scaled.data(), target, 3 * target.width, 3};
  }
  view = upright(view, orientation);
  for (int64_t y = 0; y < view.extent.height; ++y) {
    for (int64_t x = 0; x < view.extent.width; ++x) {
      const uint8_t rgb[] = {view.at(y, x, 0), view.at(y, x, 1), view.at(y, x, 2)};
      if (channels == 1) *to++ = luma(rgb);
      if (channels == 3) to = std::ranges::copy(rgb, to).out;
    }
  }
}

// Holds a share of the memory for one decoding. Threads wait their turn when there is not enough
// for all, so that many cores can load whatever one can.
class MemoryShare {
 public:
  MemoryShare(double bytes, const std::string& what) : bytes_(bytes) {
    constexpr double negligible = 4 << 20;
    std::unique_lock lock(mutex);
    if (bytes > negligible) {
      released.wait(lock, [&] { return taken == 0 || taken + bytes <= available_memory(); });
      require_memory(bytes, what);
    }
    taken += bytes;
  }
  ~MemoryShare() {
    const std::scoped_lock lock(mutex);
    taken -= bytes_;
    released.notify_all();
  }
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;

 private:
  static inline std::mutex mutex;
  static inline std::condition_variable released;
  static inline double taken = 0;
  double bytes_;
};

Extent checked_extent(std::string_view bytes, const std::string& file) {
  const Extent extent = picture_extent(bytes, file);
  const double count = static_cast<double>(extent.width) * static_cast<double>(extent.height);
  require(extent.width > 0 && extent.height > 0 && count <= max_picture_pixels,
          "{} claims {}×{} pixels, and the limit is from 1 to {} in all", file, extent.width,
          extent.height, max_picture_pixels);
  return extent;
}

PixelView view_of(const Dataset& dataset, int64_t image) {
  const Shape& shape = dataset.images.shape();
  const int64_t row = shape[2] * shape[3];
  return {&dataset.images.data<uint8_t>()[image * shape[1] * row],
          {shape[2], shape[1]},
          row,
          shape[3],
          shape[3] == 1 ? 0 : 1};
}

}  // namespace

float Decoded::aspect() const {
  const Extent kept = kept_part(original, 1, true);
  return static_cast<float>(kept.width) / static_cast<float>(kept.height);
}

bool is_picture_name(const std::filesystem::path& file) {
  static const std::set<std::string> extensions{
      ".jpg",  ".jpeg", ".jpe",  ".jfif", ".png", ".bmp",  ".gif", ".pgm", ".ppm", ".pnm",
      ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".jxl", ".jp2", ".svg", ".tga"};
  return extensions.contains(lower_case(file.extension().string()));
}

void check_picture_shape(int64_t size, int64_t channels, const Framing& framing) {
  const double crop = framing.crop.value_or(1);
  require(crop >= 0.01 && crop <= 1, "the crop must be from 0.01 to 1, not {}", crop);
  require(framing.width >= 0 && framing.width <= max_image_size,
          "the width must be from 1 to {}, not {}", max_image_size, framing.width);
  require(size >= 1 && size <= max_image_size, "the image size must be from 1 to {}, not {}",
          max_image_size, size);
  require(channels == 1 || channels == 3, "pictures have 1 or 3 channels, not {}", channels);
}

Extent upright_extent(std::string_view bytes, const std::string& file) {
  const std::string unpadded = bytes.starts_with(jpeg_signature) ? without_jpeg_padding(bytes) : "";
  if (!unpadded.empty()) bytes = unpadded;
  const auto [width, height] = checked_extent(bytes, file);
  const bool transposed = exif_orientations.at(exif_orientation(bytes, file) - 1).transposed;
  return transposed ? Extent{height, width} : Extent{width, height};
}

Decoded decode_picture(std::string_view bytes, const std::string& file, int64_t size,
                       int64_t channels, std::span<uint8_t> pixels, const Framing& framing,
                       const Conventions& conventions, bool for_random_crops) {
  std::string unpadded;
  if (conventions.checks_files && bytes.starts_with(jpeg_signature)) {
    unpadded = without_jpeg_padding(bytes);
    bytes = unpadded;
  }
  const Extent extent = checked_extent(bytes, file);
  const auto count = static_cast<double>(extent.width * extent.height);
  const Orientation orientation = exif_orientations.at(exif_orientation(bytes, file) - 1);

  // The result, the decoder's planes or coefficients beside it, and the rows that are being scaled.
  constexpr double bytes_per_pixel = 14;
  const auto scaling_bytes =
      static_cast<double>(extent.height * framing.width_at(size) * 3 * sizeof(float));
  const MemoryShare share(count * bytes_per_pixel + scaling_bytes, "decoding " + file);
  const Rgba decoded = decode_rgba(bytes, file);
  if (conventions.checks_files) verify_checksums(bytes, file);
  const std::span<uint8_t> rgba(decoded.get(), 4 * extent.width * extent.height);
  const std::vector<uint16_t> deep = decode_rgba16(bytes, file);
  if (framing.band && *framing.band != Band()) stretch(deep, *framing.band, rgba);
  const uint64_t hash = hash_pixels(rgba, extent.width);
  lay_on(conventions.ground ? *conventions.ground : ground_for(rgba), rgba);

  const PixelView stored{rgba.data(), extent, 4 * extent.width, 4};
  frame(stored, orientation, size, channels, pixels.data(), framing, conventions.filter,
        for_random_crops);
  const std::string_view format = picture_format(bytes);
  const bool is_lossy = format == "JPEG" || format == "WebP" || format == "HEIF" || format == "GIF";
  const PixelView shown = upright(stored, orientation);
  return {shown.extent, {hash, appearance_of(shown, is_lossy)}, DeepValues(deep)};
}

Dataset frame_images(const Dataset& images, int64_t size, const Framing& framing,
                     bool for_random_crops) {
  const int64_t count = images.size();
  const Shape shape{count, size, framing.width_at(size), images.images.size(3)};
  check_picture_shape(size, shape[3], framing);
  Dataset framed{bytes_in_memory_or_on_disk(shape), images.labels};
  uint8_t* const pixels = framed.images.mutable_data<uint8_t>().data();
  decode_each(count, [&](int64_t i) {
    frame(view_of(images, i), exif_orientations[0], size, shape[3],
          pixels + i * size * shape[2] * shape[3], framing, pillow_filter, for_random_crops);
  });
  if (for_random_crops) {
    const Decoded any{.original = {images.images.size(2), images.images.size(1)}};
    framed.aspects = Tensor::from(std::vector(count, any.aspect()));
  }
  return framed;
}

std::vector<Fingerprint> fingerprints_of(const Dataset& images) {
  std::vector<Fingerprint> fingerprints(images.size());
  decode_each(images.size(), [&](int64_t i) {
    const PixelView view = view_of(images, i);
    const auto [width, height] = view.extent;
    std::vector<uint8_t> rgba(4 * width * height, 255);
    for (int64_t p = 0; p < width * height; ++p) {
      for (int c = 0; c < 3; ++c) rgba[4 * p + c] = view.at(0, p, c);
    }
    fingerprints[i] = {hash_pixels(rgba, width), appearance_of(view, false)};
  });
  return fingerprints;
}

std::vector<std::string> decode_each(int64_t count, const std::function<void(int64_t)>& decode) {
  std::vector<std::string> failures(count);
  std::atomic<int64_t> next = 0;
  run_in_parallel(get_num_threads(), [&](int) {
    for (int64_t i = next++; i < count; i = next++) {
      try {
        decode(i);
      } catch (const Error& error) {
        failures[i] = error.what();
      }
    }
  });
  return failures;
}

void require_no_failures(std::vector<std::string> failures) {
  constexpr size_t most_shown = 100;
  std::erase(failures, "");
  if (failures.empty()) return;
  if (failures.size() == 1) throw Error(failures[0]);
  const size_t count = failures.size();
  std::ranges::sort(failures);
  if (count > most_shown) {
    failures.resize(most_shown);
    failures.push_back(fmt::format("and {} more", count - most_shown));
  }
  fail("{} pictures cannot be read. Convert, replace or remove them:\n{}", count,
       fmt::format("{}", fmt::join(failures, "\n")));
}

}  // namespace wick::data
