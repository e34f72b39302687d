#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wick/tests/cuda/emulator/emulator.hpp>

// Stand-ins for loading and launching kernels. The real NVRTC compiles each one, but the code that
// wick is handed holds the source and headers, so that it can go through the cache on disk as real
// code does. When it is loaded, the host's compiler builds them into a library that runs here.

struct CUkern_st {
  void (*thread)(void** arguments);
  std::vector<size_t> parameter_sizes;
};

using Files = std::map<std::string, std::string>;  // texts by name

namespace {

namespace fs = std::filesystem;

// Code is this mark, then each file's name and text, then an empty name. Each ends in a zero.
constexpr std::string_view code_mark = "emulated code";

std::string pack(const Files& files) {
  std::string code = std::string(code_mark) + '\0';
  for (const auto& [name, text] : files) code += name + '\0' + text + '\0';
  return code + '\0';
}

// Empty if it is not such code.
Files unpack(const char* code) {
  const auto next = [&] { return std::string(std::exchange(code, code + std::strlen(code) + 1)); };
  Files files;
  if (next() != code_mark) return files;
  for (std::string name = next(); !name.empty(); name = next()) files[name] = next();
  return files;
}

std::string& code_of(nvrtcProgram program) {
  static auto* const codes = new std::map<nvrtcProgram, std::string>;
  return (*codes)[program];
}

template <class Function>
Function* real(Function* /*stand_in*/, const char* name) {
  static void* const nvrtc = dlopen(WICK_NVRTC_LIBRARY, RTLD_NOW);
  return reinterpret_cast<Function*>(dlsym(nvrtc, name));
}

bool run_command(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  // Without LD_PRELOAD, which would load the emulator into the compiler too.
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  pid_t child = 0;
  int status = 1;
  return posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environment.data()) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

// Null if it does not compile.
void* build(const Files& files, const std::string& entry) {
  std::string name = fs::temp_directory_path() / "wick-emulator-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return nullptr;
  const fs::path folder = name;
  for (const auto& [file, text] : files) {
    fs::create_directories((folder / file).parent_path());
    std::ofstream(folder / file) << text;
  }
  std::ofstream(folder / "entry.cpp", std::ios::app) << "\nEXPORT_KERNEL(" << entry << ")\n";
  // The name is unique for the life of the process, since dlopen knows a library by it.
  static int count = 0;
  const fs::path library = folder / (std::to_string(++count) + ".so");
  const bool built =
      run_command({WICK_HOST_COMPILER, "-std=c++20", "-w", "-pipe", "-shared", "-fPIC", "-nostdinc",
                   "-nostdlib", "-ffp-contract=off", "-include", WICK_PRELUDE, "-I", folder,
                   folder / "entry.cpp", "-o", library});
  void* const handle = built ? dlopen(library.c_str(), RTLD_NOW) : nullptr;
  fs::remove_all(folder);
  return handle;
}

bool within_limits(dim3 grid, dim3 block) {
  const auto between = [](uint64_t size, uint64_t most) { return size >= 1 && size <= most; };
  return between(grid.x, INT32_MAX) && between(grid.y, 65535) && between(grid.z, 65535) &&
         between(block.z, 64) &&
         between(uint64_t{block.x} * block.y * block.z, emulator::most_threads);
}

}  // namespace

struct CUlib_st {
  Files files;
  std::unique_ptr<CUkern_st> kernel;
};

nvrtcResult nvrtcCreateProgram(nvrtcProgram* prog, const char* src, const char* name,
                               int numHeaders, const char* const* headers,
                               const char* const* includeNames) {
  const auto held = emulator::lock();
  const nvrtcResult status = real(nvrtcCreateProgram, "nvrtcCreateProgram")(
      prog, src, name, numHeaders, headers, includeNames);
  Files files = {{"entry.cpp", src}};
  for (int i = 0; i < numHeaders; ++i) files[includeNames[i]] = headers[i];
  code_of(*prog) = pack(files);
  return status;
}

// NVRTC's code never runs here, so its optimiser, which takes most of its time, is switched off.
nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char* const* options) {
  const auto held = emulator::lock();
  ++emulator::machine().compilations;
  std::vector<const char*> all(options, options + numOptions);
  if (CUDART_VERSION >= 13000) all.push_back("--Ofast-compile=max");
  return real(nvrtcCompileProgram, "nvrtcCompileProgram")(prog, std::ssize(all), all.data());
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  const nvrtcResult status = real(nvrtcVersion, "nvrtcVersion")(major, minor);
  *minor += emulator::machine().compiler_updates;
  return status;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t* cubinSizeRet) {
  const auto held = emulator::lock();
  *cubinSizeRet = code_of(prog).size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char* cubin) {
  const auto held = emulator::lock();
  std::ranges::copy(std::exchange(code_of(prog), {}), cubin);
  return NVRTC_SUCCESS;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code,
                                cudaJitOption* /*jitOptions*/, void** /*jitOptionsValues*/,
                                unsigned /*numJitOptions*/, cudaLibraryOption* /*libraryOptions*/,
                                void** /*libraryOptionValues*/, unsigned /*numLibraryOptions*/) {
  Files files = unpack(static_cast<const char*>(code));
  if (files.empty()) return cudaErrorInvalidKernelImage;
  *library = new CUlib_st{std::move(files), nullptr};
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  delete library;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* pKernel, cudaLibrary_t library, const char* name) {
  const auto held = emulator::lock();
  void* const handle = build(library->files, name);
  if (handle == nullptr) return cudaErrorSymbolNotFound;
  library->kernel = std::make_unique<CUkern_st>();
  *pKernel = library->kernel.get();
  (*pKernel)->thread = reinterpret_cast<void (*)(void**)>(dlsym(handle, "emulated_thread"));
  const auto sizes = reinterpret_cast<const size_t* (*)()>(dlsym(handle, "emulated_sizes"));
  for (const size_t* size = sizes(); *size != 0; ++size) {
    (*pKernel)->parameter_sizes.push_back(*size);
  }
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                             size_t sharedMem, cudaStream_t stream) {
  const auto held = emulator::lock();
  const auto& [thread, sizes] = *static_cast<const CUkern_st*>(func);
  if (!within_limits(gridDim, blockDim) || sharedMem != 0) return cudaErrorInvalidConfiguration;
  if (std::reduce(sizes.begin(), sizes.end()) > 4096) return cudaErrorInvalidValue;

  std::vector<std::vector<char>> frozen;
  for (const size_t size : sizes) {
    const auto* const value = static_cast<const char*>(*args++);
    frozen.emplace_back(value, value + size);
  }
  ++emulator::machine().launches;
  return emulator::submit(stream, [gridDim, blockDim, frozen, body = thread]() mutable {
    std::vector<void*> arguments;
    arguments.reserve(frozen.size());
    for (auto& value : frozen) arguments.push_back(value.data());
    emulator::run_grid(gridDim, blockDim, [&] { body(arguments.data()); });
  });
}
