#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <set>
#include <utility>

#include <sys/mman.h>
#include <sys/resource.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>  // whose macros do nothing without ASan
#else
#define ASAN_POISON_MEMORY_REGION(first, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(first, bytes)
#endif

#include <wick/core/kernels/host_memory.hpp>

namespace wick::kernels {
namespace {

constexpr int64_t smallest_pooled = 16 << 10;  // below this, the C++ heap is a good pool already
constexpr int64_t cache_line = 64;
constexpr int64_t largest_page = 64 << 10;  // apart from huge ones, which would waste addresses
constexpr size_t huge_page = 2 << 20;

// Whole cache lines, and at least one more, in which a sanitizer can catch an overrun.
int64_t padded(int64_t bytes) { return (bytes / cache_line + 2) * cache_line; }

// One allocation from the system, from which blocks are cut. Neighbouring gaps merge, so the small
// activations that a backward pass frees make room for its larger gradients.
class Region {
 public:
  explicit Region(int64_t size)
      : first_(static_cast<char*>(::operator new(size, std::align_val_t{largest_page}))),
        size_(size) {
#ifdef MADV_HUGEPAGE
    madvise(first_, size, MADV_HUGEPAGE);  // a hint, which may be refused
#endif
    ASAN_POISON_MEMORY_REGION(first_, size);
    add_gap(first_, size);
  }
  ~Region() { ::operator delete(first_, std::align_val_t{largest_page}); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  int64_t size() const { return size_; }
  bool is_idle() const { return by_size_.contains({size_, first_}); }
  bool holds(const char* block) const { return block >= first_ && block < first_ + size_; }

  // From the smallest gap that is large enough. Null if there is none.
  char* take(int64_t size) {
    const auto gap = by_size_.lower_bound({size, nullptr});
    if (gap == by_size_.end()) return nullptr;
    char* block = gap->second;
    const int64_t room = remove_gap(block);
    if (room > size) add_gap(block + size, room - size);
    return block;
  }

  void give_back(char* block, int64_t size) {
    if (gaps_.contains(block + size)) size += remove_gap(block + size);
    if (const auto next = gaps_.lower_bound(block); next != gaps_.begin()) {
      const auto [before, room] = *std::prev(next);
      if (before + room == block) return add_gap(before, remove_gap(before) + size);
    }
    add_gap(block, size);
  }

  // The gaps stay usable, but take no memory until they are touched again.
  void return_free_pages() const {
    for (const auto& [gap, size] : gaps_) {
      void* pages = gap;
      size_t room = size;
      if (std::align(huge_page, huge_page, pages, room) == nullptr) continue;
      madvise(pages, room / huge_page * huge_page, MADV_DONTNEED);
    }
  }

 private:
  void add_gap(char* first, int64_t size) {
    gaps_[first] = size;
    by_size_.emplace(size, first);
  }

  int64_t remove_gap(char* first) {
    const int64_t size = gaps_.extract(first).mapped();
    by_size_.erase({size, first});
    return size;
  }

  char* first_;
  int64_t size_;
  std::map<char*, int64_t> gaps_;                // their sizes, by address
  std::set<std::pair<int64_t, char*>> by_size_;  // the same gaps
};

class Pool {
 public:
  explicit Pool(int64_t region_size) : region_size_(region_size) {}

  // The oldest region comes first, since pages take no memory until they are touched.
  char* take(int64_t size) {
    const auto lock = locked();
    for (Region& region : regions_) {
      if (char* block = region.take(size)) return block;
    }
    // Idle regions have just proved too small, and ever larger blocks would pile them up.
    regions_.remove_if([](const Region& region) { return region.is_idle(); });
    for (const Region& region : regions_) region.return_free_pages();
    ++system_allocations_;
    // More blocks of this size are likely to follow, and should leave no remainder.
    return regions_.emplace_back(size * std::max<int64_t>(region_size_ / size, 1)).take(size);
  }

  void give_back(char* block, int64_t size) {
    const auto lock = locked();
    for (Region& region : regions_) {
      if (region.holds(block)) return region.give_back(block, size);
    }
  }

  void add_to(PoolCounters& counters) {
    const auto lock = locked();
    counters.system_allocations += system_allocations_;
    for (const Region& region : regions_) counters.bytes_held += region.size();
  }

 private:
  // A kernel's threads all ask at the same moment, and to sleep takes far longer than to wait.
  std::unique_lock<std::mutex> locked() {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      if (mutex_.try_lock()) return {mutex_, std::adopt_lock};
    }
    return std::unique_lock(mutex_);
  }

  int64_t region_size_;  // unless a block needs more
  std::mutex mutex_;
  std::list<Region> regions_;
  int64_t system_allocations_ = 0;
};

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

// Small blocks are kept apart, since a few that live long would break up the room for large ones.
struct Pools {
  Pool small{16 << 20};
  // `ulimit` counts untouched pages too.
  Pool large{is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) ? 16 << 20 : 256 << 20};

  Pool& for_block(int64_t bytes) { return bytes < (1 << 20) ? small : large; }
};

Pools& pools() {
  static auto* const instance = new Pools;  // outlives any global tensor
  return *instance;
}

}  // namespace

void* allocate_on_host(int64_t bytes) {
  if (bytes < smallest_pooled) return ::operator new(bytes, std::align_val_t{cache_line});
  char* block = pools().for_block(bytes).take(padded(bytes));
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void release_on_host(void* block, int64_t bytes) noexcept {
  if (bytes < smallest_pooled) return ::operator delete(block, std::align_val_t{cache_line});
  ASAN_POISON_MEMORY_REGION(block, bytes);
  pools().for_block(bytes).give_back(static_cast<char*>(block), padded(bytes));
}

PoolCounters host_pool_counters() {
  PoolCounters counters;
  pools().small.add_to(counters);
  pools().large.add_to(counters);
  return counters;
}

}  // namespace wick::kernels
