#include <atomic>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/cuda_backend.hpp>
#include <wick/core/require.hpp>

namespace wick {
namespace {

std::atomic<bool> tf32_allowed = false;

}  // namespace

void set_tf32(bool allowed) { tf32_allowed = allowed; }
bool get_tf32() { return tf32_allowed; }

std::string gpu_name(Device device) {
  require(!device.is_cpu(), "gpu_name: the device is the CPU");
  // Starting the backend finds out what is missing, in a build without CUDA too.
  [[maybe_unused]] const kernels::Backend& backend = kernels::backend_for(device);
#ifdef WICK_CUDA
  return kernels::cuda_card_name(device.index);
#else
  return {};
#endif
}

}  // namespace wick
