#include <atomic>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/cuda_backend.hpp>
#include <wick/core/kernels/gpu_images.hpp>
#include <wick/core/require.hpp>

namespace wick {
namespace {

std::atomic<Tf32> tf32_allowed = Tf32::convolutions;

int card_index(Device device) {
  require(!device.is_cpu(), "a GPU is needed, and the device is the CPU");
  return device.index;
}

}  // namespace

void set_tf32(Tf32 where) { tf32_allowed = where; }
Tf32 get_tf32() { return tf32_allowed; }

#ifdef WICK_CUDA

std::string gpu_name(Device device) { return kernels::cuda_card_name(card_index(device)); }

std::optional<std::string> prove_gpu(Device device, const std::string& build) {
  return kernels::prove_cuda_card(card_index(device), build);
}

int64_t reserve_gpu_memory(Device device, int64_t bytes) {
  return kernels::reserve_cuda_memory(card_index(device), bytes);
}

void on_own_stream(Device device, const std::function<void()>& work) {
  device.is_cpu() ? work() : kernels::on_new_cuda_stream(device.index, work);
}

std::shared_ptr<const kernels::View> kernels::images_for_gpu(Device gpu, const View& host,
                                                             uint64_t version) {
  return cuda_images(gpu.index, host, version);
}

#else

std::string gpu_name(Device device) {
  kernels::backend_for(Device::cuda(card_index(device)));  // which says that there is none
  return {};
}

std::optional<std::string> prove_gpu(Device, const std::string&) {
  return "this build of wick has no CUDA backend";
}

int64_t reserve_gpu_memory(Device, int64_t) { return 0; }

void on_own_stream(Device, const std::function<void()>& work) { work(); }

std::shared_ptr<const kernels::View> kernels::images_for_gpu(Device gpu, const View&, uint64_t) {
  backend_for(gpu);
  return nullptr;
}

#endif

}  // namespace wick
