#include <algorithm>
#include <memory>

#include <wick/core/require.hpp>
#include <wick/data/csv.hpp>
#include <wick/data/readers.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <csv.h>
#endif

namespace wick::data {

namespace {

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

// Enough for wick's own files, and for other tables without quotes.
std::vector<CsvRow> cut_into_rows(std::string_view text, char separator, bool strict,
                                  const std::string& file) {
  require(text.find('"') == std::string_view::npos || !strict,
          "{} has quotes, which this build cannot read (WICK_HEADER_ONLY_DEPENDENCIES is on). "
          "Remove them",
          file);
  const std::string ends{separator, '\r', '\n'};
  std::vector<CsvRow> rows(1);
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(ends, start), text.size());
    rows.back().emplace_back(trim(text.substr(start, end - start)));
    if (end < text.size() && text[end] != separator) rows.emplace_back();
  }
  return rows;
}

#else

std::vector<CsvRow> cut_into_rows(std::string_view text, char separator, bool strict,
                                  const std::string& file) {
  using Rows = std::vector<CsvRow>;
  const auto on_cell = [](void* cell, size_t size, void* rows) {
    static_cast<Rows*>(rows)->back().emplace_back(trim({static_cast<const char*>(cell), size}));
  };
  const auto on_row = [](int /*line_end*/, void* rows) {
    static_cast<Rows*>(rows)->emplace_back();
  };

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
  return rows;
}

#endif

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, char separator, bool strict,
                              const std::string& file) {
  constexpr std::string_view byte_order_mark = "\ufeff";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<CsvRow> rows = cut_into_rows(text, separator, strict, file);
  for (CsvRow& row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
  }
  std::erase(rows, CsvRow());
  return rows;
}

}  // namespace wick::data
