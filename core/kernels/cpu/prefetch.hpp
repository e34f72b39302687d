#pragma once

#include <vector>

#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

namespace wick::kernels {

// Asks for the memory that comes next, a little at a time, while the processor is busy with
// arithmetic. Left alone it would alternate between computing and waiting.
class Prefetcher {
 public:
  // Forgets what was planned. What is added next will arrive over this many steps.
  void plan(int64_t steps) {
    steps_ = steps;
    streams_.clear();
  }

  void add(const float* array, Range elements) {
    if (array == nullptr) return;
    streams_.push_back({array, elements, divide_up(elements.size(), steps_ * line) * line});
  }

  void step() {
    for (auto& [array, left, per_step] : streams_) {
      const int64_t end = std::min(left.begin + per_step, left.end);
      for (; left.begin < end; left.begin += line) {
        __builtin_prefetch(array + left.begin, 0, second_level_cache);
      }
    }
  }

 private:
  static constexpr int64_t line = 16;  // floats
  static constexpr int second_level_cache = 2;

  struct Stream {
    const float* array;
    Range left;
    int64_t per_step;
  };

  int64_t steps_ = 1;
  std::vector<Stream> streams_;
};

}  // namespace wick::kernels
