#pragma once

#include <array>

#include "../counted.hpp"

namespace solution {

using lesson::Counted;

// Winograd's F(2, 3). Both outputs use the two middle products, one their sum and the other their
// difference.
inline std::array<Counted, 2> two_outputs(std::array<Counted, 4> d, std::array<Counted, 3> g) {
  const Counted m0 = (d[0] - d[2]) * g[0];
  const Counted m1 = (d[1] + d[2]) * half(g[0] + g[1] + g[2]);
  const Counted m2 = (d[2] - d[1]) * half(g[0] - g[1] + g[2]);
  const Counted m3 = (d[1] - d[3]) * g[2];
  return {m0 + m1 + m2, m1 - m2 - m3};
}

}  // namespace solution
