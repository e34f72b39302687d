#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include <wick/tests/cuda/emulator/emulator.hpp>

// Stand-ins for CUDA's cards, memory, streams and graphs.

using Work = std::vector<std::function<void()>>;

struct CUgraph_st {
  Work work;
};

struct CUgraphExec_st {
  Work work;
};

struct CUstream_st {
  std::deque<std::function<void()>> queue;
  std::unique_ptr<CUgraph_st> recording;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  bool invalidated = false;
};

namespace emulator {
namespace {

constexpr size_t address_space = size_t{16} << 30;
constexpr size_t guard = 256;         // also the alignment
constexpr unsigned char junk = 0xff;  // NaN as a float or a double, and −1 as an integer
// Of each block. Every page that has been touched slows down the opening and closing of memory.
constexpr size_t spoiled_bytes = size_t{1} << 20;

struct State {
  std::recursive_mutex mutex;
  unsigned char* const base = static_cast<unsigned char*>(
      mmap(nullptr, address_space, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t used = 0;                                         // addresses are never used twice
  std::map<const unsigned char*, size_t> blocks;           // on the card
  std::map<const void*, std::pair<int, int64_t>> charges;  // each block's card, and its cost there
  std::map<int, int64_t> bytes_held;                       // by card
  uintptr_t counted = uintptr_t{1} << 50;  // the next address that has no memory behind it
  bool is_open = false;  // to kernels, from the first until the host stops waiting
  std::set<cudaStream_t> streams;
  std::map<const unsigned char*, std::vector<unsigned char>> pinned;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

thread_local int current_card = 0;

int64_t free_bytes() {
  return std::max<int64_t>(machine().memory - state().bytes_held[current_card], 0);
}

bool is_counted(const void* block) { return std::bit_cast<uintptr_t>(block) >> 50 != 0; }

// Opens a part of the card's memory for the span of `action`. Opening all of it is slow.
void with_access(const void* start, size_t bytes, const std::function<void()>& action) {
  if (state().is_open) return action();
  const size_t offset = static_cast<const unsigned char*>(start) - state().base;
  const size_t into_page = offset % getpagesize();
  unsigned char* const page = state().base + offset - into_page;
  mprotect(page, into_page + bytes, PROT_READ | PROT_WRITE);
  action();
  mprotect(page, into_page + bytes, PROT_NONE);
}

bool is_junk(const unsigned char* zone) {
  return zone[0] == junk && std::memcmp(zone, zone + 1, guard - 1) == 0;
}

size_t streams_with(size_t least_work) {
  return std::ranges::count_if(state().streams,
                               [&](cudaStream_t each) { return each->queue.size() >= least_work; });
}

// Until `awaited` has no work left, or if it is null, no stream has.
cudaError_t catch_up(cudaStream_t awaited) {
  ++machine().waits;
  const auto is_busy = [&] {
    return awaited != nullptr ? !awaited->queue.empty() : streams_with(1) > 0;
  };
  while (is_busy()) {
    if (streams_with(1) > 1) ++machine().shared_turns;
    for (cudaStream_t stream : state().streams) {
      if (stream->queue.empty()) continue;
      stream->queue.front()();
      stream->queue.pop_front();
    }
  }
  if (std::exchange(state().is_open, false)) {
    for (const auto& [start, bytes] : state().blocks) {
      if (is_counted(start)) break;
      if (!is_junk(start - guard) || !is_junk(start + bytes)) fault("a write outside a block");
    }
    mprotect(state().base, state().used, PROT_NONE);
  }
  return machine().fault.empty() ? cudaSuccess : cudaErrorIllegalAddress;
}

void wait_for_company(cudaStream_t stream) {
  constexpr size_t busy = 50;  // kernels
  for (int tries = 0; machine().crowded && tries < 20; ++tries) {
    if (const auto held = lock(); stream->queue.size() < busy || streams_with(busy) > 1) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

bool is_pinned(const void* start, size_t bytes) {
  const auto block = state().pinned.find(static_cast<const unsigned char*>(start));
  return block != state().pinned.end() && bytes <= block->second.size();
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  const auto held = lock();
  if (!state().streams.contains(stream)) return cudaErrorInvalidResourceHandle;
  if (stream->invalidated) return cudaErrorStreamCaptureInvalidated;
  stream->recording ? stream->recording->work.push_back(std::move(work))
                    : stream->queue.push_back(std::move(work));
  return cudaSuccess;
}

// Spoils each recording that forbids the call, and says whether there was one.
bool breaks_a_recording(bool allowed_if_relaxed) {
  bool broken = false;
  for (cudaStream_t stream : state().streams) {
    if (stream->recording &&
        !(allowed_if_relaxed && stream->mode == cudaStreamCaptureModeRelaxed)) {
      broken = stream->invalidated = true;
    }
  }
  return broken;
}

}  // namespace

Machine& machine() {
  static auto* const instance = [] {
    auto* const made = new Machine;
    if (const char* const mebibytes = std::getenv("WICK_EMULATOR_MIB")) {
      made->only_counts = true;
      made->memory = std::stoll(mebibytes) << 20;
      std::atexit([] {
        std::fprintf(stderr, "emulated GPU: %ld MiB at most, and %ld replays\n",
                     machine().peak_memory >> 20, machine().replays);
      });
    }
    return made;
  }();
  return *instance;
}

std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(state().mutex); }

cudaError_t submit(cudaStream_t stream, std::function<void()> work) {
  if (machine().only_counts) return enqueue(stream, [] {});
  return enqueue(stream, [work = std::move(work)] {
    if (!std::exchange(state().is_open, true)) {
      mprotect(state().base, state().used, PROT_READ | PROT_WRITE);
    }
    work();
  });
}

bool is_recording(cudaStream_t stream) { return stream != nullptr && stream->recording; }

bool on_card(const void* start, size_t bytes) {
  const auto held = lock();
  const auto* const first = static_cast<const unsigned char*>(start);
  auto block = state().blocks.upper_bound(first);
  if (block == state().blocks.begin()) return false;
  --block;
  return first + bytes <= block->first + block->second;
}

void fault(const char* cause) {
  if (!machine().fault.empty()) return;
  machine().fault = cause;
  std::fprintf(stderr, "emulated GPU: %s\n", cause);
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  *driverVersion = machine().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().driver_version < CUDART_VERSION / 1000 * 1000) return cudaErrorInsufficientDriver;
  *count = machine().cards;
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= machine().cards) return cudaErrorInvalidDevice;
  if (machine().taken) return cudaErrorDevicesUnavailable;
  current_card = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int /*device*/) {
  if (attr != cudaDevAttrComputeCapabilityMajor && attr != cudaDevAttrComputeCapabilityMinor) {
    return cudaErrorInvalidValue;
  }
  *value = attr == cudaDevAttrComputeCapabilityMajor ? machine().architecture / 10
                                                     : machine().architecture % 10;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  *prop = {};
  // Code that no compiler has checked must not be cached for a card that runs it.
  (machine().only_counts ? "Counting GPU" : machine().card_name)
      .copy(prop->name, sizeof(prop->name) - 1);
  return device >= 0 && device < machine().cards ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const auto held = lock();
  *total = machine().memory;
  *free = free_bytes();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  const auto held = lock();
  if (breaks_a_recording(true)) return cudaErrorStreamCaptureUnsupported;
  *devPtr = nullptr;
  if (size == 0) return cudaSuccess;
  const size_t span = (size + 3 * guard - 1) / guard * guard;
  // A driver gives large blocks whole pages.
  constexpr size_t page = size_t{2} << 20;
  const size_t cost =
      machine().only_counts && 2 * size >= page ? (size + page - 1) / page * page : size;
  if (std::cmp_greater(cost, free_bytes())) return cudaErrorMemoryAllocation;
  if (machine().only_counts) {
    *devPtr = std::bit_cast<void*>(state().counted);
    state().counted += span - 2 * guard;  // blocks touch, as a driver's may
  } else {
    if (span > address_space - state().used) return cudaErrorMemoryAllocation;
    unsigned char* const start = state().base + state().used;
    state().used += span;
    with_access(start, span, [&] {
      std::memset(start, junk, guard + std::min(size, spoiled_bytes));
      std::memset(start + guard + size, junk, guard);
    });
    *devPtr = start + guard;
  }
  state().blocks[static_cast<unsigned char*>(*devPtr)] = size;
  state().charges[*devPtr] = {current_card, cost};
  state().bytes_held[current_card] += static_cast<int64_t>(cost);
  machine().peak_memory = std::max(machine().peak_memory, state().bytes_held[current_card]);
  ++machine().allocations;
  return cudaSuccess;
}

// It does not wait for the work that is queued, which CUDA only says that it may.
cudaError_t cudaFree(void* devPtr) {
  const auto held = lock();
  if (breaks_a_recording(false)) return cudaErrorStreamCaptureUnsupported;
  const auto block = state().blocks.extract(static_cast<unsigned char*>(devPtr));
  if (!block) return cudaErrorInvalidValue;
  const auto [card, cost] = state().charges.extract(devPtr).mapped();
  state().bytes_held[card] -= cost;
  if (is_counted(devPtr)) return cudaSuccess;
  with_access(devPtr, block.mapped(),
              [&] { std::memset(devPtr, junk, std::min(block.mapped(), spoiled_bytes)); });
  if (block.mapped() > 2 * spoiled_bytes) {  // the system gets the rest of it back
    const size_t first = ((block.key() - state().base) / spoiled_bytes + 1) * spoiled_bytes;
    madvise(state().base + first, block.mapped() - 2 * spoiled_bytes, MADV_DONTNEED);
  }
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned /*flags*/) {
  const auto held = lock();
  if (breaks_a_recording(true)) return cudaErrorStreamCaptureUnsupported;
  std::vector<unsigned char> block(size, junk);
  unsigned char* const start = block.data();
  state().pinned[start] = std::move(block);
  *pHost = start;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* ptr) {
  const auto held = lock();
  if (breaks_a_recording(false)) return cudaErrorStreamCaptureUnsupported;
  return state().pinned.erase(static_cast<unsigned char*>(ptr)) == 1 ? cudaSuccess
                                                                     : cudaErrorInvalidValue;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  return enqueue(stream, [=] { fn(userData); });
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto held = lock();
  if (is_recording(stream) && !is_pinned(dst, count) && !is_pinned(src, count)) {
    return cudaErrorStreamCaptureUnsupported;
  }
  if (kind == cudaMemcpyHostToDevice) machine().bytes_uploaded += static_cast<int64_t>(count);
  if (on_card(dst, count) != (kind == cudaMemcpyHostToDevice) ||
      on_card(src, count) != (kind == cudaMemcpyDeviceToHost)) {
    return cudaErrorInvalidValue;
  }
  const void* const card_side = kind == cudaMemcpyHostToDevice ? dst : src;
  if (is_counted(card_side)) {
    // All reads as 0, except that training would stop unless its Tally counted finite steps.
    const double tally[] = {0, 0, 1e9};
    if (card_side == src) std::memset(dst, 0, count);
    if (card_side == src && count == sizeof(tally)) std::memcpy(dst, tally, count);
    return enqueue(stream, [] {});
  }
  return enqueue(stream,
                 [=] { with_access(card_side, count, [=] { std::memcpy(dst, src, count); }); });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  if (!on_card(devPtr, count)) return cudaErrorInvalidValue;
  return submit(stream, [=] { std::memset(devPtr, value, count); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned /*flags*/) {
  const auto held = lock();
  *pStream = new CUstream_st;
  state().streams.insert(*pStream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto held = lock();
  if (!state().streams.contains(stream)) return cudaErrorInvalidResourceHandle;
  catch_up(stream);
  state().streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  wait_for_company(stream);
  const auto held = lock();
  if (!state().streams.contains(stream)) return cudaErrorInvalidResourceHandle;
  if (!stream->recording) return catch_up(stream);
  stream->invalidated = true;
  return cudaErrorStreamCaptureUnsupported;
}

cudaError_t cudaDeviceSynchronize() {
  const auto held = lock();
  return breaks_a_recording(false) ? cudaErrorStreamCaptureUnsupported : catch_up(nullptr);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const auto held = lock();
  if (!state().streams.contains(stream)) return cudaErrorStreamCaptureUnsupported;
  if (stream->recording) return cudaErrorIllegalState;
  stream->recording = std::make_unique<CUgraph_st>();
  stream->mode = mode;
  ++machine().recordings;
  if (machine().greedy_neighbour) machine().memory = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  const auto held = lock();
  if (!is_recording(stream)) return cudaErrorIllegalState;
  auto graph = std::move(stream->recording);
  *pGraph = nullptr;
  if (std::exchange(stream->invalidated, false)) return cudaErrorStreamCaptureInvalidated;
  *pGraph = graph.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
  if (graph == nullptr || flags != 0) return cudaErrorInvalidValue;
  if (const auto held = lock(); free_bytes() == 0) return cudaErrorMemoryAllocation;
  *pGraphExec = new CUgraphExec_st{graph->work};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  const auto held = lock();
  if (is_recording(stream)) return cudaErrorStreamCaptureUnsupported;
  ++machine().replays;
  cudaError_t status = cudaSuccess;
  for (const auto& work : graphExec->work) status = enqueue(stream, work);
  return status;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  delete graphExec;
  return cudaSuccess;
}
