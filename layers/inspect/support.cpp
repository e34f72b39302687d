#include <wick/layers/inspect/support.hpp>

namespace wick::inspect {

std::string format_table(const std::vector<TableRow>& rows, size_t text_columns) {
  const auto characters = [](const std::string& text) -> size_t {
    return std::ranges::count_if(text, [](unsigned char c) { return c < 0x80 || c >= 0xC0; });
  };
  std::vector<size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters(row[i]));
  }

  std::string table;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - characters(row[i]), ' ');
      line += one_line(i < text_columns ? row[i] + padding : padding + row[i]) + "  ";
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace wick::inspect
