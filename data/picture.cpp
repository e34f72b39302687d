#include <algorithm>
#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <set>

#include <wick/core/device.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/codecs.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>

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

// Packs the centre square of RGBA pixels into RGB over white, at the start of the same buffer.
// Where the margins are uneven, the wider one ends up at the right or bottom of the upright
// picture.
void crop_on_white(uint8_t* pixels, Extent extent, Orientation orientation) {
  const int64_t side = std::min(extent.width, extent.height);
  const int64_t top = (extent.height - side + (orientation.rows_reversed ? 1 : 0)) / 2;
  const int64_t left = (extent.width - side + (orientation.columns_reversed ? 1 : 0)) / 2;
  uint8_t* to = pixels;
  for (int64_t y = top; y < top + side; ++y) {
    const uint8_t* from = pixels + 4 * (y * extent.width + left);
    for (int64_t x = 0; x < side; ++x, from += 4) {
      const int alpha = from[3];
      for (int c = 0; c < 3; ++c) *to++ = (from[c] * alpha + 255 * (255 - alpha) + 127) / 255;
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
                    int64_t channels, std::span<uint8_t> pixels) {
  try {
    return {
        decode_picture(tree.read(file, max_picture_bytes), file.string(), size, channels, pixels),
        ""};
  } catch (const Error& error) {
    return {{}, error.what()};
  }
}

}  // namespace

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

Extent decode_picture(std::string_view bytes, const std::string& file, int64_t size,
                      int64_t channels, std::span<uint8_t> pixels) {
  const Extent extent = picture_extent(bytes, file);
  const double count = static_cast<double>(extent.width) * static_cast<double>(extent.height);
  require(extent.width > 0 && extent.height > 0 && count <= max_picture_pixels,
          "{} claims {}×{} pixels, and the limit is from 1 to {} in all", file, extent.width,
          extent.height, max_picture_pixels);
  const Orientation orientation = exif_orientations.at(exif_orientation(bytes, file) - 1);

  // The result, and the decoder's planes or coefficients beside it.
  constexpr double bytes_per_pixel = 14;
  const MemoryShare share(count * bytes_per_pixel, "decoding " + file);
  const Rgba decoded = decode_rgba(bytes, file);
  crop_on_white(decoded.get(), extent, orientation);

  const int64_t side = std::min(extent.width, extent.height);
  std::vector<uint8_t> resized;
  if (side != size) {
    resized.resize(size * size * 3);
    resize_square(decoded.get(), side, resized.data(), size);
  }
  turn_upright(side == size ? decoded.get() : resized.data(), size, orientation, channels,
               pixels.data());
  return orientation.transposed ? Extent{extent.height, extent.width} : extent;
}

std::vector<Decoded> decode_pictures(const FileTree& tree,
                                     std::span<const std::filesystem::path> files, int64_t size,
                                     int64_t channels, std::span<uint8_t> pixels,
                                     const std::function<void()>& on_picture) {
  const int64_t image_bytes = size * size * channels;
  std::vector<Decoded> results(files.size());
  std::mutex mutex;
  std::exception_ptr other_failure;
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic) num_threads(get_num_threads())
#endif
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    try {
      results[i] =
          decode_file(tree, files[i], size, channels, pixels.subspan(i * image_bytes, image_bytes));
      const std::scoped_lock lock(mutex);
      on_picture();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      other_failure = std::current_exception();
    }
  }
  if (other_failure) std::rethrow_exception(other_failure);
  return results;
}

}  // namespace wick::data
