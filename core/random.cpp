#include <atomic>
#include <cmath>
#include <numbers>

#include <wick/core/random.hpp>

namespace wick {
namespace {

std::atomic<uint64_t> seedings_in_process = 0;
thread_local uint64_t seeding_of_thread = 0;

}  // namespace

// The Box–Muller transform.
double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

Random& default_random() {
  thread_local Random random(0);
  return random;
}

void manual_seed(uint64_t seed) {
  default_random() = Random(seed);
  seeding_of_thread = ++seedings_in_process;
}

uint64_t latest_seeding() { return seeding_of_thread; }

}  // namespace wick
