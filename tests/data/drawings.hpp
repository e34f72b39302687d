#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include <wick/core/random.hpp>
#include <wick/tests/data/samples.hpp>

// Pictures that a test draws for itself.

namespace wick::test {

// A PPM file with value(y, x, channel) in each place.
std::string draw(int width, int height, const auto& value) {
  std::string ppm = fmt::format("P6 {} {} 255\n", width, height);
  for (int i = 0; i < 3 * width * height; ++i) {
    ppm += static_cast<char>(value(i / 3 / width, i / 3 % width, i % 3));
  }
  return ppm;
}

// One seed gives the same smooth grey picture at any size.
inline std::string waves(uint64_t seed, int width, int height) {
  std::array<double, 9> numbers{};
  Random random(seed);
  for (double& number : numbers) number = 20 * random.uniform() - 10;
  return draw(width, height, [&](int y, int x, int) {
    double shade = 128;
    for (size_t i = 0; i < numbers.size(); i += 3) {
      shade += 40 * std::sin(numbers[i] * (y + 0.5) / height + numbers[i + 1] * (x + 0.5) / width +
                             numbers[i + 2]);
    }
    return std::lround(shade);
  });
}

// A PNG file of one row of 16-bit greys, not compressed.
inline std::string deep_png(const std::vector<int>& greys) {
  const auto big = [](uint32_t number) { return idx({number}, "").substr(4); };
  const auto chunk = [&](const std::string& typed) {
    uint32_t crc = ~0U;
    for (const uint8_t byte : typed) {
      crc ^= byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * 0xedb88320);
    }
    return big(typed.size() - 4) + typed + big(~crc);
  };
  std::string row(1, 0);
  for (const int grey : greys) row += big(grey).substr(2);
  uint32_t sum = 1;
  uint32_t sum_of_sums = 0;
  for (const uint8_t byte : row) {
    sum = (sum + byte) % 65521;
    sum_of_sums = (sum_of_sums + sum) % 65521;
  }
  const std::string length = big(row.size());
  const std::string block{0x78,
                          1,
                          1,
                          length[3],
                          length[2],
                          static_cast<char>(~length[3]),
                          static_cast<char>(~length[2])};
  return "\x89PNG\r\n\x1a\n" +
         chunk("IHDR" + big(greys.size()) + big(1) + std::string{16, 0, 0, 0, 0}) +
         chunk("IDAT" + block + row + big((sum_of_sums << 16) + sum)) + chunk("IEND");
}

}  // namespace wick::test
