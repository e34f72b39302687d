#pragma once

#include <memory>
#include <string_view>
#include <type_traits>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nvrtc.h>

namespace wick::kernels::cuda {

// These throw unless NVIDIA's library reports success. `task` completes "could not …".
void check(cudaError_t status, std::string_view task);
void check(cudnnStatus_t status, std::string_view task);
void check(cublasStatus_t status, std::string_view task);
void check(nvrtcResult status, std::string_view task);

// A handle that `destroy` frees. This is the one place where a status is dropped: a destructor
// cannot throw, and a card that has failed goes on failing, so the next call reports it.
template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const { static_cast<void>(destroy(handle)); }
};
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

// For the many functions that return a new handle through their first argument.
template <class Handle, class Status, class... Parameters, class... Args>
Handle create(std::string_view task, Status (*function)(Handle*, Parameters...), Args... args) {
  Handle handle = nullptr;
  check(function(&handle, args...), task);
  return handle;
}

}  // namespace wick::kernels::cuda
