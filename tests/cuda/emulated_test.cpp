#include <cstdlib>
#include <filesystem>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <unistd.h>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/source.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/support/files.hpp>
#include <wick/tests/cuda/changed.hpp>
#include <wick/tests/cuda/emulator/emulator.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/tests/support/using_tf32.hpp>

// What only an emulated machine can be made to do, or to show.

namespace wick::test {
namespace {

namespace fs = std::filesystem;

using emulator::machine;

// This takes the second card, since the first may have started already.
TEST_CASE("emulated: what is missing is named, and a card can start once it is there") {
  const Device card = Device::cuda(1);
  {
    const Changed driver(machine().driver_version, 0);
    CHECK_ERROR("needs NVIDIA's driver, and none is installed", gpu_name(card));
    machine().driver_version = 11080;
    CHECK_ERROR(
        "supports CUDA 11.8, and wick was built with CUDA " + std::to_string(CUDART_VERSION / 1000),
        gpu_name(card));
  }
  const Changed cards(machine().cards, 0);
  CHECK_ERROR("finds no GPU", gpu_name(card));
  machine().cards = 1;
  CHECK_ERROR("there is no cuda:1. The last GPU here is cuda:0", gpu_name(card));
  machine().cards = 2;
  CHECK(gpu_name(card) == "Emulated GPU");

  const Tensor first = Tensor::from({1, 2}).to(Device::cuda(0));
  CHECK(first.to(card).to_vector<float>() == std::vector<float>{1, 2});
  CHECK_ERROR("cuda:1", first + first.to(card));
}

TEST_CASE("emulated: a full card gives up its idle memory, and then says that it is full") {
  constexpr int64_t mib = 1 << 20;
  const auto block = [](int64_t size) {
    return Tensor::empty({size * mib}, DType::uint8, Device::cuda());
  };
  const Tensor kept = Tensor::from({1, 2}).to(Device::cuda());
  size_t free = 0;
  size_t total = 0;
  REQUIRE(cudaMemGetInfo(&free, &total) == cudaSuccess);
  const Changed memory(machine().memory, static_cast<int64_t>(total - free) + 10 * mib);

  CHECK_NOTHROW(block(8));
  CHECK_NOTHROW(block(9));
  CHECK_THROWS_WITH_AS(block(500), doctest::Contains("out of memory: 500 MiB more are needed"),
                       std::runtime_error);
  CHECK((kept + kept).to_vector<float>() == std::vector<float>{2, 4});
}

// The emulator's complaint about one block of 64 threads that run `body`.
std::string fault_of(const std::string& body) {
  const std::string code = kernels::cuda::compile(
      "#include <wick/core/kernels/cuda/device/tensor_cores.cuh>\n"
      "using namespace wick::kernels::cuda;\n"
      "extern \"C\" __global__ void faulty() { float a[4] = {}, b[2] = {}, d[4] = {}; " +
          body + " }",
      90);
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  cudaStream_t stream = nullptr;
  REQUIRE(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0) ==
          cudaSuccess);
  REQUIRE(cudaLibraryGetKernel(&kernel, library, "faulty") == cudaSuccess);
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  REQUIRE(cudaLaunchKernel(kernel, 1, 64, nullptr, 0, stream) == cudaSuccess);
  const cudaError_t status = cudaStreamSynchronize(stream);
  CHECK((status == cudaSuccess) == machine().fault.empty());
  cudaStreamDestroy(stream);
  cudaLibraryUnload(library);
  return std::exchange(machine().fault, "");
}

TEST_CASE("emulated: threads that miss a barrier or a product are reported") {
  const std::string barrier = "some of a block's threads missed a barrier";
  CHECK(fault_of("if (threadIdx.x != 5) __syncthreads();") == barrier);
  CHECK(fault_of("if (threadIdx.x < 32) { multiply_tf32(a, b, d); __syncthreads(); }") == barrier);
  CHECK(fault_of("if (threadIdx.x != 5) multiply_tf32(a, b, d); __syncthreads();") ==
        "some of a warp's threads missed a product");
  CHECK(fault_of("if (threadIdx.x < 32) multiply_tf32(a, b, d); __syncthreads();").empty());
}

TEST_CASE("emulated: a 3×3 convolution runs on tensor cores if the card has TF32") {
  const Changed cards(machine().cards, 100);
  for (const int architecture : {80, 75}) {
    const Changed model(machine().architecture, architecture);
    const Device card = new_card();
    const Tensor x = Tensor::ones({1, 1, 1, 16}).to(card);
    const Tensor weight = Tensor::ones({16, 16, 3, 3}).to(card);
    const int64_t before = machine().products;
    CHECK(conv2d(x, weight, {}, 1, 1).to_vector<float>() == std::vector<float>(16, 16));
    CHECK((machine().products > before) == (architecture >= 80));
  }
}

TEST_CASE("emulated: a card that is newer than NVRTC computes") {
  const Changed cards(machine().cards, 100);
  const Changed model(machine().architecture, 990);
  const Tensor x = Tensor::from({1, 2}).to(new_card());
  CHECK((x + x).to_vector<float>() == std::vector<float>{2, 4});
}

TEST_CASE("emulated: the proof names a kernel with a planted error, and is made once for a build") {
  const Changed cards(machine().cards, 100);
  const UsingTf32 tf32(Tf32::convolutions);
  const std::string build = std::to_string(std::random_device()());
  {
    const Changed planted(machine().planted,
                          {"wick_normalize_quads", "+ shortcuts[r][j]", "- shortcuts[r][j]"});
    const Device card = new_card();
    for (int attempt = 0; attempt < 2; ++attempt) {
      CHECK_THROWS_WITH(prove_gpu(card, build), doctest::Contains("the kernel normalize is wrong"));
    }
  }
  for (const bool first_time : {true, false}) {
    const int64_t before = machine().launches;
    CHECK(prove_gpu(new_card(), build).value_or("") == "");
    CHECK((machine().launches > before) == first_time);
  }
}

TEST_CASE("emulated: a card that is taken or full fails its proof, and says why") {
  const Changed cards(machine().cards, 100);
  const Device card = new_card();
  {
    const Changed taken(machine().taken, true);
    CHECK(contains(prove_gpu(card, "").value(), "busy or unavailable"));
  }
  const Changed<int64_t> memory(machine().memory, 1 << 20);
  CHECK(contains(prove_gpu(card, "").value(), "out of memory"));
}

// Gives an environment variable another value for a while.
class ChangedVariable {
 public:
  ChangedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* const before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  ~ChangedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

struct EmptyCache {
  const fs::path folder = fs::path(std::getenv("WICK_KERNEL_CACHE")) / std::to_string(getpid());
  const ChangedVariable variable{"WICK_KERNEL_CACHE", folder};

