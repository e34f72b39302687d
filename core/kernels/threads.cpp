#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <wick/core/device.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/threads.hpp>

namespace wick {

namespace {

constexpr int max_threads = 1024;

// OMP_NUM_THREADS is what clusters set for every numerical program. It may be a list.
int default_threads() {
  const char* chosen = std::getenv("OMP_NUM_THREADS");
  long count = chosen != nullptr ? std::strtol(chosen, nullptr, 10) : 0;
  if (count < 1) count = std::ssize(allowed_cpus());
  return static_cast<int>(
      std::min<double>({static_cast<double>(count), ControlGroups().cores(), max_threads}));
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count = default_threads();
  return count;
}

}  // namespace

void set_num_threads(int count) {
  require(count >= 1 && count <= max_threads, "the number of threads must be from 1 to {}, not {}",
          max_threads, count);
  thread_count() = count;
}

int get_num_threads() { return thread_count(); }

}  // namespace wick
