#pragma once

#include <cstdint>
#include <vector>

namespace wick::data {

// Scales a square of RGB pixels with the antialiasing filter that Pillow and torchvision call
// bilinear. `rules` is as in LoadOptions.
std::vector<uint8_t> scale_square(const uint8_t* rgb, int64_t side, int64_t size, int64_t rules);

}  // namespace wick::data
