#pragma once

#include <array>

#include <wick/core/kernels/cpu/packet.hpp>

// Winograd's F(4×4, 3×3), as Lavin and Gray (2016) apply it. A 3×3 filter g turns a 6×6 patch d
// into a 4×4 tile of outputs with 36 multiplications in place of 144:
//
//   y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A
//
// Each function here multiplies one column by one of those matrices, for a packet of channels.

namespace wick::kernels::winograd {

constexpr int tile = 4;
constexpr int filter = 3;
constexpr int patch = tile + filter - 1;
constexpr int planes = patch * patch;

template <size_t Size>
using Column = std::array<Packet, Size>;

//      ⎡ 4   0  −5   0   1   0 ⎤
//      ⎢ 0  −4  −4   1   1   0 ⎥
// Bᵀ = ⎢ 0   4  −4  −1   1   0 ⎥
//      ⎢ 0  −2  −1   2   1   0 ⎥
//      ⎢ 0   2  −1  −2   1   0 ⎥
//      ⎣ 0   4   0  −5   0   1 ⎦
inline Column<patch> times_bt(const Column<patch>& d) {
  const Packet even1 = d[4] - 4 * d[2];
  const Packet odd1 = d[3] - 4 * d[1];
  const Packet even2 = d[4] - d[2];
  const Packet odd2 = d[3] - d[1];
  return {
      4 * d[0] + (d[4] - 5 * d[2]), even1 + odd1, even1 - odd1, even2 + 2 * odd2, even2 - 2 * odd2,
      4 * d[1] + (d[5] - 5 * d[3])};
}

//      ⎡ 1   1   1   1   1   0 ⎤
// Aᵀ = ⎢ 0   1  −1   2  −2   0 ⎥
//      ⎢ 0   1   1   4   4   0 ⎥
//      ⎣ 0   1  −1   8  −8   1 ⎦
inline Column<tile> times_at(const Column<patch>& m) {
  const Packet sum1 = m[1] + m[2];
  const Packet gap1 = m[1] - m[2];
  const Packet sum2 = m[3] + m[4];
  const Packet gap2 = m[3] - m[4];
  return {m[0] + sum1 + sum2, gap1 + 2 * gap2, sum1 + 4 * sum2, gap1 + 8 * gap2 + m[5]};
}

inline Column<patch> times_a(const Column<tile>& y) {
  const Packet even1 = y[0] + y[2];
  const Packet odd1 = y[1] + y[3];
  const Packet even2 = y[0] + 4 * y[2];
  const Packet odd2 = y[1] + 4 * y[3];
  return {y[0], even1 + odd1, even1 - odd1, even2 + 2 * odd2, even2 - 2 * odd2, y[3]};
}

//            ⎡ 6  −4  −4   1   1   0 ⎤
// Gᵀ = 1/24 ·⎢ 0  −4   4   2  −2   0 ⎥
//            ⎣ 0  −4  −4   4   4  24 ⎦
inline Column<filter> times_gt(const Column<patch>& u) {
  constexpr float sixth = 1.0F / 6;
  const Packet sum1 = u[1] + u[2];
  const Packet sum2 = u[3] + u[4];
  return {0.25F * u[0] + sixth * (0.25F * sum2 - sum1),
          sixth * (0.5F * (u[3] - u[4]) - (u[1] - u[2])), sixth * (sum2 - sum1) + u[5]};
}

inline Column<patch> times_g(const Column<filter>& g) {
  constexpr float sixth = 1.0F / 6;
  const Packet even1 = g[0] + g[2];
  const Packet even2 = 0.25F * g[0] + g[2];
  return {0.25F * g[0],
          -sixth * (even1 + g[1]),
          -sixth * (even1 - g[1]),
          sixth * (even2 + 0.5F * g[1]),
          sixth * (even2 - 0.5F * g[1]),
          g[2]};
}

// Y = M X Mᵀ, where `times` multiplies a column by M. X(i, j) is read(i, j), and write(i, j, value)
// is given Y(i, j). The loops are unrolled so that the packets stay in registers.
template <size_t In, size_t Out, class Read, class Write>
[[gnu::always_inline]] inline void transform(Column<Out> (&times)(const Column<In>&),
                                             const Read& read, const Write& write) {
  std::array<Column<Out>, In> half;
#pragma GCC unroll 6
  for (size_t j = 0; j < In; ++j) {
    Column<In> column;
#pragma GCC unroll 6
    for (size_t i = 0; i < In; ++i) column[i] = read(i, j);
    half[j] = times(column);
  }
#pragma GCC unroll 6
  for (size_t i = 0; i < Out; ++i) {
    Column<In> row;
#pragma GCC unroll 6
    for (size_t j = 0; j < In; ++j) row[j] = half[j][i];
    const Column<Out> result = times(row);
#pragma GCC unroll 6
    for (size_t j = 0; j < Out; ++j) write(i, j, result[j]);
  }
}

}  // namespace wick::kernels::winograd
