#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/core/error.hpp>

namespace wick {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> message, const Args&... args) {
  throw Error(fmt::format(message, args...));
}

// States a precondition. The message is formatted only if it does not hold.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) fail<Args...>(message, args...);
}

}  // namespace wick
