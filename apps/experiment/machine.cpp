#include <array>
#include <fstream>

#include <fmt/format.h>
#include <unistd.h>

#include <wick/apps/experiment/machine.hpp>
#include <wick/core/gpu.hpp>

namespace wick::apps {

namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::string describe_hardware(Device device) {
  if (!device.is_cpu()) return gpu_name(device) + (get_tf32() ? ", TF32" : "");
  const int threads = get_num_threads();
  return fmt::format("{}, {} thread{}", processor_name(), threads, threads == 1 ? "" : "s");
}

}  // namespace wick::apps
