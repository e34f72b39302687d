#pragma once

#include <string>
#include <string_view>

namespace wick {

// Where a tensor's elements live, and so whose kernels compute with them.
struct Device {
  enum class Kind { cpu, cuda };

  Kind kind = Kind::cpu;
  int index = 0;

  static Device cpu() { return {}; }
  static Device cuda(int index = 0) { return {Kind::cuda, index}; }
  // "cpu", "cuda" or "cuda:1"
  static Device parse(std::string_view text);

  bool is_cpu() const { return kind == Kind::cpu; }
  bool operator==(const Device&) const = default;
};

std::string to_string(Device device);

// The CPU has two sets of kernels: naive loops that define each result, and fast ones.
enum class Kernels { fast, reference };

// These settings hold for the whole process.
void set_kernels(Kernels kernels);
Kernels get_kernels();

// The default is every core that the CPU affinity and a container's quota allow.
void set_num_threads(int count);
int get_num_threads();

}  // namespace wick
