#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wick {

using TableRow = std::vector<std::string>;

// Lines up cells for a terminal. `alignment` has a letter for each column: 'l' for left, as suits
// text, and 'r' for right, as suits numbers. Its last letter also serves any further columns.
std::string format_table(const std::vector<TableRow>& rows, std::string_view alignment);

}  // namespace wick
