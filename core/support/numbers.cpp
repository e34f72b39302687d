#include <charconv>

#include <fast_float/fast_float.h>

#include <wick/core/support/numbers.hpp>

namespace wick {

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t number = 0;
  const char* start = text.data();
  const char* end = start + text.size();
  const auto [stop, error] = std::from_chars(start, end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

std::optional<double> parse_double(std::string_view text) {
  double number = 0;
  const char* start = text.data();
  const char* end = start + text.size();
  const auto [stop, error] = fast_float::from_chars(start, end, number);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  return number;
}

}  // namespace wick
