#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// How much memory there is, and the control groups that limit it and the cores. Sizes are doubles,
// so that a product of what a file or a flag claims cannot overflow.

namespace wick {

// The bytes that this process can still allocate: the least that the machine's free memory, the
// process's control groups (a container, a cluster job) and `ulimit` allow.
double available_memory();

// An Error unless `bytes` more will fit: "<what> needs 12.0 GiB of memory, but … is available".
void require_memory(double bytes, std::string_view what);

// An Error if `bytes` is over the limit: "<what> 1.5 GiB, and the limit is 1.0 GiB".
void require_at_most(double bytes, double limit, std::string_view what);

// "512 bytes", "1.5 MiB", "12.0 GiB"
std::string format_bytes(double bytes);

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
