#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <utility>

#include <wick/core/support/control_groups.hpp>

namespace wick {

namespace fs = std::filesystem;

ControlGroups::ControlGroups() : root_("/sys/fs/cgroup") {
  std::ifstream file("/proc/self/cgroup");
  std::getline(file, membership_, '\0');
}

ControlGroups::ControlGroups(std::string membership, fs::path root)
    : membership_(std::move(membership)), root_(std::move(root)) {}

// The process's own group and every group above it, since each may set a limit. Lines of the
// membership read "0::/group" under cgroup v2, and "4:cpu,cpuacct:/group" under v1.
std::vector<fs::path> ControlGroups::folders(std::string_view controller) const {
  std::vector<fs::path> found;
  std::istringstream lines(membership_);
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if (!controllers.empty() && controllers.find(controller) == std::string::npos) continue;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      found.push_back(root_ / controllers / group);
      if (group.empty()) break;
    }
  }
  return found;
}

// Only anonymous memory counts as used, since the kernel gives cached files up on demand.
double ControlGroups::free_memory() const {
  double room = INFINITY;
  for (const fs::path& group : folders("memory")) {
    for (const auto& [limit, used] :
         {std::pair("memory.max", "anon"), std::pair("memory.limit_in_bytes", "total_rss")}) {
      const double bytes = read_kernel_number(group / limit, "", INFINITY);
      if (std::isinf(bytes)) continue;
      room = std::min(room, bytes - read_kernel_number(group / "memory.stat", used, 0));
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
