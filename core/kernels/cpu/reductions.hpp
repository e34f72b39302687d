#pragma once

#include <wick/core/kernels/cpu/packet.hpp>

namespace wick::kernels {

// Σ term(i) over i < count. Runs of terms are added in packets, 16 to a lane, and the runs' sums
// in double, so that a long sum does not drift.
template <class Term>
[[gnu::always_inline]] inline double sum_of(int64_t count, const Term& term) {
  using Doubles [[gnu::vector_size(2 * sizeof(Packet))]] = double;
  const int64_t whole = count / lanes * lanes;
  Doubles totals = {};
  for (int64_t first = 0; first < whole;) {
    Packet run = broadcast(0);
    for (const int64_t end = std::min(first + 16 * lanes, whole); first < end; first += lanes) {
      float terms[lanes];
      for_each_element(lanes, [&](int64_t lane) { terms[lane] = term(first + lane); });
      run += load(terms);
    }
    totals += __builtin_convertvector(run, Doubles);
  }
  double total = 0;
  if (whole > 0) {
#pragma omp simd reduction(+ : total)
    for (int lane = 0; lane < lanes; ++lane) total += totals[lane];
  }
  for (int64_t i = whole; i < count; ++i) total += term(i);
  return total;
}

}  // namespace wick::kernels
