#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <wick/data/dataset.hpp>

namespace wick::data {

using Indices = std::vector<int64_t>;

struct DecodedSplit {
  Dataset dataset;
  std::vector<uint64_t> fingerprints;
};

// Spreads each class evenly through `chosen`, so that its first N are a fair sample.
Indices interleave(const Indices& chosen, std::span<const int64_t> labels);

// A copy of the chosen pictures, interleaved.
DecodedSplit select_pictures(const DecodedSplit& from, const Indices& chosen);

// Moves a fifth of each class out of `train`, given a random number, or lot, for each picture.
// Pictures with the same lot count as one and stay together, even across classes.
DecodedSplit draw_test_split(DecodedSplit& train, const std::vector<uint64_t>& lots);

}  // namespace wick::data
