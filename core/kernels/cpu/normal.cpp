#include <numbers>

#include <wick/core/kernels/cpu/normal.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

namespace wick::kernels {
namespace {

// cos x = sin(π/2 − x) = sin(x − 3π/2), by Taylor's series, for x from 0 to 2π. Each constant is
// followed by its rounding error, so that a result near zero keeps its digits.
double cosine(double x) {
  constexpr double pi = std::numbers::pi;
  const double r =
      x < pi ? pi / 2 - x + 6.123233995736766e-17 : x - 3 * pi / 2 - 1.8369701987210297e-16;
  double series = 1;
#pragma GCC unroll 10
  for (int n = 20; n > 0; n -= 2) series = 1 - series * (r * r * (1.0 / (n * (n + 1))));
  return r * series;
}

}  // namespace

[[gnu::flatten]] void draw_normal(Random& random, std::span<float> values) {
  constexpr int block = 256;
  using Block = Eigen::Array<double, block, 1>;
  Block rests = Block::Ones();
  Block angles;
  for_each_piece({0, std::ssize(values)}, block, [&](Range some) {
    for (int64_t i = 0; i < some.size(); ++i) {
      rests[i] = 1 - random.uniform();
      angles[i] = 2 * std::numbers::pi * random.uniform();
    }
    // In one pass, each root would wait for its logarithm.
    const Block radii = Block(-2 * rests.log()).sqrt();
    for_each_element(some.size(), [&, to = &values[some.begin]](int64_t i) {
      to[i] = static_cast<float>(radii[i] * cosine(angles[i]));
    });
  });
}

}  // namespace wick::kernels
