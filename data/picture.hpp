#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <wick/data/band.hpp>
#include <wick/data/conventions.hpp>
#include <wick/data/dataset.hpp>
#include <wick/data/fingerprint.hpp>

namespace wick::data {

// Whether the extension is that of a picture, even in a format that wick cannot decode.
bool is_picture_name(const std::filesystem::path& file);

struct Decoded {
  Extent original;  // upright
  Fingerprint fingerprint = {};
  DeepValues values = {};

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
// An Error that lists those messages, unless all are empty.
void require_no_failures(std::vector<std::string> failures);

// The PNG file of `pixels` (height, width, channels).
std::string encode_png(std::span<const uint8_t> pixels, Extent extent, int64_t channels);

// The same framing for images (N, H, W, C) that came as arrays, and their fingerprints, which are
// those that they would have as picture files.
Dataset frame_images(const Dataset& images, int64_t size, const Framing& framing,
                     bool for_random_crops);
std::vector<Fingerprint> fingerprints_of(const Dataset& images);

// An Error unless pictures can be decoded to this size and number of channels.
void check_picture_shape(int64_t size, int64_t channels, const Framing& framing = {});

// The grey of three bytes of red, green and blue, by ITU-R BT.601.
constexpr uint8_t luma(const uint8_t* rgb) {
  return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
}

}  // namespace wick::data
