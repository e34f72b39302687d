#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

using CsvRow = std::vector<std::string>;

// The rows that are not empty, without the spaces around their cells. A misplaced quote is an Error
// if `strict`, since it can swallow the rows after it. `file` is for messages.
std::vector<CsvRow> parse_csv(std::string_view text, char separator, bool strict,
                              const std::string& file);

}  // namespace wick::data
