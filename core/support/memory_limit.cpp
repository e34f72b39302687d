#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <sstream>
#include <tuple>
#include <utility>

#include <sys/resource.h>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>

namespace wick {

namespace fs = std::filesystem;

namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();
constexpr double kibibyte = 1024;

// What `ulimit` leaves of a resource, whose use so far is `field` of the process's status.
double room_in_limit(int resource, const char* field) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return unlimited;
  return static_cast<double>(limit.rlim_cur) -
         read_kernel_number("/proc/self/status", field, 0) * kibibyte;
}

// Gives every digit where rounding would make the two look the same.
std::string format_beside(double size, double compared) {
  const std::string rounded = format_bytes(size);
  return rounded == format_bytes(compared) ? fmt::format("{:.0f} bytes", size) : rounded;
}

}  // namespace

double available_memory() {
  const double free = read_kernel_number("/proc/meminfo", "MemAvailable:", unlimited) * kibibyte;
  return std::max(
      0.0, std::min({free, ControlGroups().free_memory(), room_in_limit(RLIMIT_AS, "VmSize:"),
                     room_in_limit(RLIMIT_DATA, "VmData:")}));
}

void require_memory(double bytes, std::string_view what) {
  // Asking the kernel takes longer than decoding a small picture.
  if (bytes < 4 * kibibyte * kibibyte) return;
  const double available = available_memory();
  require(bytes <= available, "{} needs {} of memory, but only {} is available", what,
          format_beside(bytes, available), format_beside(available, bytes));
}

void require_at_most(double bytes, double limit, std::string_view what) {
  if (bytes <= limit) return;
  fail("{} {}, and the limit is {}", what, format_beside(bytes, limit),
       format_beside(limit, bytes));
}

std::string format_bytes(double bytes) {
  if (bytes < kibibyte) return fmt::format("{:.0f} bytes", bytes);
  std::string_view unit;
  for (const std::string_view larger : {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}) {
    if (bytes < kibibyte) break;
    bytes /= kibibyte;
    unit = larger;
  }
  return fmt::format("{:.1f} {}", bytes, unit);
}

ControlGroups::ControlGroups() : root_("/sys/fs/cgroup") {
  std::ifstream file("/proc/self/cgroup");
  std::getline(file, membership_, '\0');
}

ControlGroups::ControlGroups(std::string membership, fs::path root)
    : membership_(std::move(membership)), root_(std::move(root)) {}

// The process's own group and every group above it, since each may set a limit. Lines of the
// membership read "0::/group" under cgroup v2. Under v1 they read "4:cpuacct,cpu:/group", and the
// groups lie in a folder that names the same controllers, in any order.
std::vector<fs::path> ControlGroups::folders(std::string_view controller) const {
  const auto lists_it = [item = "," + std::string(controller) + ","](const std::string& list) {
    return ("," + list + ",").find(item) != std::string::npos;
  };
  fs::path root_of_v1;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(root_, ignored)) {
    if (lists_it(entry.path().filename())) root_of_v1 = entry;
  }
  std::vector<fs::path> found;
  std::istringstream lines(membership_);
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if (!controllers.empty() && (!lists_it(controllers) || root_of_v1.empty())) continue;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      found.push_back((controllers.empty() ? root_ : root_of_v1) / group);
      if (group.empty()) break;
    }
  }
  return found;
}

// The kernel gives cached files up on demand, but not anonymous or shared memory, such as files in
// /dev/shm. Above memory.high it slows the group to a crawl.
double ControlGroups::free_memory() const {
  double room = INFINITY;
  for (const fs::path& group : folders("memory")) {
    for (const auto& [limit, anonymous, shared] :
         {std::tuple("memory.max", "anon", "shmem"), std::tuple("memory.high", "anon", "shmem"),
          std::tuple("memory.limit_in_bytes", "total_rss", "total_shmem")}) {
      const double bytes = read_kernel_number(group / limit, "", INFINITY);
      if (std::isinf(bytes)) continue;
      room = std::min(room, bytes - read_kernel_number(group / "memory.stat", anonymous, 0) -
                                read_kernel_number(group / "memory.stat", shared, 0));
    }
  }
  return room;
}

double ControlGroups::cores() const {
  double cores = INFINITY;
  for (const fs::path& group : folders("cpu")) {
    double quota = 0;  // an unlimited group has "max" or −1
    double period = 0;
    std::ifstream(group / "cpu.max") >> quota >> period;
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return cores;
}

double read_kernel_number(const fs::path& file, std::string_view key, double otherwise) {
  std::ifstream stream(file);
  std::string word;
  while (word != key && stream >> word) continue;
  double number = 0;
  return stream >> number ? number : otherwise;
}

}  // namespace wick
