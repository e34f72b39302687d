#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <unordered_map>
#include <vector>

#include <sys/mman.h>

#include <wick/core/kernels/host_memory.hpp>

namespace wick::kernels {
namespace {

constexpr int64_t smallest_pooled = 16 << 10;  // below this, the C++ heap is a good pool already
constexpr int64_t huge_page = 2 << 20;
constexpr int64_t spare_bytes = 64 << 20;

std::align_val_t alignment_for(int64_t bytes) {
  constexpr int64_t cache_line = 64;
  return std::align_val_t(bytes >= huge_page ? huge_page : cache_line);
}

class Pool {
 public:
  void* allocate(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    // A block of up to twice the size will do, so an epoch's smaller last batch needs no new ones.
    for (auto size = idle_.lower_bound(bytes); size != idle_.end() && size->first < 2 * bytes;
         ++size) {
      if (size->second.empty()) continue;
      void* block = size->second.back();  // the last one released may still be in cache
      size->second.pop_back();
      count_use(size->first);
      return block;
    }

    // Idle blocks go back to the system when ever-changing sizes would otherwise pile them up.
    if (counters_.bytes_held + bytes > std::max(peak_, in_use_ + bytes) * 3 / 2 + spare_bytes) {
      free_idle_blocks();
    }
    void* block = ::operator new(bytes, alignment_for(bytes));
#ifdef MADV_HUGEPAGE
    if (bytes >= huge_page) madvise(block, bytes, MADV_HUGEPAGE);  // a hint, which may be refused
#endif
    sizes_[block] = bytes;
    counters_.bytes_held += bytes;
    ++counters_.system_allocations;
    count_use(bytes);
    return block;
  }

  void release(void* block) {
    const std::scoped_lock lock(mutex_);
    const int64_t bytes = sizes_[block];
    idle_[bytes].push_back(block);
    in_use_ -= bytes;
  }

  PoolCounters counters() {
    const std::scoped_lock lock(mutex_);
    return counters_;
  }

 private:
  void count_use(int64_t bytes) {
    in_use_ += bytes;
    peak_ = std::max(peak_, in_use_);
  }

  void free_idle_blocks() {
    for (const auto& [bytes, blocks] : idle_) {
      for (void* block : blocks) {
        sizes_.erase(block);
        ::operator delete(block, alignment_for(bytes));
        counters_.bytes_held -= bytes;
      }
    }
    idle_.clear();
  }

  std::mutex mutex_;
  std::unordered_map<void*, int64_t> sizes_;
  std::map<int64_t, std::vector<void*>> idle_;  // by size
  int64_t in_use_ = 0;
  int64_t peak_ = 0;
  PoolCounters counters_;
};

Pool& pool() {
  static auto* const instance = new Pool;  // outlives any global tensor
  return *instance;
}

}  // namespace

void* allocate_on_host(int64_t bytes) {
  return bytes < smallest_pooled ? ::operator new(bytes, alignment_for(bytes))
                                 : pool().allocate(bytes);
}

void release_on_host(void* block, int64_t bytes) noexcept {
  if (bytes < smallest_pooled) {
    ::operator delete(block, alignment_for(bytes));
  } else {
    pool().release(block);
  }
}

PoolCounters host_pool_counters() { return pool().counters(); }

}  // namespace wick::kernels
