#pragma once

#include <span>

#include <wick/core/random.hpp>

namespace wick::kernels {

// What random.normal() gives, once for each element, but computed in packets. About one element in
// 10⁸ differs in its last bit.
void draw_normal(Random& random, std::span<float> values);

}  // namespace wick::kernels
