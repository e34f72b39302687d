#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <wick/data/scaling.hpp>

// Telling a picture's copies from other pictures, also after they were scaled or compressed.

namespace wick::data {

// How a whole picture looks. Weights store these bytes, so their meaning must never change.
struct Appearance {
  // A bit for each of 8×8 tiles, set where its main diagonal is clearly the lighter, or the darker.
  uint64_t lighter = 0, darker = 0;
  uint16_t width = 0, height = 0;      // 0 if the picture is to be known by its pixels alone
  std::array<uint8_t, 25> shades{};    // 5×5, in grey
  std::array<uint8_t, 2> colour = {};  // the mean blue and red, less the grey; 0 for a grey picture
  uint8_t is_lossy = 0;                // its format is, as JPEG is

  bool is_blank() const { return width == 0; }
  bool operator==(const Appearance&) const = default;
  // Any order will do, and an older libc++ has no <=> for arrays.
  std::strong_ordering operator<=>(const Appearance& other) const {
    return std::memcmp(this, &other, sizeof other) <=> 0;
  }
};

Appearance appearance_of(const PixelView& upright, bool is_lossy);

struct Fingerprint {
  uint64_t pixels = 0;  // a hash of them as they are stored, the same in any lossless format
  Appearance appearance = {};
  uint64_t group = pixels;  // the least such hash among the picture's copies

  auto operator<=>(const Fingerprint&) const = default;
};

uint64_t hash_pixels(std::span<const uint8_t> rgba, int64_t width);

// Finds a picture's copies among many, in a time that grows with the logarithm of their number.
class CopyFinder {
 public:
  explicit CopyFinder(std::span<const Fingerprint> pictures);

  // Their places among the pictures, the most alike first.
  std::vector<int64_t> copies_of(const Appearance& picture) const;

 private:
  struct Node {
    Appearance appearance;
    int64_t place;
    size_t axis = 0;
  };
  void build(std::span<Node> nodes);

  std::vector<Node> tree_;
};

// Gives copies of each other one `group`. Very many that look alike are no copies but, say, shots
// from a fixed camera, and their appearances are made blank.
void group_copies(std::span<Fingerprint> pictures);

// Whether most of some class's pictures have a twin in another class: one of the same size, format
// and look, but with other pixels. Such are a part with and without a scratch, or sharp and
// blurred.
bool has_twin_classes(std::span<const Fingerprint> pictures, std::span<const int64_t> labels);

}  // namespace wick::data
