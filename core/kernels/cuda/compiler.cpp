#include <array>
#include <cstring>
#include <stdexcept>
#include <vector>

#include <dlfcn.h>
#include <fmt/format.h>

#include <wick/core/kernels/cuda/compiler.hpp>
#include <wick/core/kernels/cuda/status.hpp>

#include "embedded_headers.hpp"  // written by CMakeLists.txt

namespace wick::kernels::cuda {
namespace {

// The CPU's sampling code has no __device__ marks. Without fused multiply-adds a formula rounds as
// on the CPU, and the backward pass recomputes exactly the z that the forward pass saw.
constexpr std::array compiler_options = {"--std=c++20", "--device-as-default-execution-space",
                                         "--fmad=false", "--disable-warnings"};

std::string compiler_version() {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor), "tell its version");
  return fmt::format("{}.{}", major, minor);
}

// NVRTC opens its second half by name, and looks only in the system's folders, which pip's is not
// among. Opened from here, it is found where NVRTC was. If that fails too, NVRTC says so.
void open_builtins() { dlopen(("libnvrtc-builtins.so." + compiler_version()).c_str(), RTLD_LAZY); }

void destroy_program(nvrtcProgram program) { static_cast<void>(nvrtcDestroyProgram(&program)); }

std::string compiler_log(nvrtcProgram program) {
  size_t size = 0;
  check(nvrtcGetProgramLogSize(program, &size), "measure its log");
  std::vector<char> log(size + 1);
  check(nvrtcGetProgramLog(program, log.data()), "read its log");
  return log.data();
}

}  // namespace

std::string_view header_of(std::string_view kernel) {
  const std::string definition = fmt::format("__device__ void {}(", kernel);
  for (size_t i = 0; i < std::size(header_texts); ++i) {
    if (std::strstr(header_texts[i], definition.c_str()) != nullptr) return header_names[i];
  }
  return "wick/core/kernels/cuda/device/common.cuh";  // NVRTC then says what is missing
}

std::string compile(const std::string& source, int architecture) {
  open_builtins();
  const Owned<nvrtcProgram, destroy_program> program(create(
      "start a program", nvrtcCreateProgram, source.c_str(), "entry.cu",
      static_cast<int>(std::size(header_names)), std::data(header_texts), std::data(header_names)));

  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  std::vector<const char*> options(compiler_options.begin(), compiler_options.end());
  options.push_back(target.c_str());
  const nvrtcResult status = nvrtcCompileProgram(program.get(), options.size(), options.data());
  if (status != NVRTC_SUCCESS) {
    throw std::runtime_error(fmt::format("NVRTC could not compile a kernel for sm_{}: {}\n{}",
                                         architecture, nvrtcGetErrorString(status),
                                         compiler_log(program.get())));
  }

  size_t size = 0;
  check(nvrtcGetCUBINSize(program.get(), &size), "measure a kernel");
  std::string code(size, '\0');
  check(nvrtcGetCUBIN(program.get(), code.data()), "hand over a kernel");
  return code;
}

std::string compile_cached(const std::string& source, int architecture,
                           const std::string& card_name) {
  Checksum key;
  key.add(source).add(card_name).add(std::to_string(architecture)).add(compiler_version());
  for (const char* option : compiler_options) key.add(option);
  for (const char* header : header_texts) key.add(header);
  return cached_on_disk(key, [&] { return compile(source, architecture); });
}

}  // namespace wick::kernels::cuda
