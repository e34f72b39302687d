#pragma once

#include <span>

#include <wick/core/random.hpp>

namespace wick::kernels {

// What random.normal() gives, once for each element, but computed in packets.
void draw_normal(Random& random, std::span<float> values);

}  // namespace wick::kernels
