#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace wick {

// The limits that Linux puts on a container or a cluster job.
class ControlGroups {
 public:
  // Those of this process. On other systems there are none.
  ControlGroups();
  // `membership` is the text of /proc/self/cgroup, and `root` is where the groups are mounted.
  ControlGroups(std::string membership, std::filesystem::path root);

  // These are infinite where there is no limit.
  double free_memory() const;  // in bytes
  double cores() const;        // that the CPU quota pays for, rounded up

 private:
  std::vector<std::filesystem::path> folders(std::string_view controller) const;

  std::string membership_;
  std::filesystem::path root_;
};

// The number after the word `key` in one of the kernel's files, or without a key its first word.
// If there is no such number, the result is `otherwise`.
double read_kernel_number(const std::filesystem::path& file, std::string_view key,
                          double otherwise);

}  // namespace wick
