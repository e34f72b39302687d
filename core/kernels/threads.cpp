#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <wick/core/device.hpp>
#include <wick/core/kernels/threads.hpp>
#include <wick/core/require.hpp>

namespace wick {

std::optional<int> kernels::quota_in_cores(std::string_view membership,
                                           const std::filesystem::path& root) {
  std::optional<int> cores;
  // An unlimited group has the quota "max" or −1.
  const auto limit_by = [&](double quota, double period) {
    if (quota <= 0 || period <= 0) return;
    const int allowed = static_cast<int>(std::ceil(quota / period));
    cores = std::min(cores.value_or(allowed), allowed);
  };

  // Lines read "0::/group" under cgroup v2, and "4:cpu,cpuacct:/group" under v1.
  std::istringstream lines{std::string(membership)};
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    // The groups above this one limit it too.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::filesystem::path folder = root / controllers / group;
      double quota = 0;
      double period = 0;
      std::ifstream(folder / "cpu.max") >> quota >> period;
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
      limit_by(quota, period);
      if (group.empty()) break;
    }
  }
  return cores;
}

namespace {

int default_threads() {
#ifdef _OPENMP
  std::ostringstream membership;
  membership << std::ifstream("/proc/self/cgroup").rdbuf();
  const int allowed = omp_get_max_threads();  // honours the affinity and OMP_NUM_THREADS
  return std::min(allowed,
                  kernels::quota_in_cores(membership.str(), "/sys/fs/cgroup").value_or(allowed));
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
