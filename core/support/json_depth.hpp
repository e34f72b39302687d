#pragma once

#include <algorithm>
#include <string_view>

namespace wick {

// How deeply JSON text is nested. Check this before parsing: copying a value recurses, and text of
// nothing but brackets would take a hundred times its size in memory. The parser's own callback
// could count too, but it makes a list of n objects take n² steps.
inline int json_depth(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && (text[i] == '[' || text[i] == '{')) {
      deepest = std::max(deepest, ++depth);
    } else if (!quoted && (text[i] == ']' || text[i] == '}')) {
      --depth;
    }
  }
  return deepest;
}

}  // namespace wick
