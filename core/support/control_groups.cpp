#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <tuple>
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
