#pragma once

#include <cstdint>
#include <vector>

#include <wick/data/manifest.hpp>

namespace wick::data {

// Spreads each class evenly through `chosen`, so that its first N are a fair sample.
Indices interleave(const Indices& chosen, const Manifest& manifest);

// Moves a fifth of each class from training to testing, given a random key for each picture.
// Pictures with the same key count as one and stay together, even across classes.
void draw_test_split(Manifest& manifest, const std::vector<uint64_t>& keys);

}  // namespace wick::data
