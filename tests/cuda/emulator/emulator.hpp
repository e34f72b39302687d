#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include <cuda_runtime_api.h>

// A GPU played by the CPU. This library defines the functions of CUDA, cuDNN and cuBLAS that need a
// card, and takes their place when it is linked first or named in LD_PRELOAD. Descriptors stay
// NVIDIA's own, and so does the compiler that checks each kernel. Wherever CUDA leaves room, it
// takes the course that exposes a mistake:
//
//   - work runs only when the host waits for it, and the default stream is refused;
//   - streams that have work take turns, one kernel each;
//   - the host cannot touch the card's memory, which starts as NaN and lies between guard zones;
//   - a recorded step keeps its arguments and runs none of them, and waiting inside one is an
//   error;
//   - threads and blocks run forwards in one launch and backwards in the next;
//   - it is a fault if only some of a block's threads reach a barrier, or of a warp's a product.

namespace emulator {

// What tests may set and see.
struct Machine {
  int driver_version = CUDART_VERSION;
  int cards = 1;
  std::string card_name = "Emulated GPU";
  int architecture = 90;
  int compiler_updates = 0;           // added to NVRTC's minor version
  int64_t memory = int64_t{4} << 30;  // of each card
  bool taken = false;                 // by another process, in exclusive mode
  bool greedy_neighbour = false;  // from the first recording on, it takes all that is or gets free
  // Whether NVRTC compiles as it would for a card. Otherwise it saves the time to optimise.
  bool optimises = false;
  // Memory is only counted, and nothing is compiled or computed, so any size takes no time. This is
  // for cards that have not started. WICK_EMULATOR_MIB=N sets it, with so much memory.
  bool only_counts = false;
  struct {
    std::string kernel, right, wrong;
  } planted;             // an error in the source of one kernel, on cards that load it from now on
  bool crowded = false;  // a busy stream gives other threads a moment to queue work beside it

  int64_t allocations = 0;
  int64_t peak_memory = 0;
  int64_t compilations = 0;
  int64_t launches = 0;  // of wick's own kernels by the host, recorded or not
  int64_t kernels = 0;   // of those that have run, replayed or not
  int64_t recordings = 0;
  int64_t replays = 0;
  int64_t waits = 0;
  int64_t bytes_uploaded = 0;
  int64_t shared_turns = 0;                    // in which several streams each ran a piece of work
  int64_t products = 0;                        // by a warp, on tensor cores
  std::map<std::string, std::string> sources;  // the last that was loaded for each entry point
  std::string fault;  // the first; while there is one, every wait for the card fails
};
Machine& machine();

// The rest is shared between the emulator's files.

std::unique_lock<std::recursive_mutex> lock();

// Queues or records `work`.
cudaError_t submit(cudaStream_t stream, std::function<void()> work);
bool is_recording(cudaStream_t stream);

// Whether these bytes lie inside one live allocation.
bool on_card(const void* start, size_t bytes);

// From now on every wait for the card fails, as after a fault in a real kernel.
void fault(const char* cause);

constexpr unsigned most_threads = 1024;  // in a block

// Calls `thread` once for each thread of the grid, with threadIdx and its kin set. Threads that do
// not `cooperate`, by barriers or products, simply run one after another.
void run_grid(dim3 grid, dim3 block, bool cooperate, const std::function<void()>& thread);

// TF32 keeps 10 of a float's 23 bits.
inline float operand(float x, bool tf32) {
  return tf32 ? std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & 0xffffe000) : x;
}
inline double operand(double x, bool /*tf32*/) { return x; }

// cuDNN and cuBLAS leave the old result unread if beta is 0.
template <class T>
void blend(T alpha, double value, T beta, T& result) {
  result = static_cast<T>(alpha * value + (beta == 0 ? 0 : beta * result));
}

}  // namespace emulator
