#pragma once

#include <string>

#include <wick/core/device.hpp>

namespace wick::apps {

// wick's own, such as "0.1.0".
std::string version();

// Such as "AMD EPYC 9R14, 2 threads". Timings are comparable only where this is the same.
std::string describe_hardware(Device device);

}  // namespace wick::apps
