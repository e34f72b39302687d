#include <algorithm>
#include <cstdlib>
#include <new>
#include <optional>
#include <sstream>
#include <vector>

#include <wick/core/require.hpp>
#include <wick/data/codecs.hpp>

// Static, so that a program with its own copy of stb still links. TGA is left out because it has no
// signature, and would accept files that are no picture at all.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_ONLY_PNM
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition)
// A damaged JPEG may use a table that it never gave, and stb does not clear its memory.
#define STBI_MALLOC(size) std::calloc(1, size)
#define STBI_REALLOC std::realloc
#define STBI_FREE std::free
#include <stb_image.h>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <libexif/exif-data.h>
#include <zlib.h>
#endif

namespace wick::data {
namespace {

using namespace std::string_view_literals;

// stb makes up zeros past the end of some formats, so wick feeds it and notes whether it ran dry.
struct Feed {
  std::string_view left;
  bool ran_dry = false;

  static int read(void* self, char* buffer, int wanted) {
    constexpr int read_ahead = sizeof(stbi__context::buffer_start);
    Feed& feed = *static_cast<Feed*>(self);
    const auto count = static_cast<int>(feed.left.copy(buffer, wanted));
    feed.left.remove_prefix(count);
    if (count < wanted && (count == 0 || wanted != read_ahead)) feed.ran_dry = true;
    return count;
  }
  static void skip(void* self, int count) {
    std::string_view& left = static_cast<Feed*>(self)->left;
    left.remove_prefix(std::min<size_t>(count, left.size()));
  }
  static int at_end(void* self) { return static_cast<Feed*>(self)->left.empty() ? 1 : 0; }
};

const stbi_uc* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const stbi_uc*>(bytes.data());
}

// A PGM's or PPM's header is four words: the format, the width, the height and the value of white.
std::string value_of_white(std::string_view bytes) {
  std::istringstream header(std::string(bytes.substr(0, 4096)));
  std::string word;
  for (int words = 0; words < 4 && header >> word;) {
    if (word.starts_with('#')) {
      std::getline(header, word);
    } else {
      ++words;
    }
  }
  return word;
}

// Empty for the formats that stb reads.
std::optional<Raster> read_without_stb(std::string_view bytes, const std::string& file,
                                       bool with_pixels = false) {
  const std::string_view format = picture_format(bytes);
  if (format == "WebP") return read_webp(bytes, file, with_pixels);
  if (format == "TIFF") return read_tiff(bytes, file, with_pixels);
  if (format == "HEIF") return read_heif(bytes, file, with_pixels);
  return std::nullopt;
}

// A webcam's frames leave out their Huffman tables, and mean those in annex K of the standard.
// stb's encoder writes just these. A file's own tables come later, and so replace them.
std::string with_standard_tables(std::string_view jpeg) {
  static const std::string tables = [] {
    std::string sample;
    const auto append = [](void* text, void* bytes, int count) {
      static_cast<std::string*>(text)->append(static_cast<char*>(bytes), count);
    };
    stbi_write_jpg_to_func(append, &sample, 1, 1, 3, "rgb", 90);
    return std::string(find_jpeg_segment(sample, 0xc4));
  }();
  return std::string(jpeg).insert(jpeg_signature.size(), tables);
}

constexpr std::string_view exif_header = "Exif\0\0"sv;

// A JPEG's or PNG's EXIF block, or else nothing.
std::string_view exif_block(std::string_view bytes) {
  if (bytes.starts_with(jpeg_signature)) {
    // A segment is 0xff, a marker, two bytes of length, and data. Marker 0xda begins the pixels.
    for (size_t at = 2; at + 4 < bytes.size() && bytes[at + 1] != '\xda';) {
      const size_t length = big_endian(bytes.substr(at + 2, 2));
      const std::string_view segment = bytes.substr(at + 4, length);
      if (bytes[at + 1] == '\xe1' && segment.starts_with(exif_header)) return segment;
      at += 2 + length;
    }
  }
  for (const auto& [type, contents, checksum] : png_chunks(bytes)) {
    if (type == "eXIf") return contents;
  }
  return {};
}

// Sets `consumed` to the number of bytes that stb got through. Null if it fails.
Rgba load_with_stb(Feed& feed, Extent& extent, size_t& consumed) {
  stbi_io_callbacks callbacks{Feed::read, Feed::skip, Feed::at_end};
  const size_t size = feed.left.size();
  stbi__context context;
  stbi__start_callbacks(&context, &callbacks, &feed);
  int width = 0;
  int height = 0;
  int channels = 0;
  Rgba pixels(stbi__load_and_postprocess_8bit(&context, &width, &height, &channels, 4),
              stbi_image_free);
  extent = {width, height};
  consumed = size - feed.left.size() - (context.img_buffer_end - context.img_buffer);
  return pixels;
}

// Some cameras leave spare bytes after a JPEG's pixels. Only decoding shows where they start: stb
// stops at the first 0xff 0x00 among them, and gets the picture again without the rest.
Rgba load_or_fail(std::string_view bytes, const std::string& file, Extent& extent) {
  constexpr int most_scans = 16;
  std::string mended;
  if (bytes.starts_with(jpeg_signature)) bytes = mended = with_standard_tables(bytes);
  for (int scans = 0;; ++scans) {
    Feed feed{bytes};
    size_t consumed = 0;
    Rgba pixels = load_with_stb(feed, extent, consumed);
    if (pixels && !feed.ran_dry) return pixels;
    const bool spare = !feed.ran_dry && scans < most_scans && bytes.starts_with(jpeg_signature) &&
                       bytes.substr(0, consumed).ends_with("\xff\0"sv);
    if (!spare) fail_to_decode(bytes, file, stbi_failure_reason(), feed.ran_dry);
    mended = std::string(bytes.substr(0, consumed - 2))
                 .append(bytes.substr(next_jpeg_marker(bytes, consumed)));
    bytes = mended;
  }
}

}  // namespace

