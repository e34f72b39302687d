#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

#include <sys/resource.h>

#include <wick/core/memory_limit.hpp>
#include <wick/core/require.hpp>

namespace wick {
namespace {

namespace fs = std::filesystem;

constexpr double unlimited = std::numeric_limits<double>::infinity();
constexpr double kibibyte = 1024;

// The number after the word `key` in one of the kernel's files, or without a key its first word.
std::optional<double> read_number(const fs::path& file, std::string_view key = {}) {
  std::ifstream stream(file);
  std::string word;
  while (word != key && stream >> word) continue;
  double number = 0;
  if (stream >> number) return number;
  return std::nullopt;
}

struct ControlGroupFiles {
  std::string_view controller;  // as /proc/self/cgroup spells it
  std::string_view mount, limit, used_key;
};

// Only anonymous memory counts as used, since the kernel gives cached files up on demand.
constexpr std::array<ControlGroupFiles, 2> control_group_versions{{
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"},
    {"::", "/sys/fs/cgroup", "memory.max", "anon"},
}};

double room_in_control_groups() {
  double room = unlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const ControlGroupFiles& files : control_group_versions) {
      const size_t found = line.find(files.controller);
      if (found == std::string::npos) continue;
      // Every group from the root down to this process's own may set a limit.
      fs::path group = files.mount;
      for (const fs::path& part : fs::path(line.substr(found + files.controller.size()))) {
        group /= part.relative_path();
        room = std::min(room, read_number(group / files.limit).value_or(unlimited) -
                                  read_number(group / "memory.stat", files.used_key).value_or(0));
      }
    }
  }
  return room;
}

// What `ulimit` leaves of a resource, whose use so far is `field` of the process's status.
double room_in_limit(int resource, const char* field) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return unlimited;
  return static_cast<double>(limit.rlim_cur) -
         read_number("/proc/self/status", field).value_or(0) * kibibyte;
}

}  // namespace

double available_memory() {
  const double free = read_number("/proc/meminfo", "MemAvailable:").value_or(unlimited) * kibibyte;
  return std::max(0.0,
                  std::min({free, room_in_control_groups(), room_in_limit(RLIMIT_AS, "VmSize:"),
                            room_in_limit(RLIMIT_DATA, "VmData:")}));
}

void require_memory(double bytes, std::string_view what) {
  // Asking the kernel takes longer than decoding a small picture.
  if (bytes < 4 * kibibyte * kibibyte) return;
  const double available = available_memory();
  require(bytes <= available, "{} needs {} of memory, but only {} is available", what,
          format_bytes(bytes), format_bytes(available));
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

}  // namespace wick
