#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace wick::kernels {

// How many cores a container's CPU quota pays for, rounded up, if there is a quota. `membership` is
// the text of /proc/self/cgroup, and `root` is where the control groups are mounted.
std::optional<int> quota_in_cores(std::string_view membership, const std::filesystem::path& root);

}  // namespace wick::kernels
