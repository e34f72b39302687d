#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include <unsupported/Eigen/SpecialFunctions>

#include <wick/core/kernels/cpu/packet.hpp>

// The functions of <cmath> that formula/primitives.hpp uses, for packets. Each is within a few
// units in the last place (a few dozen beside a zero of sin or cos), and gives NaN for NaN.

namespace wick::kernels::packet_math {

using Bits [[gnu::vector_size(sizeof(Packet))]] = int32_t;
using UnsignedBits [[gnu::vector_size(sizeof(Packet))]] = uint32_t;
constexpr int mantissa_bits = 23;
constexpr int sign_bit = 31;
// Adding this rounds a float to a whole number, and leaves that number in the lowest bits.
constexpr float rounder = 0x1.8p23F;

// c₀ + x·(c₁ + x·(c₂ + …))
template <class... Rest>
Packet polynomial(Packet x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return broadcast(static_cast<float>(first));
  } else {
    return static_cast<float>(first) + x * polynomial(x, rest...);
  }
}

inline Packet fabs(Packet x) { return Eigen::internal::pabs(x); }
inline Packet log(Packet x) { return Eigen::internal::plog(x); }
inline Packet sin(Packet x) { return Eigen::internal::psin(x); }
inline Packet cos(Packet x) { return Eigen::internal::pcos(x); }
inline Packet floor(Packet x) { return Eigen::internal::pfloor(x); }
inline Packet rint(Packet x) { return Eigen::internal::print(x); }

// Eigen's versions of these two clamp x first, which loses a NaN.
inline Packet tanh(Packet x) { return x == x ? Eigen::internal::ptanh(x) : x; }
inline Packet erf(Packet x) {
  return x == x ? Eigen::internal::scalar_erf_op<float>().packetOp(x) : x;
}

// The compiler makes one instruction of this. Eigen's is an approximation that fails at infinity.
inline Packet sqrt(Packet x) {
  for (int lane = 0; lane < lanes; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

// Eigen has no version of this for packets.
inline Packet erfc(Packet x) {
  for (int lane = 0; lane < lanes; ++lane) x[lane] = std::erfc(x[lane]);
  return x;
}

inline Packet pow(Packet x, Packet y) {
  for (int lane = 0; lane < lanes; ++lane) x[lane] = std::pow(x[lane], y[lane]);
  return x;
}

constexpr float moderate = 4096;

// sin(x + quarters·π/2) for |x| below `moderate`. With x = n·π/2 + r, it is ±sin r or ±cos r.
// Eigen's takes any x, but branches on its size, which keeps packets from being woven together.
inline Packet moderate_sine(Packet x, uint32_t quarters) {
  constexpr double half_pi = std::numbers::pi / 2;
  constexpr float high = 0x1.92p0F;  // two short parts of π/2, so that n times them is exact
  constexpr float middle = 0x1.fb4p-12F;
  constexpr auto low = static_cast<float>(half_pi - high - middle);

  const Packet rounded = x * static_cast<float>(1 / half_pi) + rounder;
  const Packet n = rounded - rounder;
  const Packet r = ((x - n * high) - n * middle) - n * low;
  const Packet sine = r * polynomial(r * r, 1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880);
  const Packet cosine = polynomial(r * r, 1, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320);
  const UnsignedBits quadrant = std::bit_cast<UnsignedBits>(rounded) + quarters;
  const auto is_odd = std::bit_cast<Bits>(quadrant << sign_bit) < 0;
  const UnsignedBits negation = quadrant / 2 << sign_bit;  // in the second half of each turn
  const Packet in_first_half = is_odd ? cosine : sine;
  return std::bit_cast<Packet>(std::bit_cast<UnsignedBits>(in_first_half) ^ negation);
}

// eˣ = 2ⁿ·eʳ, where n = round(x / ln 2) and r = x − n·ln 2 is small enough for Taylor's series.
// Unlike Eigen's, this overflows to infinity where the reference does.
inline Packet exp(Packet x) {
  // n + 126 is the exponent field of 2ⁿ⁻¹, which unlike 2ⁿ is finite whenever eˣ is.
  constexpr float biased_rounder = rounder + 126;
  constexpr float ln2_high = 2839.0F / 4096;  // short, so that n times it is exact
  constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);

  // As with std::min and std::max, a NaN in the first argument comes through.
  x = Eigen::internal::pmin(Eigen::internal::pmax(x, broadcast(-87.5F)), broadcast(89));
  const Packet rounded = x * std::numbers::log2e_v<float> + biased_rounder;
  const Packet n = rounded - biased_rounder;
  const Packet r = (x - n * ln2_high) - n * ln2_low;
  const auto half_power =
      std::bit_cast<Packet>(std::bit_cast<UnsignedBits>(rounded) << mantissa_bits);
  return half_power * polynomial(r, 2, 2, 1, 2.0 / 6, 2.0 / 24, 2.0 / 120, 2.0 / 720, 2.0 / 5040);
}

// eˣ − 1. Near 0 the subtraction would cancel, so Taylor's series takes over.
inline Packet expm1(Packet x) {
  const Packet series = x * polynomial(x, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720,
                                       1.0 / 5040, 1.0 / 40320);
  const Packet far_from_zero = exp(x) - 1;
  return fabs(x) < 0.5F ? series : far_from_zero;
}

// With 1 + x = 2ⁿ·(1 + f), and 1 + f between √½ and √2:
//
//   log(1 + x) = n·ln 2 + 2·(s + s³/3 + s⁵/5 + …)        s = f / (2 + f)
inline Packet log1p(Packet x) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  constexpr auto root_half = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const Bits n =
      std::bit_cast<Bits>(std::bit_cast<UnsignedBits>(1 + x) - root_half) >> mantissa_bits;
  // 2⁻ⁿ may be too small for a float, but 4·2⁻ⁿ is not. The rounded 1 + x stays out of f.
  const auto scale = std::bit_cast<Packet>(std::bit_cast<uint32_t>(4.0F) -
                                           (std::bit_cast<UnsignedBits>(n) << mantissa_bits));
  const Packet f = (0.25F * x) * scale + (0.25F * scale - 1);
  const Packet s = f / (2 + f);
  const Packet y = __builtin_convertvector(n, Packet) * std::numbers::ln2_v<float> +
                   s * polynomial(s * s, 2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9);
  const Packet outside = x == -1 ? broadcast(-infinity) : broadcast(NAN);
  const Packet inside = x < infinity ? y : x;
  return x > -1 ? inside : outside;
}

