#include <algorithm>
#include <array>
#include <fstream>

#include <fmt/format.h>
#include <unistd.h>

#include <wick/apps/experiment/machine.hpp>

namespace wick::apps {

namespace {

// For each value of Tf32, in files and after the hardware's name.
constexpr std::array<std::string_view, 3> precision_keys = {"off", "convolutions", "everywhere"};
constexpr std::array precision_endings = {"", ", TF32 convolutions", ", TF32"};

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

Hardware Hardware::of(Device device) {
  if (!device.is_cpu()) return {gpu_name(device), 0, get_tf32()};
  const Tf32 precision = get_tf32() == Tf32::everywhere ? Tf32::everywhere : Tf32::off;
  return {processor_name(), get_num_threads(), precision};
}

std::string Hardware::text() const {
  const char* ending = precision_endings.at(static_cast<size_t>(precision));
  if (threads == 0) return name + ending;
  return fmt::format("{}, {} thread{}{}", name, threads, threads == 1 ? "" : "s", ending);
}

void to_json(Json& json, const Hardware& hardware) {
  json = {{"name", hardware.name},
          {"threads", hardware.threads},
          {"tf32", precision_keys.at(static_cast<size_t>(hardware.precision))}};
}

void from_json(const Json& json, Hardware& hardware) {
  std::string precision;
  read_field(json, "name", hardware.name);
  read_field(json, "threads", hardware.threads);
  read_field(json, "tf32", precision);
  const auto* const found = std::ranges::find(precision_keys, precision);
  require(found != precision_keys.end(), "\"{}\" is no precision", precision);
  hardware.precision = static_cast<Tf32>(found - precision_keys.begin());
}

UsableGpus find_usable_gpus() {
  for (int count = 0;; ++count) {
    try {
      gpu_name(Device::cuda(count));
    } catch (const std::runtime_error& error) {
      return {count, error.what()};
    }
  }
}

bool has_nvidia_card(const std::filesystem::path& root) {
  std::error_code ignored;
  // WSL2 shows every card as Microsoft's, but NVIDIA's driver for Windows lends it this library.
  if (std::filesystem::exists(root / "usr/lib/wsl/lib/libcuda.so.1", ignored)) return true;
  for (const auto& device :
       std::filesystem::directory_iterator(root / "sys/bus/pci/devices", ignored)) {
    std::string vendor;
    std::string kind;
    std::ifstream(device.path() / "vendor") >> vendor;
    std::ifstream(device.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;  // a display controller
  }
  return false;
}

}  // namespace wick::apps
