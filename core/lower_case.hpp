#pragma once

#include <string>
#include <string_view>

namespace wick {

// A to Z alone, whatever the locale, so the other bytes of UTF-8 stay as they are.
inline std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

}  // namespace wick
