#include <cstdio>

#include <unistd.h>

#include <wick/core/error.hpp>
#include <wick/core/gpu.hpp>

// with_gpu [PROGRAM ARGUMENT…]
//
// Names the GPU and runs the program. Without a driver or a card it says which is missing, and
// exits with the status that CTest reports as a skip. A card that is there but fails is no reason
// to skip.
int main(int argc, char** argv) {
  constexpr int skipped = 77;
  try {
    std::puts(wick::gpu_name(wick::Device::cuda()).c_str());
  } catch (const std::exception& error) {
    std::puts(error.what());
    return dynamic_cast<const wick::Error*>(&error) != nullptr ? skipped : 1;
  }
  if (argc == 1) return 0;
  std::fflush(stdout);
  execv(argv[1], argv + 1);
  std::perror(argv[1]);
  return 1;
}
