#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include <Eigen/Core>

#include <wick/core/kernels/host_memory.hpp>

// A packet is as many floats as one vector register holds: 16 with AVX-512, 8 with AVX2, and 4 with
// SSE or NEON. Eigen chooses it, and the compiler gives it the operators of a float, ?: included.

namespace wick::kernels {

using Packet = Eigen::internal::packet_traits<float>::type;
constexpr int64_t lanes = sizeof(Packet) / sizeof(float);

inline Packet load(const float* from) { return Eigen::internal::ploadu<Packet>(from); }
inline void store(float* to, Packet value) { Eigen::internal::pstoreu(to, value); }
// For code that is written once for packets and for the single floats that are left over.
template <class T>
T load_as(const float* from) {
  return Eigen::internal::ploadu<T>(from);
}
inline void store(float* to, float value) { *to = value; }
inline Packet broadcast(float value) { return Eigen::internal::pset1<Packet>(value); }

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

// Floats in memory as an Eigen array. Arithmetic on these runs in packets, whatever the count.
inline Eigen::Map<Eigen::ArrayXf> floats(float* first, int64_t count) { return {first, count}; }
inline Eigen::Map<const Eigen::ArrayXf> floats(const float* first, int64_t count) {
  return {first, count};
}

// Calls visit(i) for each i < count. The compiler runs the calls in packets, so none may depend on
// another. On short arrays in cache this is faster than an Eigen expression, whose loop reloads
// every operand's address after each store.
template <class Visit>
[[gnu::always_inline]] inline void for_each_element(int64_t count, const Visit& visit) {
#pragma omp simd simdlen(lanes)
  for (int64_t i = 0; i < count; ++i) visit(i);
}

// Working memory from the pool: aligned, and not initialised.
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : data_(static_cast<float*>(allocate_on_host(bytes(count))), Release{bytes(count)}) {}

  static Scratch zeros(int64_t count) {
    Scratch scratch(count);
    std::fill_n(scratch.data(), count, 0.0F);
    return scratch;
  }

  float* data() const { return data_.get(); }

 private:
  struct Release {
    int64_t bytes;
    void operator()(float* block) const { release_on_host(block, bytes); }
  };

  static int64_t bytes(int64_t count) { return count * int64_t{sizeof(float)}; }

  std::unique_ptr<float, Release> data_;
};

}  // namespace wick::kernels
