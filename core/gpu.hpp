#pragma once

#include <string>

#include <wick/core/device.hpp>

namespace wick {

// Lets a GPU round the operands of float32 convolutions and matrix products to TF32, which keeps 10
// of their 23 bits and runs on tensor cores. It is off at first, and holds for the whole process. A
// recorded step keeps the precision that it was recorded with.
void set_tf32(bool allowed);
bool get_tf32();

// Such as "NVIDIA H100 PCIe". If the GPU cannot be used, an Error says what is missing.
std::string gpu_name(Device device);

}  // namespace wick
