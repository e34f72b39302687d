#pragma once

#include <array>
#include <cstdint>

#include <wick/core/kernels/cpu/parallel.hpp>

namespace wick::kernels {

constexpr int64_t floats_in_line = 16;  // of the cache

// For a pass through an array in short pieces: asks for a later piece before this one is worked on.
// The processor's own prefetching stops whenever the pass turns to arithmetic.
inline void prefetch_after(const float* array, Range piece, int64_t distance = 1024) {
  if (array == nullptr) return;
  for (int64_t i = piece.begin; i < piece.end; i += floats_in_line)
    __builtin_prefetch(array + i + distance, 0, 2);
}

// Asks for the memory that comes next, a little at a time, while the processor is busy with
// arithmetic. Left alone it would alternate between computing and waiting.
class Prefetcher {
 public:
  // Forgets what has not been fetched yet.
  void clear() { current_ = count_ = at_ = 0; }

  // `rows` runs of `length` floats, which start `down` apart.
  void add(const float* first, int64_t length, int64_t rows = 1, int64_t down = 0) {
    if (length <= 0 || rows <= 0 || count_ == std::ssize(regions_)) return;
    regions_[count_++] =
        down == length ? Region{first, length * rows, 1, 0} : Region{first, length, rows, down};
  }
  void add(const float* array, Range elements) {
    if (array != nullptr) add(array + elements.begin, elements.size());
  }

  // Fetches four cache lines, which is about what memory delivers in a hundred cycles. A burst of
  // many more would stall the loads of the arithmetic.
  [[gnu::always_inline]] void step() {
    if (current_ == count_) return;
    Region& region = regions_[current_];
#pragma GCC unroll 4
    for (int64_t i = 0; i < 4; ++i) {
      __builtin_prefetch(region.row + at_ + i * floats_in_line, 0, second_level_cache);
    }
    at_ += 4 * floats_in_line;
    if (at_ < region.length) return;
    at_ = 0;
    region.row += region.down;
    if (--region.rows == 0) ++current_;
  }

 private:
  static constexpr int second_level_cache = 2;

  struct Region {
    const float* row;
    int64_t length, rows, down;
  };

  std::array<Region, 8> regions_{};
  int64_t current_ = 0;
  int64_t count_ = 0;
  int64_t at_ = 0;  // in the current row
};

}  // namespace wick::kernels