Extent picture_extent(std::string_view bytes, const std::string& file) {
  if (const auto raster = read_without_stb(bytes, file)) return raster->extent;
  // PNG's own header gives the size of even a picture that is too large for stb to describe.
  if (bytes.starts_with(png_signature) && bytes.size() >= 24 && bytes.substr(12, 4) == "IHDR") {
    return {static_cast<int64_t>(big_endian(bytes.substr(16, 4))),
            static_cast<int64_t>(big_endian(bytes.substr(20, 4)))};
  }
  const auto size = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(as_unsigned(bytes), size, &width, &height, &channels) == 0) {
    // Decoding stops at the same place, and says why.
    Extent ignored;
    load_or_fail(bytes, file, ignored);
    fail_to_decode(bytes, file, "its header cannot be read", false);
  }
  // stb would read the others too dark, or with their bytes swapped.
  require(!bytes.starts_with('P') || value_of_white(bytes) == "255",
          "{} is a PGM or PPM picture whose values do not run to 255. Convert it to PNG", file);
  return {width, std::abs(int64_t{height})};  // a BMP stored from the top has a negative height
}

Rgba decode_rgba(std::string_view bytes, const std::string& file) {
  Extent extent;
  Rgba pixels(nullptr, std::free);
  if (const auto raster = read_without_stb(bytes, file, true)) {
    extent = raster->extent;
    pixels.reset(static_cast<uint8_t*>(std::malloc(raster->rgba.size())));
    if (!pixels) throw std::bad_alloc();
    std::ranges::transform(raster->rgba, pixels.get(), [](uint16_t value) { return value >> 8; });
  } else {
    pixels = load_or_fail(bytes, file, extent);
  }
  const Extent claimed = picture_extent(bytes, file);
  require(extent.width == claimed.width && extent.height == claimed.height,
          "{} is damaged: it has two sizes", file);
  return pixels;
}

std::vector<uint16_t> decode_rgba16(std::string_view bytes, const std::string& file) {
  if (picture_format(bytes) == "TIFF") {
    return read_tiff(bytes, file, read_tiff(bytes, file, false).has_16_bits).rgba;
  }
  const auto size = static_cast<int>(bytes.size());
  if (stbi_is_16_bit_from_memory(as_unsigned(bytes), size) == 0) return {};
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::unique_ptr<stbi_us, void (*)(void*)> rgba(
      stbi_load_16_from_memory(as_unsigned(bytes), size, &width, &height, &channels, 4),
      stbi_image_free);
  if (!rgba) return {};  // decode_rgba says why
  return {rgba.get(), rgba.get() + int64_t{4} * width * height};
}

void verify_checksums([[maybe_unused]] std::string_view bytes,
                      [[maybe_unused]] const std::string& file) {
#ifndef WICK_HEADER_ONLY_DEPENDENCIES
  for (const auto& [type, contents, checksum] : png_chunks(bytes)) {
    if (type != "IHDR" && type != "PLTE" && type != "IDAT") continue;
    // The checksum covers the type and the contents, which lie end to end.
    require(crc32(0, as_unsigned(type), type.size() + contents.size()) == checksum,
            "{} is damaged: its pixels do not match their checksum", file);
  }
#endif
}

int exif_orientation(std::string_view bytes, const std::string& file) {
  const std::optional<Raster> raster = read_without_stb(bytes, file);
  std::string block(raster ? raster->exif : exif_block(bytes));
  if (block.empty()) return raster ? std::clamp(raster->orientation, 1, 8) : 1;
  // libexif looks for this header. A PNG has none, and a WebP may.
  if (bytes.starts_with(png_signature) || !block.starts_with(exif_header)) {
    block = std::string(exif_header) + block.substr(0, 65'000);
  }
#ifdef WICK_HEADER_ONLY_DEPENDENCIES
  fail(
      "{} has EXIF data that may turn it, which this build cannot read "
      "(WICK_HEADER_ONLY_DEPENDENCIES is on). Save it upright and without EXIF",
      file);
#else
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(as_unsigned(block), block.size()), exif_data_unref);
  if (!exif) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
#endif
}

}  // namespace wick::data
