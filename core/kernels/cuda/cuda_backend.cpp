#include <map>
#include <mutex>

#include <wick/core/kernels/cuda/cuda_backend.hpp>
#include <wick/core/kernels/cuda/kernels.hpp>

namespace wick::kernels {

Backend& cuda_backend(int index) {
  // Never destroyed: a global tensor may release its memory after main has returned, and CUDA shuts
  // itself down in an order of its own.
  static auto& backends = *new std::map<int, cuda::CudaBackend>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return backends.try_emplace(index, index).first->second;
}

std::string cuda_card_name(int index) {
  cudaDeviceProp properties{};
  cuda::check(cudaGetDeviceProperties(&properties, index), "describe the card");
  return properties.name;
}

}  // namespace wick::kernels
