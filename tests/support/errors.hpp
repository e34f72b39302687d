#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <wick/core/error.hpp>

namespace wick::test {

// The message of the wick::Error that `action` throws, or "no error".
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace wick::test

// The expression throws a wick::Error whose message holds `part`.
#define CHECK_ERROR(part, ...)                                                                \
  do {                                                                                        \
    const std::string thrown = wick::test::error_of([&] { static_cast<void>(__VA_ARGS__); }); \
    CHECK_MESSAGE((thrown != "no error" && wick::test::contains(thrown, part)), thrown);      \
  } while (false)
