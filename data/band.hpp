#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <wick/data/dataset.hpp>

// Turning 16-bit values into bytes. Scans and thermal cameras use a narrow band of the range, so
// the upper bytes alone would be all alike. One band serves a whole data set, since stretching each
// picture by itself would erase the differences between them.

namespace wick::data {

// The values of some 16-bit pictures. 0 and 65535 mark what was not measured, and do not count.
struct DeepValues {
  static constexpr Band none = {UINT16_MAX, 0};
  Band all = none;
  Band most = none;  // without each picture's darkest and lightest 2%

  DeepValues() = default;
  explicit DeepValues(std::span<const uint16_t> rgba);
  void add(const DeepValues& other);

  // Their own band if that keeps many more shades, and otherwise the whole range.
  Band best_band() const;
  // An Error if `band` would leave them fewer than so many shades. `what` is for the message.
  void require_shown_by(Band band, const std::string& what, int64_t least_shades = 1) const;
};

// Sets the colours of `bytes` from those of `rgba`, so that `band` runs from black to white.
void stretch(std::span<const uint16_t> rgba, Band band, std::span<uint8_t> bytes);

}  // namespace wick::data
