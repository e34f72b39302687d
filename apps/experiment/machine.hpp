#pragma once

#include <string>

#include <wick/core/device.hpp>

namespace wick::apps {

// wick's own, with the commit if the build knew it: "0.2.0 (1a2b3c4)".
std::string version();

std::string host_name();

// Such as "AMD EPYC 9R14, 2 threads". Timings are comparable only where this is the same.
std::string describe_hardware(Device device);

}  // namespace wick::apps
