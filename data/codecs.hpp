#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Decoding a picture of any format that wick reads. `file` is for messages.

namespace wick::data {

struct Extent {
  int64_t width = 0, height = 0;
};

// From the header alone.
Extent picture_extent(std::string_view bytes, const std::string& file);

// Red, green, blue and alpha, a byte each, row by row.
using Rgba = std::unique_ptr<uint8_t, void (*)(void*)>;
Rgba decode_rgba(std::string_view bytes, const std::string& file);

// The same for a PNG or TIFF with 16 bits a channel, and nothing for any other picture.
std::vector<uint16_t> decode_rgba16(std::string_view bytes, const std::string& file);

// An Error if a PNG's pixels do not match their checksums, which stb does not look at.
void verify_checksums(std::string_view bytes, const std::string& file);

// From 1 to 8, where 1 is upright.
int exif_orientation(std::string_view bytes, const std::string& file);

// The formats that stb lacks. Linking their libraries would slow the start of every command, so
// each is loaded with the first picture that needs it.

struct Raster {
  Extent extent;
  int orientation = 1;    // as EXIF counts them, unless `exif` says
  std::string exif = {};  // a whole block
  bool has_16_bits = false;
  std::vector<uint16_t> rgba = {};  // up to 65535, whatever the bits. Empty without `with_pixels`
};

// Of a file with several pictures, these give the first or the main one. `file` is for messages.
Raster read_webp(std::string_view bytes, const std::string& file, bool with_pixels);
Raster read_tiff(std::string_view bytes, const std::string& file, bool with_pixels);
Raster read_heif(std::string_view bytes, const std::string& file, bool with_pixels);  // and AVIF

// What can be told of a picture's file without decoding it.

constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";
constexpr std::string_view jpeg_signature = "\xff\xd8";

// Such as "PNG" or "WebP", by the file's signature. Empty unless wick reads that format.
std::string_view picture_format(std::string_view bytes);

size_t big_endian(std::string_view digits);

struct PngChunk {
  std::string_view type, contents;
  size_t checksum;
};

// None if the bytes are no PNG.
std::vector<PngChunk> png_chunks(std::string_view bytes);

// Where the next marker that ends a stretch of pixels starts, or else the number of bytes.
size_t next_jpeg_marker(std::string_view bytes, size_t from);

// The same JPEG without the padding that may stand before its markers, which stb stumbles over.
std::string without_jpeg_padding(std::string_view bytes);

// The first segment with this marker, from its 0xff on, or else nothing.
std::string_view find_jpeg_segment(std::string_view bytes, uint8_t marker);

// Says what the file is instead of a picture that wick reads. `reason` is stb's, and may be null.
[[noreturn]] void fail_to_decode(std::string_view bytes, const std::string& file,
                                 const char* reason, bool ended_early);

}  // namespace wick::data
