#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include <sys/mman.h>

#include <wick/tests/cuda/emulator/emulator.hpp>

// Stand-ins for CUDA's cards, memory, streams and graphs.

using Work = std::vector<std::function<void()>>;

struct CUgraph_st {
  Work work;
};

struct CUgraphExec_st {
  std::shared_ptr<const Work> work;
};

struct CUstream_st {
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
  size_t used = 0;                                // addresses are never used twice
  std::map<const unsigned char*, size_t> blocks;  // on the card
  int64_t bytes_held = 0;
  std::set<cudaStream_t> streams;
  Work queue;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// Opens the card's memory for the span of `action`.
void with_access(const std::function<void()>& action) {
  mprotect(state().base, state().used, PROT_READ | PROT_WRITE);
  action();
  mprotect(state().base, state().used, PROT_NONE);
}

bool is_junk(const unsigned char* zone) {
  return zone[0] == junk && std::memcmp(zone, zone + 1, guard - 1) == 0;
}

cudaError_t catch_up() {
  if (!state().queue.empty()) {
    with_access([] {
      for (const auto& work : std::exchange(state().queue, {})) work();
      for (const auto& [start, bytes] : state().blocks) {
        if (!is_junk(start - guard) || !is_junk(start + bytes)) fault("a write outside a block");
      }
    });
  }
  return machine().fault.empty() ? cudaSuccess : cudaErrorIllegalAddress;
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
  static auto* const instance = new Machine;
  return *instance;
}

std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(state().mutex); }

cudaError_t submit(cudaStream_t stream, std::function<void()> work) {
  const auto held = lock();
  if (!state().streams.contains(stream)) return cudaErrorInvalidResourceHandle;
  if (stream->invalidated) return cudaErrorStreamCaptureInvalidated;
  (stream->recording ? stream->recording->work : state().queue).push_back(std::move(work));
  return cudaSuccess;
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
  return device >= 0 && device < machine().cards ? cudaSuccess : cudaErrorInvalidDevice;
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
  machine().card_name.copy(prop->name, sizeof(prop->name) - 1);
  return cudaSetDevice(device);
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const auto held = lock();
  *total = machine().memory;
  *free = std::max<int64_t>(machine().memory - state().bytes_held, 0);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  const auto held = lock();
  if (breaks_a_recording(true)) return cudaErrorStreamCaptureUnsupported;
  *devPtr = nullptr;
  if (size == 0) return cudaSuccess;
  const size_t span = (size + 3 * guard - 1) / guard * guard;
  if (std::cmp_greater(size, machine().memory - state().bytes_held) ||
      span > address_space - state().used) {
    return cudaErrorMemoryAllocation;
  }
  unsigned char* const start = state().base + state().used;
  state().used += span;
  with_access([&] {
    std::memset(start, junk, guard + std::min(size, spoiled_bytes));
    std::memset(start + guard + size, junk, guard);
  });
  *devPtr = start + guard;
  state().blocks[start + guard] = size;
  state().bytes_held += static_cast<int64_t>(size);
  ++machine().allocations;
  return cudaSuccess;
}

// It does not wait for the work that is queued, which CUDA only says that it may.
cudaError_t cudaFree(void* devPtr) {
  const auto held = lock();
  if (breaks_a_recording(false)) return cudaErrorStreamCaptureUnsupported;
  const auto block = state().blocks.extract(static_cast<unsigned char*>(devPtr));
  if (!block) return cudaErrorInvalidValue;
  with_access([&] { std::memset(devPtr, junk, std::min(block.mapped(), spoiled_bytes)); });
  state().bytes_held -= static_cast<int64_t>(block.mapped());
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (on_card(dst, count) != (kind == cudaMemcpyHostToDevice) ||
      on_card(src, count) != (kind == cudaMemcpyDeviceToHost)) {
    return cudaErrorInvalidValue;
  }
  return submit(stream, [=] { std::memcpy(dst, src, count); });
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
  if (state().streams.erase(stream) == 0) return cudaErrorInvalidResourceHandle;
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto held = lock();
  if (!state().streams.contains(stream)) return cudaErrorInvalidResourceHandle;
  if (!stream->recording) return catch_up();
  stream->invalidated = true;
  return cudaErrorStreamCaptureUnsupported;
}

cudaError_t cudaDeviceSynchronize() {
  const auto held = lock();
  return breaks_a_recording(false) ? cudaErrorStreamCaptureUnsupported : catch_up();
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const auto held = lock();
  if (!state().streams.contains(stream)) return cudaErrorStreamCaptureUnsupported;
  if (stream->recording) return cudaErrorIllegalState;
  stream->recording = std::make_unique<CUgraph_st>();
  stream->mode = mode;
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
  *pGraphExec = new CUgraphExec_st{std::make_shared<Work>(graph->work)};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  const auto held = lock();
  if (is_recording(stream)) return cudaErrorStreamCaptureUnsupported;
  ++machine().replays;
  return submit(stream, [recorded = graphExec->work] {
    for (const auto& work : *recorded) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  delete graphExec;
  return cudaSuccess;
}