// Squaring e^(x/2) keeps these finite as far as they should be.
inline Packet cosh(Packet x) {
  const Packet root = exp(0.5F * fabs(x));
  return 0.5F * root * root + 0.5F / (root * root);
}

inline Packet sinh(Packet x) {
  const Packet root = exp(0.5F * fabs(x));
  const Packet size = 0.5F * root * root - 0.5F / (root * root);
  const Packet series = x * polynomial(x * x, 1, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880);
  const Packet far_from_zero = x < 0 ? -size : size;
  return fabs(x) < 1 ? series : far_from_zero;
}

// asinh a = log(a + √(1 + a²)), rearranged so that it neither cancels near 0 nor overflows.
inline Packet asinh(Packet x) {
  const Packet a = fabs(x);
  const auto is_large = a > 1e9F;
  const Packet logarithm = log1p(is_large ? a : a + a * a / (1 + sqrt(1 + a * a)));
  const Packet size = is_large ? logarithm + std::numbers::ln2_v<float> : logarithm;
  return x < 0 ? -size : size;
}

// atan a = θ + atan t, where θ is 0, π/4 or π/2, whichever makes |t| at most tan(π/8).
inline Packet atan(Packet x) {
  constexpr float pi = std::numbers::pi_v<float>;
  constexpr float root2 = std::numbers::sqrt2_v<float>;
  const Packet a = fabs(x);
  const auto is_large = a > root2 + 1;
  const auto is_middle = a > root2 - 1;
  Packet t = is_middle ? (a - 1) / (a + 1) : a;
  Packet angle = is_middle ? broadcast(pi / 4) : 0;
  t = is_large ? -1 / a : t;
  angle = is_large ? pi / 2 : angle;
  const Packet size = angle + t * polynomial(t * t, 1, -1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9,
                                             -1.0 / 11, 1.0 / 13, -1.0 / 15);
  return x < 0 ? -size : size;
}

}  // namespace wick::kernels::packet_math
