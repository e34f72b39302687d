#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace wick::kernels {

// The numbers from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// Calls visit(piece) for consecutive pieces of `range`, each of `size` numbers but the last.
template <class Visit>
void for_each_piece(Range range, int64_t size, const Visit& visit) {
  for (int64_t at = range.begin; at < range.end; at += size) {
    visit(Range{at, std::min(at + size, range.end)});
  }
}

// Jobs 0, …, count − 1, shared out among the threads. The shares depend only on the numbers of jobs
// and threads, never on timing, so sums always come out with the same bits.
class Split {
 public:
  // A job touches about `job_size` floats. Threads with too little to do are not woken.
  Split(int64_t count, int64_t job_size);

  int parts() const { return parts_; }

  // Calls work(part, jobs) for each part at once, with denormal numbers counting as zero.
  void run(const std::function<void(int, Range)>& work) const;

  // Calls work(jobs, sum) for each part, which fills an array of its own. These are then added up
  // in order, into `total`.
  void sum(float* total, int64_t size, const std::function<void(Range, float*)>& work) const;

 private:
  int64_t count_;
  int parts_;
};

}  // namespace wick::kernels
