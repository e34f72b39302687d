#include <algorithm>

#include <fmt/format.h>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/pool.hpp>

namespace wick::kernels::cuda {
namespace {

bool is_small(int64_t bytes) { return bytes < 1 << 20; }

// CUDA aligns segments to 256 bytes, which is all that its libraries ask.
int64_t aligned(int64_t bytes) { return (bytes + 255) / 256 * 256; }

// CUDA and its libraries take memory of their own as they load kernels and prepare graphs.
constexpr int64_t headroom = int64_t{256} << 20;

struct CardMemory {
  size_t free = 0, total = 0;
  CardMemory() { check(cudaMemGetInfo(&free, &total), "measure the card's memory"); }
};

}  // namespace

void* Pool::allocate(int64_t bytes, Home home) {
  bytes = is_small(bytes) ? std::max<int64_t>(bytes, 1) : aligned(bytes);
  char* block = take_gap(bytes, home, !is_small(bytes));
  if (block == nullptr) block = take_segment(bytes, home, is_small(bytes) ? 0 : headroom);
  // Freeing comes last, since another program could take what is freed.
  if (block == nullptr) block = take_gap(bytes, home, true);
  if (block == nullptr && !recording_) {  // which may not wait for the card
    trim(home);
    block = take_segment(bytes, home, 0);
  }
  if (block == nullptr) {
    const auto [free, total] = CardMemory();
    throw GpuOutOfMemory(fmt::format(
        "the GPU is out of memory: {} MiB more are needed, and {} of its {} MiB are free. Use a "
        "smaller batch or model, or fewer jobs, or stop other programs that use the card.",
        ((bytes - 1) >> 20) + 1, free >> 20, total >> 20));
  }

  std::set<Graph>& graphs = segment_of(block).graphs;
  for (const Graph graph : graphs) {
    if (graph != recording_) intruders_.at(graph).insert(block);
  }
  if (recording_) graphs.insert(*recording_);
  return block;
}

void Pool::release(void* block) {
  char* start = static_cast<char*>(block);
  Segment& segment = segment_of(start);
  for (const Graph graph : segment.graphs) intruders_.at(graph).erase(block);
  if (recording_) segment.graphs.insert(*recording_);

  // The gaps on both sides join it. Another segment's may lie next to it too.
  char* const first = static_cast<char*>(segment.memory.get());
  char* end = start + sizes_.extract(block).mapped();
  if (end < first + segment.bytes) end += remove_gap(end);
  const auto after = gaps_by_address_.lower_bound(start);
  if (start > first && after != gaps_by_address_.begin()) {
    const auto& [before, gap] = *std::prev(after);
    if (before + gap->first.second == start) start -= remove_gap(before);
  }
  add_gap(start, end - start, segment.home);
}

// Unless `any` will do, the gap has just this size, and no other graph uses it.
char* Pool::take_gap(int64_t bytes, Home home, bool any) {
  const auto end = gaps_.upper_bound({home, any ? INT64_MAX : bytes});
  const auto gap = std::find_if(gaps_.lower_bound({home, bytes}), end, [&](const auto& each) {
    return any || std::ranges::all_of(segment_of(each.second).graphs,
                                      [&](Graph graph) { return graph == recording_; });
  });
  if (gap == end) return nullptr;
  char* const block = gap->second;
  const int64_t room = remove_gap(block);
  const int64_t size = sizes_[block] = is_small(segment_of(block).bytes) ? room : aligned(bytes);
  if (size < room) add_gap(block + size, room - size, home);
  return block;
}

// Null unless the card has the bytes, and `spared` more.
char* Pool::take_segment(int64_t bytes, Home home, int64_t spared) {
  if (spared > 0 && std::cmp_less(CardMemory().free, bytes + spared)) return nullptr;
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());  // or a later call would be blamed for it
    return nullptr;
  }
  check(status, "allocate memory");
  sizes_[block] = bytes;
  Segment segment{Owned<void*, cudaFree>(block), bytes, home};
  return segments_.emplace(static_cast<char*>(block), std::move(segment)).first->first;
}

// It comes first among those of its size, as the likeliest to be in the card's cache.
void Pool::add_gap(char* start, int64_t bytes, Home home) {
  const Gaps::key_type key = {home, bytes};
  gaps_by_address_[start] = gaps_.emplace_hint(gaps_.lower_bound(key), key, start);
}

int64_t Pool::remove_gap(char* start) {
  const auto gap = gaps_by_address_.extract(start);
  return gap ? gaps_.extract(gap.mapped()).key().second : 0;
}

int64_t Pool::available() const {
  auto total = static_cast<int64_t>(CardMemory().free);
  for (const auto& [key, start] : gaps_) total += key.second;
  return total;
}

void Pool::trim(Home home) {
  check(cudaDeviceSynchronize(), "finish its kernels");
  free_idle(home, true);
}

void Pool::retire(Home home) {
  free_idle(home, false);
  for (auto& [start, segment] : segments_) {
    if (segment.home == home) segment.home = common;
  }
  for (const auto& [key, start] : Gaps(gaps_)) {
    if (key.first == home) add_gap(start, remove_gap(start), common);
  }
}

void Pool::free_idle(Home home, bool of_others_too) {
  for (const auto& [key, start] : Gaps(gaps_)) {
    const Segment& segment = segment_of(start);
    const bool may_go = segment.home == home || (of_others_too && segment.graphs.empty());
    if (key.second < segment.bytes || !may_go) continue;
    while (!segment.graphs.empty()) forget(*segment.graphs.begin());
    remove_gap(start);
    segments_.erase(start);
  }
}

Pool::Graph Pool::begin_recording() {
  intruders_[++newest_] = {};
  return recording_.emplace(newest_);
}

bool Pool::can_replay(Graph graph) const {
  return intruders_.contains(graph) && intruders_.at(graph).empty();
}

void Pool::forget(Graph graph) {
  if (intruders_.erase(graph) == 0) return;
  for (auto& [start, segment] : segments_) segment.graphs.erase(graph);
}

}  // namespace wick::kernels::cuda
