#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <set>

#include <wick/core/device.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/core/support/threads.hpp>
#include <wick/data/codecs.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/picture_formats.hpp>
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

// What is left before scaling. Beyond 4:1, even a whole picture would be squeezed to a blur.
Extent kept_part(Extent extent, const Framing& framing) {
  const int64_t side = std::min(extent.width, extent.height);
  const int64_t most = framing.whole || framing.crop < 1 ? 4 * side : side;
  return {std::min(extent.width, most), std::min(extent.height, most)};
}

// A closer crop scales first and crops afterwards, and rounds as torchvision does. Pretrained
// networks answer differently to a shift of half a pixel.
ScaledAxis scaled_axis(int64_t pixels, Extent kept, int64_t size, const Framing& framing,
                       bool reversed) {
  if (framing.whole) return {pixels, size, 0};
  const int64_t shorter = std::llround(static_cast<double>(size) / framing.crop);
  const int64_t scaled = shorter * pixels / std::min(kept.width, kept.height);
  const int64_t first = std::llrint(static_cast<double>(scaled - size) / 2);
  return {pixels, scaled, reversed ? scaled - size - first : first};
}

// Packs the `kept` centre of RGBA pixels into RGB over `ground`, at the start of the same buffer.
// Where the margins are uneven, the wider one ends up at the right or bottom of the upright
// picture.
void crop_on(int ground, uint8_t* pixels, Extent extent, Extent kept, Orientation orientation) {
  const int64_t top = (extent.height - kept.height + (orientation.rows_reversed ? 1 : 0)) / 2;
  const int64_t left = (extent.width - kept.width + (orientation.columns_reversed ? 1 : 0)) / 2;
  uint8_t* to = pixels;
  for (int64_t y = top; y < top + kept.height; ++y) {
    const uint8_t* from = pixels + 4 * (y * extent.width + left);
    for (int64_t x = 0; x < kept.width; ++x, from += 4) {
      const int alpha = from[3];
      for (int c = 0; c < 3; ++c) *to++ = (from[c] * alpha + ground * (255 - alpha) + 127) / 255;
    }
  }
}

