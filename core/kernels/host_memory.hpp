#pragma once

#include <cstdint>

// The CPU's memory pool. A training step asks for the same large blocks every time, and fresh ones
// from the system would each cost a page fault for every 4 KiB. Any thread may call these.

namespace wick::kernels {

// Aligned for any vector instruction.
void* allocate_on_host(int64_t bytes);
void release_on_host(void* block, int64_t bytes) noexcept;

struct PoolCounters {
  int64_t bytes_held = 0;  // in use or kept for reuse
  int64_t system_allocations = 0;
};

PoolCounters host_pool_counters();

}  // namespace wick::kernels
