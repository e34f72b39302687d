#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include <wick/core/device.hpp>

namespace wick {

// Where a GPU may round float32 operands to TF32, which keeps 10 of their 23 bits and runs on
// tensor cores. `everywhere` adds matrix products, and also lets the CPU round their operands to
// 16-bit integers.
enum class Tf32 { off, convolutions, everywhere };

// It is `convolutions` at first, as in PyTorch, and holds for the whole process. Set it before
// making a Trainer, since a recorded step keeps the precision that it was recorded with.
void set_tf32(Tf32 where);
inline void set_tf32(bool allowed) { set_tf32(allowed ? Tf32::everywhere : Tf32::off); }
Tf32 get_tf32();

struct GpuOutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Such as "NVIDIA H100 PCIe". If the GPU cannot be used, an Error says what is missing.
std::string gpu_name(Device device);

// Starts the card, and compares its kernels with the CPU's, unless this `build` of the program has
// done so on such a card before. It returns why the card cannot be used, if it is busy or
// unsupported. If a kernel's answer is wrong, it throws an exception that names the kernel.
std::optional<std::string> prove_gpu(Device device, const std::string& build);

// The bytes that wick could still use on the card. If `bytes` are no more than that, data sets are
// from now on copied there only if they leave so much for training.
int64_t reserve_gpu_memory(Device device, int64_t bytes);

// Calls `work`, and returns once the device has done it. On a GPU its kernels go to a stream of
// their own, which runs beside those of other threads. It may read tensors that were made before,
// while nothing changes or frees them. A Trainer that it makes must not outlive it.
void on_own_stream(Device device, const std::function<void()>& work);

namespace kernels {

// From a replayable step, none of whose kernels have run. If it is called again, it does without a
// graph: once after the first of these, and for good after the second.
struct NoRoomToRecord : GpuOutOfMemory {
  using GpuOutOfMemory::GpuOutOfMemory;
};

}  // namespace kernels
}  // namespace wick
