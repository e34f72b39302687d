#include <cstdlib>

// Part of every test program. However a test is started, the kernels that it and its children
// compile are kept in the build folder, and not in the user's cache.
[[maybe_unused]] const int kernel_cache_status = setenv("WICK_KERNEL_CACHE", WICK_CACHE_FOLDER, 1);
