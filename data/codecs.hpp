#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

// The calls into stb and libexif. `file` is for messages.

namespace wick::data {

struct Extent {
  int64_t width = 0, height = 0;
};

// From the header alone.
Extent picture_extent(std::string_view bytes, const std::string& file);

// Red, green, blue and alpha, a byte each, row by row.
using Rgba = std::unique_ptr<uint8_t, void (*)(void*)>;
Rgba decode_rgba(std::string_view bytes, const std::string& file);

// Scales a square of RGB pixels with an antialiasing filter.
void resize_square(const uint8_t* from, int64_t from_size, uint8_t* to, int64_t to_size);

// From 1 to 8, where 1 is upright.
int exif_orientation(std::string_view bytes, const std::string& file);

}  // namespace wick::data
