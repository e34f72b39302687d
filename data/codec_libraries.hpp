#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <wick/data/codecs.hpp>

// The formats that stb lacks. Linking their libraries would slow the start of every command, so
// each is loaded with the first picture that needs it.

namespace wick::data {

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

}  // namespace wick::data
