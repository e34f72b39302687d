#pragma once

#include <cstdint>

namespace wick {

// Counter-based random numbers: the n-th number is a hash of the key and n. A seed therefore means
// the same on every compiler and device, and any number can be had without those before it.
class Random {
 public:
  constexpr explicit Random(uint64_t seed) : key_(mix(seed)) {}

  // An independent sequence, the same whatever has been drawn from this one.
  constexpr Random stream(uint64_t id) const { return Random(key_ ^ mix(~id)); }

  constexpr uint64_t bits() { return mix(key_ + ++counter_ * golden_ratio); }

  // What bits() would give after `skipped` more calls.
  constexpr uint64_t bits_after(uint64_t skipped) const {
    return mix(key_ + (counter_ + skipped + 1) * golden_ratio);
  }

  // One of 0, …, count − 1. The modulo's bias is below count / 2⁶⁴.
  constexpr int64_t below(int64_t count) {
    return static_cast<int64_t>(bits() % static_cast<uint64_t>(count));
  }

  // In [0, 1).
  constexpr double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  // With mean 0 and deviation 1.
  double normal();

 private:
  static constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;

  // SplitMix64's output function.
  static constexpr uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t key_;
  uint64_t counter_ = 0;
};

// What Tensor::rand, Tensor::randn and so every layer's initial weights draw from. Each thread has
// its own, which starts from seed 0.
Random& default_random();
void manual_seed(uint64_t seed);

// Grows with each manual_seed in this thread, so that a layer can tell that there has been one.
uint64_t latest_seeding();

}  // namespace wick
