#include <array>
#include <stdexcept>

#include <fmt/format.h>

#include <wick/core/kernels/cuda/status.hpp>

namespace wick::kernels::cuda {
namespace {

[[noreturn]] void report(std::string_view library, std::string_view task, std::string_view cause) {
  throw std::runtime_error(fmt::format("{} could not {}: {}", library, task, cause));
}

}  // namespace

void check(cudaError_t status, std::string_view task) {
  if (status != cudaSuccess) report("CUDA", task, cudaGetErrorString(status));
}

void check(cudnnStatus_t status, std::string_view task) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  report("cuDNN", task, fmt::format("{} {}", cudnnGetErrorString(status), detail.data()));
}

void check(cublasStatus_t status, std::string_view task) {
  if (status != CUBLAS_STATUS_SUCCESS) report("cuBLAS", task, cublasGetStatusString(status));
}

void check(nvrtcResult status, std::string_view task) {
  if (status != NVRTC_SUCCESS) report("NVRTC", task, nvrtcGetErrorString(status));
}

}  // namespace wick::kernels::cuda
