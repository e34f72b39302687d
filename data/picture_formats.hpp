#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// What can be told of a picture's file without decoding it.

namespace wick::data {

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
