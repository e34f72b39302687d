#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <sstream>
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
// code does. When it is launched, the host's compiler builds them into a library that runs here.

using Files = std::map<std::string, std::string>;  // texts by name

// A kernel that the host's compiler has built.
struct Built {
  void (*thread)(void** arguments) = nullptr;
  std::vector<size_t> parameter_sizes;
  bool cooperates = false;
};

struct CUkern_st {
  Files files;
  std::string entry;
  std::map<bool, Built> builds;  // by whether they are optimised
};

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

std::string contents_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

// The library that holds the kernel, or a missing file if it does not compile. The test programs
// share most of their kernels, so the libraries are kept.
fs::path compile_for_host(Files files, const std::string& entry, bool optimised) {
  static const std::string prelude = contents_of(WICK_PRELUDE);
  files["prelude.cuh"] = prelude;
  files["entry.cpp"] += "\nEXPORT_KERNEL(" + entry + ")\n";
  const std::string level = optimised ? "-O1" : "-O0";
  const size_t key = std::hash<std::string>()(WICK_HOST_COMPILER + level + pack(files));
  fs::path library = fs::path(WICK_LIBRARY_FOLDER) / (std::to_string(key) + ".so");
  if (fs::exists(library)) return library;

  const fs::path folder = fs::path(WICK_LIBRARY_FOLDER) / std::to_string(getpid());
  for (const auto& [file, text] : files) {
    fs::create_directories((folder / file).parent_path());
    std::ofstream(folder / file) << text;
  }
  if (run_command({WICK_HOST_COMPILER, "-std=c++20", level, "-w", "-pipe", "-shared", "-fPIC",
                   "-fno-semantic-interposition", "-nostdinc", "-nostdlib", "-ffp-contract=off",
                   "-include", folder / "prelude.cuh", "-I", folder, folder / "entry.cpp", "-o",
                   folder / "built.so"})) {
    fs::rename(folder / "built.so", library);
  }
  fs::remove_all(folder);
  return library;
}

// Without a thread if that fails.
Built build(const CUkern_st& kernel, bool optimised) {
  const fs::path library = compile_for_host(kernel.files, kernel.entry, optimised);
  Built built;
  void* const handle = dlopen(library.c_str(), RTLD_NOW);
  if (handle == nullptr) return built;
  built.thread = reinterpret_cast<void (*)(void**)>(dlsym(handle, "emulated_thread"));
  const auto sizes = reinterpret_cast<const size_t* (*)()>(dlsym(handle, "emulated_sizes"));
  for (const size_t* size = sizes(); *size != 0; ++size) built.parameter_sizes.push_back(*size);
  const std::string code = contents_of(library);  // which names the functions that it imports
  built.cooperates = code.find("emulator_barrier") != std::string::npos ||
                     code.find("emulator_multiply") != std::string::npos;
  return built;
}

bool within_limits(dim3 grid, dim3 block) {
  const auto between = [](uint64_t size, uint64_t most) { return size >= 1 && size <= most; };
  return between(grid.x, INT32_MAX) && between(grid.y, 65535) && between(grid.z, 65535) &&
         between(block.z, 64) &&
         between(uint64_t{block.x} * block.y * block.z, emulator::most_threads);
}

}  // namespace

struct CUlib_st {
  CUkern_st kernel;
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
// Most kernels are formulas for `map`, which differ in nothing that matters to the assembler. After
// the first of those, it is left out too.
nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char* const* options) {
  const auto held = emulator::lock();
  ++emulator::machine().compilations;
  if (emulator::machine().only_counts) return NVRTC_SUCCESS;
  const auto compile = real(nvrtcCompileProgram, "nvrtcCompileProgram");
  if (emulator::machine().optimises) return compile(prog, numOptions, options);
  std::vector<const char*> all(options, options + numOptions);
  if (CUDART_VERSION >= 13000) all.push_back("--Ofast-compile=max");
  static bool has_assembled_map = false;
  if (code_of(prog).find(" wick_map(") != std::string::npos &&
      std::exchange(has_assembled_map, true)) {
    std::erase_if(all, [](std::string_view option) { return option.starts_with("--gpu-arch"); });
    all.push_back("--gpu-architecture=compute_90");
  }
  return compile(prog, std::ssize(all), all.data());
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

nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t* ptxSizeRet) {
  return nvrtcGetCUBINSize(prog, ptxSizeRet);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char* ptx) { return nvrtcGetCUBIN(prog, ptx); }

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code,
                                cudaJitOption* /*jitOptions*/, void** /*jitOptionsValues*/,
                                unsigned /*numJitOptions*/, cudaLibraryOption* /*libraryOptions*/,
                                void** /*libraryOptionValues*/, unsigned /*numLibraryOptions*/) {
  Files files = unpack(static_cast<const char*>(code));
  if (files.empty()) return cudaErrorInvalidKernelImage;
  *library = new CUlib_st{{std::move(files), "", {}}};
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  delete library;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* pKernel, cudaLibrary_t library, const char* name) {
  const auto held = emulator::lock();
  library->kernel.entry = name;
  emulator::machine().sources[name] = library->kernel.files["entry.cpp"];
  if (const auto& [kernel, right, wrong] = emulator::machine().planted; kernel == name) {
    for (auto& [file, text] : library->kernel.files) {
      if (text.find(right) != std::string::npos)
        text.replace(text.find(right), right.size(), wrong);
    }
  }
  *pKernel = &library->kernel;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                             size_t sharedMem, cudaStream_t stream) {
  const auto held = emulator::lock();
  if (!within_limits(gridDim, blockDim) || sharedMem != 0) return cudaErrorInvalidConfiguration;
  if (emulator::machine().only_counts) return emulator::submit(stream, {});
  auto& kernel = *static_cast<CUkern_st*>(const_cast<void*>(func));
  const bool is_heavy = gridDim.x * gridDim.y >= 256;  // enough to pay for optimising
  if (!kernel.builds.contains(is_heavy)) kernel.builds[is_heavy] = build(kernel, is_heavy);
  const auto& [thread, sizes, cooperates] = kernel.builds[is_heavy];
  if (thread == nullptr) return cudaErrorSymbolNotFound;
  if (std::reduce(sizes.begin(), sizes.end()) > 4096) return cudaErrorInvalidValue;

  std::vector<std::vector<char>> frozen;
  for (const size_t size : sizes) {
    const auto* const value = static_cast<const char*>(*args++);
    frozen.emplace_back(value, value + size);
  }
  ++emulator::machine().launches;
  return emulator::submit(
      stream, [gridDim, blockDim, frozen, body = thread, together = cooperates]() mutable {
        ++emulator::machine().kernels;
        std::vector<void*> arguments;
        arguments.reserve(frozen.size());
        for (auto& value : frozen) arguments.push_back(value.data());
        emulator::run_grid(gridDim, blockDim, together, [&] { body(arguments.data()); });
      });
}
