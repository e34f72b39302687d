#pragma once

#include <wick/core/kernels/cpu/packet.hpp>

namespace wick::kernels {

// Σ term(a[i], b[i], …) over i < count, for a term that takes packets as well as floats. Short runs
// are added in float and their sums in double, so that a long sum does not drift.
template <class Term, class... Floats>
  requires(sizeof...(Floats) > 0)
[[gnu::always_inline]] inline double sum_of(int64_t count, const Term& term,
                                            const Floats*... arrays) {
  constexpr int64_t longest_run = 32 * lanes;
  const int64_t whole = count / lanes * lanes;
  double total = 0;
  for (int64_t i = 0; i < whole;) {
    const int64_t end = std::min(i + longest_run, whole);
    Packet even = broadcast(0);  // two chains, since an addition waits for the one before
    Packet odd = broadcast(0);
    for (; i + lanes < end; i += 2 * lanes) {
      even += term(load(arrays + i)...);
      odd += term(load(arrays + i + lanes)...);
    }
    if (i < end) even += term(load(arrays + i)...);
    total += Eigen::internal::predux(even + odd);
    i = end;
  }
  for (int64_t i = whole; i < count; ++i) total += term(arrays[i]...);
  return total;
}

inline double sum_of(int64_t count, const float* values) {
  return sum_of(count, [](auto value) { return value; }, values);
}

}  // namespace wick::kernels
