#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace wick::apps {

// The calls of one kernel on one size.
struct KernelTotals {
  std::string name;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  // for a convolution, those of the direct method
  double bytes = 0;  // each large array counted once for reading and once for writing
};

// Runs `work` with a stopwatch around each CPU kernel. The slowest come first.
std::vector<KernelTotals> profile_kernels(const std::function<void()>& work);

}  // namespace wick::apps
