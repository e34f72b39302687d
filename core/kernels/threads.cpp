#include <algorithm>
#include <atomic>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <wick/core/device.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/control_groups.hpp>

namespace wick {

namespace {

int default_threads() {
#ifdef _OPENMP
  // OpenMP's count honours the affinity and OMP_NUM_THREADS, but not a container's quota.
  return static_cast<int>(std::min<double>(omp_get_max_threads(), ControlGroups().cores()));
#else
  return 1;
#endif
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count = default_threads();
  return count;
}

}  // namespace

void set_num_threads(int count) {
  constexpr int limit = 1024;
  require(count >= 1 && count <= limit, "the number of threads must be from 1 to {}, not {}", limit,
          count);
  thread_count() = count;
}

int get_num_threads() { return thread_count(); }

}  // namespace wick
