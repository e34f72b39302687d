#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <wick/core/kernels/cuda/pool.hpp>
#include <wick/core/kernels/cuda/status.hpp>

namespace wick::kernels::cuda {
namespace {

// Null if the card is full. CUDA aligns blocks to 256 bytes, which is all that its libraries ask.
void* try_allocate(int64_t bytes) {
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, std::max<int64_t>(bytes, 1));
  if (status != cudaErrorMemoryAllocation) {
    check(status, "allocate memory");
    return block;
  }
  static_cast<void>(cudaGetLastError());  // or a later call would be blamed for it
  return nullptr;
}

}  // namespace

void* Pool::allocate(int64_t bytes) {
  void* block = take_idle(current_, bytes);
  if (block == nullptr) block = take_idle(common, bytes);
  if (block == nullptr) block = ask_card(bytes);
  owners_[block] = current_;
  return block;
}

void Pool::release(void* block, int64_t bytes) {
  Arena& owner = owners_.at(block);
  if (owner == common) owner = current_;
  idle_[owner].emplace(bytes, block);
}

Pool::Arena Pool::begin_recording() { return current_ = ++newest_; }

void Pool::dissolve(Arena arena) {
  for (auto& [block, owner] : owners_) {
    if (owner == arena) owner = common;
  }
  idle_[common].merge(idle_[arena]);
  idle_.erase(arena);
}

// The block released last, which is the likeliest to be in the card's cache.
void* Pool::take_idle(Arena arena, int64_t bytes) {
  auto& idle = idle_[arena];
  const auto [first, end] = idle.equal_range(bytes);
  return first == end ? nullptr : idle.extract(std::prev(end)).mapped();
}

void* Pool::ask_card(int64_t bytes) {
  if (void* block = try_allocate(bytes)) return block;
  // Freeing waits for the card, which a recording may not do.
  if (!recording()) free_idle();
  if (void* block = try_allocate(bytes)) return block;

  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure the card's memory");
  throw std::runtime_error(fmt::format(
      "the GPU is out of memory: {} MiB more are needed, and {} of its {} MiB are free. Use a "
      "smaller batch, model or data set, or stop other programs that use the card.",
      ((bytes - 1) >> 20) + 1, free >> 20, total >> 20));
}

void Pool::free_idle() {
  check(cudaDeviceSynchronize(), "finish its kernels");
  auto& idle = idle_[common];
  while (!idle.empty()) {
    void* block = idle.extract(idle.begin()).mapped();
    owners_.erase(block);
    check(cudaFree(block), "free memory");
  }
}

}  // namespace wick::kernels::cuda
