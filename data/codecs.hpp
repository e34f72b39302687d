#pragma once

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

}  // namespace wick::data
