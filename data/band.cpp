#include <algorithm>
#include <vector>

#include <wick/core/require.hpp>
#include <wick/data/band.hpp>

namespace wick::data {
namespace {

int64_t width_of(Band band) { return band.high - band.low; }
Band joined(Band a, Band b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

}  // namespace

DeepValues::DeepValues(std::span<const uint16_t> rgba) {
  const size_t step = (rgba.size() / 10'000) | 1U;  // odd, to meet every channel
  std::vector<uint16_t> sample;
  for (size_t i = 0, counted = 0; i < rgba.size(); ++i) {
    if (i % 4 == 3 || rgba[i] == 0 || rgba[i] == UINT16_MAX) continue;
    all = joined(all, {rgba[i], rgba[i]});
    if (counted++ % step == 0) sample.push_back(rgba[i]);
  }
  if (sample.empty()) return;
  std::ranges::sort(sample);
  const size_t outliers = sample.size() / 50;
  most = {sample[outliers], sample[sample.size() - 1 - outliers]};
}

void DeepValues::add(const DeepValues& other) {
  all = joined(all, other.all);
  most = joined(most, other.most);
}

Band DeepValues::best_band() const {
  const bool is_narrow = width_of(most) < 32 * 256 && width_of(all) < 128 * 256;
  return is_narrow && width_of(all) > 0 ? all : Band();
}

void DeepValues::require_shown_by(Band band, const std::string& what, int64_t least_shades) const {
  if (width_of(all) < 0) return;
  require(
      all.high >= band.low && all.low <= band.high,
      "{} has 16-bit values from {} to {}, and the weights were trained on {} to {}. Convert it "
      "to their scale",
      what, all.low, all.high, band.low, band.high);
  // A picture that is all of one shade loses nothing.
  require(width_of(most) < 4 || 256 * width_of(most) >= least_shades * width_of(band),
          "{} has nearly all its 16-bit values between {} and {}, which would look all alike, "
          "as {} is black and {} is white.\nClip all the pictures to one range that "
          "matters, and save that range as 8 bits",
          what, most.low, most.high, band.low, band.high);
}

void stretch(std::span<const uint16_t> rgba, Band band, std::span<uint8_t> bytes) {
  for (size_t i = 0; i < rgba.size(); ++i) {
    const int64_t shade = (rgba[i] - band.low) * 256 / (width_of(band) + 1);
    if (i % 4 != 3) bytes[i] = std::clamp<int64_t>(shade, 0, 255);
  }
}

}  // namespace wick::data
