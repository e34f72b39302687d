#include <algorithm>
#include <memory>

#include <wick/core/require.hpp>
#include <wick/data/csv.hpp>
#include <wick/data/readers.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <csv.h>
#endif

namespace wick::data {

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

std::vector<CsvRow> parse_csv(std::string_view, char, bool, const std::string& file) {
  if (file.ends_with(".txt")) return {};
  fail(
      "{} may hold labels, which this build cannot read (WICK_HEADER_ONLY_DEPENDENCIES is on). "
      "Move it away, and sort the pictures into a folder for each class",
      file);
}

#else

std::vector<CsvRow> parse_csv(std::string_view text, char separator, bool strict,
                              const std::string& file) {
  using Rows = std::vector<CsvRow>;
  const auto on_cell = [](void* cell, size_t size, void* rows) {
    static_cast<Rows*>(rows)->back().emplace_back(trim({static_cast<const char*>(cell), size}));
  };
  const auto on_row = [](int /*line_end*/, void* rows) {
    static_cast<Rows*>(rows)->emplace_back();
  };

  constexpr std::string_view byte_order_mark = "\ufeff";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  csv_parser parser{};
  csv_init(&parser, strict ? CSV_STRICT | CSV_STRICT_FINI : 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);

  Rows rows(1);
  const size_t parsed = csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &rows);
  require(parsed == text.size(),
          "{}: a quote (\") is out of place on line {}, or is open before it", file,
          std::ranges::count(text.substr(0, parsed), '\n') + 1);
  require(csv_fini(&parser, on_cell, on_row, &rows) == 0, "{}: a quote (\") is never closed", file);

  for (CsvRow& row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
  }
  std::erase(rows, CsvRow());
  return rows;
}

#endif

}  // namespace wick::data
