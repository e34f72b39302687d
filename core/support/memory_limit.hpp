#pragma once

#include <string>
#include <string_view>

// Sizes are doubles, so that a product of what a file or a flag claims cannot overflow.

namespace wick {

// The bytes that this process can still allocate: the least that the machine's free memory, the
// process's control groups (a container, a cluster job) and `ulimit` allow.
double available_memory();

// An Error unless `bytes` more will fit: "<what> needs 12.0 GiB of memory, but … is available".
void require_memory(double bytes, std::string_view what);

// An Error if `bytes` is over the limit: "<what> 1.5 GiB, and the limit is 1.0 GiB".
void require_at_most(double bytes, double limit, std::string_view what);

// "512 bytes", "1.5 MiB", "12.0 GiB"
std::string format_bytes(double bytes);

}  // namespace wick