void turn_upright(const uint8_t* rgb, int64_t size, Orientation orientation, int64_t channels,
                  uint8_t* to) {
  for (int64_t y = 0; y < size; ++y) {
    for (int64_t x = 0; x < size; ++x) {
      int64_t row = orientation.transposed ? x : y;
      int64_t column = orientation.transposed ? y : x;
      if (orientation.rows_reversed) row = size - 1 - row;
      if (orientation.columns_reversed) column = size - 1 - column;
      const uint8_t* from = rgb + 3 * (row * size + column);
      if (channels == 1) {
        *to++ = luma(from);
      } else {
        to = std::copy_n(from, 3, to);
      }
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

Decoded decode_file(const FileTree& tree, const std::filesystem::path& file, int64_t size,
                    int64_t channels, std::span<uint8_t> pixels, int64_t rules,
                    const Framing& framing) {
  try {
    return decode_picture(tree.read(file, max_picture_bytes), file.string(), size, channels, pixels,
                          rules, framing);
  } catch (const Error& error) {
    return {.original = {}, .failure = error.what()};
  }
}

// Scans and depth maps often use only the low bits. Stretching each picture by itself would erase
// the differences between them, and the right common factor is the user's to know.
void require_range(int brightest, int least, const std::string& what) {
  require(brightest == 0 || brightest >= least,
          "{} has 16-bit values that reach only {} of 65535, which wick would read as black or "
          "nearly so. Multiply all the pictures by one factor, so that they use the whole range",
          what, brightest);
}

}  // namespace

float Decoded::aspect() const {
  const Extent kept = kept_part(original, {.whole = true});
  return static_cast<float>(kept.width) / static_cast<float>(kept.height);
}

bool is_picture_name(const std::filesystem::path& file) {
  static const std::set<std::string> extensions{
      ".jpg",  ".jpeg", ".jpe",  ".jfif", ".png", ".bmp",  ".gif", ".pgm", ".ppm", ".pnm",
      ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".jxl", ".jp2", ".svg", ".tga"};
  return extensions.contains(lower_case(file.extension().string()));
}

void check_picture_shape(int64_t size, int64_t channels) {
  require(size >= 1 && size <= max_image_size, "the image size must be from 1 to {}, not {}",
          max_image_size, size);
  require(channels == 1 || channels == 3, "pictures have 1 or 3 channels, not {}", channels);
}

void require_bright_enough(std::span<const Decoded> pictures, const std::string& folder) {
  constexpr int sixteen_shades = 16 * 256;
  int brightest = 0;
  for (const Decoded& each : pictures) brightest = std::max(brightest, each.brightest_of_16_bits);
  require_range(brightest, sixteen_shades, folder);
}

Decoded decode_picture(std::string_view bytes, const std::string& file, int64_t size,
                       int64_t channels, std::span<uint8_t> pixels, int64_t rules,
                       const Framing& framing) {
  std::string unpadded;
  if (rules > 1 && bytes.starts_with(jpeg_signature)) {
    unpadded = without_jpeg_padding(bytes);
    bytes = unpadded;
  }
  const Extent extent = picture_extent(bytes, file);
  const double count = static_cast<double>(extent.width) * static_cast<double>(extent.height);
  require(extent.width > 0 && extent.height > 0 && count <= max_picture_pixels,
          "{} claims {}×{} pixels, and the limit is from 1 to {} in all", file, extent.width,
          extent.height, max_picture_pixels);
  const Orientation orientation = exif_orientations.at(exif_orientation(bytes, file) - 1);

  // The result, the decoder's planes or coefficients beside it, and the rows that are being scaled.
  constexpr double bytes_per_pixel = 14;
  const Extent kept = kept_part(extent, framing);
  const auto scaling_bytes = static_cast<double>(kept.height * size * 3 * sizeof(float));
  const MemoryShare share(count * bytes_per_pixel + scaling_bytes, "decoding " + file);
  Decoded result{.original = orientation.transposed ? Extent{extent.height, extent.width} : extent,
                 .brightest_of_16_bits = brightest_of_16_bits(bytes, file)};
  const Rgba decoded = decode_rgba(bytes, file);
  if (rules > 1) {
    verify_checksums(bytes, file);
    require_range(result.brightest_of_16_bits, 256, file);
  }
  const std::span<const uint8_t> rgba(decoded.get(), 4 * extent.width * extent.height);
  result.fingerprint =
      Checksum().add(std::to_string(extent.width)).add(std::as_bytes(rgba)).value();
  crop_on(rules > 1 ? ground_for(rgba) : 255, decoded.get(), extent, kept, orientation);

  std::vector<uint8_t> resized;
  const ScaledAxis rows = scaled_axis(kept.height, kept, size, framing, orientation.rows_reversed);
  const ScaledAxis columns =
      scaled_axis(kept.width, kept, size, framing, orientation.columns_reversed);
  if (kept.width != size || kept.height != size || rows.scaled != size) {
    resized = scale_to_square(decoded.get(), rows, columns, size, framing.bicubic, rules);
  }
  turn_upright(resized.empty() ? decoded.get() : resized.data(), size, orientation, channels,
               pixels.data());
  return result;
}

std::vector<Decoded> decode_pictures(const FileTree& tree,
                                     std::span<const std::filesystem::path> files, int64_t size,
                                     int64_t channels, std::span<uint8_t> pixels, int64_t rules,
                                     const Framing& framing,
                                     const std::function<void()>& on_picture) {
  require(framing.crop >= 0.01 && framing.crop <= 1, "the crop must be from 0.01 to 1, not {}",
          framing.crop);
  const int64_t image_bytes = size * size * channels;
  std::vector<Decoded> results(files.size());
  std::mutex mutex;
  std::atomic<size_t> next = 0;
  run_in_parallel(get_num_threads(), [&](int) {
    for (size_t i = next++; i < files.size(); i = next++) {
      results[i] = decode_file(tree, files[i], size, channels,
                               pixels.subspan(i * image_bytes, image_bytes), rules, framing);
      const std::scoped_lock lock(mutex);
      on_picture();
    }
  });
  return results;
}

}  // namespace wick::data
