#pragma once

namespace wick::test {

// Simulations repeat the same code thousands of times, which shows a sanitizer nothing new. They
// are skipped there, and run in the ordinary build.
#ifdef __SANITIZE_ADDRESS__
constexpr bool is_sanitized = true;
#else
constexpr bool is_sanitized = false;
#endif

}  // namespace wick::test
