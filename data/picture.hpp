#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <wick/data/conventions.hpp>
#include <wick/data/dataset.hpp>

namespace wick::data {

// Whether the extension is that of a picture, even in a format that wick cannot decode.
bool is_picture_name(const std::filesystem::path& file);

struct Decoded {
  Extent original;           // upright
  uint64_t fingerprint = 0;  // a hash of the pixels as they are stored
  int64_t brightest_of_16_bits = 0;

  // Width over height, of the part that random crops can reach.
  float aspect() const;
};

// From the headers alone. An Error if it is past the limit.
Extent upright_extent(std::string_view bytes, const std::string& file);

// Fills `pixels` (size, size, channels) with the picture as a viewer shows it: upright, on a plain
// ground, and framed. For `for_random_crops`, see LoadOptions.
Decoded decode_picture(std::string_view bytes, const std::string& file, int64_t size,
                       int64_t channels, std::span<uint8_t> pixels, const Framing& framing = {},
                       const Conventions& conventions = {}, bool for_random_crops = false);

// Calls `decode` for 0, …, count − 1 on all threads. Returns the message of the Error that each
// call threw, which is empty where it threw none.
std::vector<std::string> decode_each(int64_t count, const std::function<void(int64_t)>& decode);

// The PNG file of `pixels` (height, width, channels).
std::string encode_png(std::span<const uint8_t> pixels, Extent extent, int64_t channels);

// An Error if the 16-bit pictures of a data set use too little of their range to survive as bytes.
void require_bright_enough(std::span<const Decoded> pictures, const std::string& folder);

// An Error unless pictures can be decoded to this size and number of channels.
void check_picture_shape(int64_t size, int64_t channels, const Framing& framing = {});

// The grey of three bytes of red, green and blue, by ITU-R BT.601.
constexpr uint8_t luma(const uint8_t* rgb) {
  return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
}

}  // namespace wick::data
