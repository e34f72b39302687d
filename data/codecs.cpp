#include <algorithm>
#include <array>
#include <new>
#include <sstream>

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
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_STATIC
#define STBIR_ASSERT(condition)
#include <stb_image.h>
#include <stb_image_resize.h>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <libexif/exif-data.h>
#endif

namespace wick::data {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view format;
};

constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";
constexpr std::string_view jpeg_signature = "\xff\xd8";

constexpr std::array<Signature, 6> readable{{{0, png_signature, "PNG"},
                                             {0, jpeg_signature, "JPEG"},
                                             {0, "BM", "BMP"},
                                             {0, "GIF8", "GIF"},
                                             {0, "P5", "PGM"},
                                             {0, "P6", "PPM"}}};

constexpr std::array<Signature, 11> unreadable{{{8, "WEBP", "WebP"},
                                                {4, "ftypavi", "AVIF"},
                                                {4, "ftyphe", "HEIC"},
                                                {4, "ftypmif", "HEIC"},
                                                {0, "II*\0"sv, "TIFF"},
                                                {0, "MM\0*"sv, "TIFF"},
                                                {4, "JXL ", "JPEG XL"},
                                                {4, "jP  ", "JPEG 2000"},
                                                {0, "P2", "plain-text PGM"},
                                                {0, "P3", "plain-text PPM"},
                                                {0, "<svg", "SVG"}}};

template <size_t count>
std::string_view format_of(std::string_view bytes, const std::array<Signature, count>& signatures) {
  for (const auto& [offset, signature, format] : signatures) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(signature)) return format;
  }
  return {};
}

[[noreturn]] void fail_to_decode(std::string_view bytes, const std::string& file,
                                 const char* reason) {
  require(!bytes.empty(), "{} is empty", file);
  if (const std::string_view format = format_of(bytes, readable); !format.empty()) {
    fail("{} is a truncated, damaged or unusual {} file ({})", file, format,
         reason ? reason : "it cannot be decoded");
  }
  const std::string_view format = format_of(bytes, unreadable);
  require(format.empty(), "{} is a {} picture, which wick cannot read. Convert it to PNG or JPEG",
          file, format);
  const size_t start = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  require(start == std::string_view::npos || bytes[start] != '<',
          "{} is a web page (HTML or XML), not a picture. Download the picture itself", file);
  fail("{} is not a JPEG, PNG, BMP, GIF, PGM or PPM picture. Convert it to one", file);
}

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

size_t big_endian(std::string_view digits) {
  size_t number = 0;
  for (const uint8_t digit : digits) number = 256 * number + digit;
  return number;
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

// A JPEG's or PNG's EXIF block, starting with the header that libexif looks for, or else nothing.
std::string exif_block(std::string_view bytes) {
  constexpr std::string_view header = "Exif\0\0"sv;
  if (bytes.starts_with(jpeg_signature)) {
    // A segment is 0xff, a marker, two bytes of length, and data. Marker 0xda begins the pixels.
    for (size_t at = 2; at + 4 < bytes.size() && bytes[at + 1] != '\xda';) {
      const size_t length = big_endian(bytes.substr(at + 2, 2));
      const std::string_view segment = bytes.substr(at + 4, length);
      if (bytes[at + 1] == '\xe1' && segment.starts_with(header)) return std::string(segment);
      at += 2 + length;
    }
  } else if (bytes.starts_with(png_signature)) {
    // A chunk is four bytes of length, four of type, data, and four of checksum.
    for (size_t at = png_signature.size(); at + 8 < bytes.size();) {
      const size_t length = big_endian(bytes.substr(at, 4));
      if (bytes.substr(at + 4, 4) == "eXIf") {
        return std::string(header).append(bytes.substr(at + 8, std::min<size_t>(length, 65'000)));
      }
      at += 12 + length;
    }
  }
  return {};
}

}  // namespace

Extent picture_extent(std::string_view bytes, const std::string& file) {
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
    fail_to_decode(bytes, file, "its header cannot be read");
  }
  // stb would read the others too dark, or with their bytes swapped.
  require(!bytes.starts_with('P') || value_of_white(bytes) == "255",
          "{} is a PGM or PPM picture whose values do not run to 255. Convert it to PNG", file);
  return {width, std::abs(int64_t{height})};  // a BMP stored from the top has a negative height
}

Rgba decode_rgba(std::string_view bytes, const std::string& file) {
  constexpr stbi_io_callbacks callbacks{Feed::read, Feed::skip, Feed::at_end};
  Feed feed{bytes};
  int width = 0;
  int height = 0;
  int channels = 0;
  Rgba pixels(stbi_load_from_callbacks(&callbacks, &feed, &width, &height, &channels, 4),
              stbi_image_free);
  require(!feed.ran_dry, "{} is truncated: it ends before its last pixel", file);
  if (!pixels) fail_to_decode(bytes, file, stbi_failure_reason());
  const Extent claimed = picture_extent(bytes, file);
  require(width == claimed.width && height == claimed.height, "{} is damaged: it has two sizes",
          file);
  return pixels;
}

void resize_square(const uint8_t* from, int64_t from_size, uint8_t* to, int64_t to_size) {
  const auto in = static_cast<int>(from_size);
  const auto out = static_cast<int>(to_size);
  // The triangle filter is what Pillow and torchvision call bilinear.
  if (stbir_resize_uint8_generic(from, in, in, 0, to, out, out, 0, 3, STBIR_ALPHA_CHANNEL_NONE, 0,
                                 STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR,
                                 nullptr) == 0) {
    throw std::bad_alloc();
  }
}

int exif_orientation(std::string_view bytes, [[maybe_unused]] const std::string& file) {
  const std::string block = exif_block(bytes);
  if (block.empty()) return 1;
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