  ~EmptyCache() { fs::remove_all(folder); }

  // Whether asking for this kernel made NVRTC run. The code has to be right either way.
  static bool compiles(const std::string& name = "a", int architecture = 90) {
    const std::string source = "__global__ void kernel_" + name + "() {}";
    const int64_t before = machine().compilations;
    CHECK(contains(kernels::cuda::compile_cached(source, architecture, "card"), source));
    return machine().compilations > before;
  }
};

TEST_CASE_FIXTURE(EmptyCache, "emulated: a second start compiles nothing, unless on another card") {
  const Changed cards(machine().cards, 100);
  const auto compilations_at_start = [] {
    const int64_t before = machine().compilations;
    const Tensor x = Tensor::from({1, 2}).to(new_card());
    CHECK((x + x).to_vector<float>() == std::vector<float>{2, 4});
    return machine().compilations - before;
  };
  CHECK(compilations_at_start() == 1);
  CHECK(compilations_at_start() == 0);
  const Changed<std::string> name(machine().card_name, "Another GPU");
  CHECK(compilations_at_start() == 1);
}

TEST_CASE_FIXTURE(EmptyCache, "emulated: each source, architecture and compiler has its own code") {
  for (const bool first_time : {true, false}) {
    CHECK(compiles() == first_time);
    CHECK(compiles("b") == first_time);
    CHECK(compiles("a", 80) == first_time);
    const Changed version(machine().compiler_updates, 1);
    CHECK(compiles() == first_time);
  }
}

TEST_CASE_FIXTURE(EmptyCache, "emulated: a damaged kernel is compiled again, and then kept") {
  const auto only_file = [&] { return fs::directory_iterator(folder)->path(); };
  REQUIRE(compiles("b"));
  const std::string of_another_kernel = read_file(only_file(), 1 << 20);
  fs::remove(only_file());
  REQUIRE(compiles());
  const std::string good = read_file(only_file(), 1 << 20);
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;

  for (const std::string& damaged :
       {std::string(), good.substr(0, 9), good.substr(0, good.size() - 1), good + '\0', flipped,
        of_another_kernel}) {
    write_file(only_file(), damaged);
    CHECK(compiles());
    CHECK_FALSE(compiles());
    CHECK((read_file(only_file(), 1 << 20) == good));
  }
}

TEST_CASE_FIXTURE(EmptyCache, "emulated: kernels go in the user's cache, and do without one") {
  const ChangedVariable own("WICK_KERNEL_CACHE", "");
  const ChangedVariable home("HOME", folder);
  for (const fs::path& cache : {folder / "xdg", fs::path()}) {
    const ChangedVariable xdg("XDG_CACHE_HOME", cache);
    CHECK(compiles());
    CHECK_FALSE(fs::is_empty((cache.empty() ? folder / ".cache" : cache) / "wick/kernels"));
  }

  write_file(folder / "file", "");
  const ChangedVariable xdg("XDG_CACHE_HOME", "");
  for (const fs::path& useless : {folder / "file", fs::path()}) {
    const ChangedVariable no_home("HOME", useless);
    CHECK(compiles());
    CHECK(compiles());
  }
}

TEST_CASE("emulated: the TF32 switch reaches cuDNN and cuBLAS, and leaves float64 alone") {
  constexpr double fine = 1 + 0x1p-15;  // which TF32 rounds to 1
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor x = Tensor::full({1, 1, 1, 1}, fine, dtype, Device::cuda());
    const Tensor one = Tensor::ones({1, 1, 1, 1}, dtype, Device::cuda());
    for (const Tf32 where : {Tf32::off, Tf32::everywhere, Tf32::convolutions, Tf32::off}) {
      const UsingTf32 tf32(where);
      const double rounded = dtype == DType::float32 ? 1 : fine;
      CHECK(conv2d(x, one).item() == (where == Tf32::off ? fine : rounded));
      CHECK(matmul(reshape(x, {1, 1}), reshape(one, {1, 1})).item() ==
            (where == Tf32::everywhere ? rounded : fine));
    }
  }
}

}  // namespace
}  // namespace wick::test
