#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Numbers from text, whatever the locale. The result is empty unless the whole text is one number.

namespace wick {

// Also empty if the number does not fit in 64 bits.
std::optional<int64_t> parse_integer(std::string_view text);

// Reads "inf" and "nan" too. A number that is too large for a double gives infinity.
std::optional<double> parse_double(std::string_view text);

}  // namespace wick
