#pragma once

#include <filesystem>
#include <string>

#include <wick/apps/experiment/json.hpp>
#include <wick/core/gpu.hpp>

namespace wick::apps {

// wick's own, with the commit if the build knew it: "1.2.3 (1a2b3c4)".
std::string version();

// What the program was started as, for the commands that it records and suggests.
inline std::string program_name = "wick";

std::string host_name();

// What trains a run. Timings are comparable only where this is the same.
struct Hardware {
  std::string name;
  int64_t threads = 0;  // 0 for a GPU
  Tf32 precision = Tf32::off;

  static Hardware of(Device device);
  std::string text() const;  // such as "AMD EPYC 9R14, 2 threads"
  bool operator==(const Hardware&) const = default;
};
void to_json(Json& json, const Hardware& hardware);
void from_json(const Json& json, Hardware& hardware);

struct UsableGpus {
  int count = 0;
  std::string obstacle;  // why there is not one more
};
UsableGpus find_usable_gpus();  // without starting them

// Whether the system whose files are under `root` has a GPU of NVIDIA's, usable or not.
bool has_nvidia_card(const std::filesystem::path& root = "/");

}  // namespace wick::apps
