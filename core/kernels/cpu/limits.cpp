#include <array>
#include <chrono>

#include <wick/core/device.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

namespace wick::kernels {
namespace {

double best_seconds(const Split& split, const std::function<void(int, Range)>& work) {
  constexpr int tries = 5;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int i = 0; i < tries; ++i) {
    const auto start = std::chrono::steady_clock::now();
    split.run(work);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

}  // namespace

// Independent multiply-adds on registers alone.
double measure_peak_flops() {
  constexpr int chains = 12;
  constexpr int64_t rounds = 4'000'000;
  const Split split(get_num_threads(), rounds);
  const Scratch results(split.parts() * lanes);
  const double seconds = best_seconds(split, [&](int part, Range) {
    std::array<Packet, chains> x;
    for (int i = 0; i < chains; ++i) x[i] = broadcast(static_cast<float>(part + i));
    for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
      for (Packet& each : x) each = each * 0.75F + 1;
    }
    for (int i = 1; i < chains; ++i) x[0] += x[i];
    store(results.data() + part * lanes, x[0]);
  });
  return static_cast<double>(2 * lanes * chains * rounds * split.parts()) / seconds;
}

// y += x, on arrays too large for the caches.
double measure_memory_bytes_per_second() {
  constexpr int64_t count = 16 << 20;
  const Scratch x = Scratch::zeros(count);
  const Scratch y = Scratch::zeros(count);
  const double seconds = best_seconds(Split(count, 1), [&](int, Range some) {
    floats(y.data() + some.begin, some.size()) += floats(x.data() + some.begin, some.size());
  });
  return static_cast<double>(3 * count * sizeof(float)) / seconds;
}

}  // namespace wick::kernels
