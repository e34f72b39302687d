#pragma once

#include <functional>
#include <vector>

namespace wick {

// The numbers of the CPUs that this thread may run on.
std::vector<int> allowed_cpus();

// Calls work(0), …, work(parts − 1), each on a thread of its own where one is free, and then
// rethrows the first part's failure, if any failed. Parts must not wait for each other. A
// nested call stays on its part's thread, unless the outer call has only one part.
void run_in_parallel(int parts, const std::function<void(int)>& work);

}  // namespace wick
