#include <algorithm>
#include <limits>

#include <sys/resource.h>

#include <wick/core/require.hpp>
#include <wick/core/support/control_groups.hpp>
#include <wick/core/support/memory_limit.hpp>

namespace wick {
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

}  // namespace wick
