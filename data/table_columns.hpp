#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <wick/data/csv.hpp>
#include <wick/data/folder.hpp>

// What the columns of a table of pictures mean.

namespace wick::data {

using Columns = std::vector<size_t>;

// A CSV file, or a list with spaces, that has a row for each picture.
struct PictureTable {
  std::filesystem::path path;
  Split split = Split::none;  // what the whole table is for
  char separator = ',';
  CsvRow heading;  // may be empty
  std::vector<CsvRow> rows;
  size_t picture_column = 0;
  Columns other_columns;  // without row numbers and further names of the picture

  // Of those, by find_columns.
  std::optional<size_t> split_column;
  Columns label_columns;        // all that could hold the labels
  std::string why_not_one_hot;  // where several columns hold only 0 and 1
};

// One-hot columns become one of their headings. The labels of a test table need
// neither vary nor recur. `lenient` is as in find_layout.
void find_columns(PictureTable& table, bool lenient);

// An Error unless all of `columns` sort the rows in the same way.
size_t choose_label_column(const PictureTable& table, const Columns& columns);

// Each row's split, by the split column.
std::vector<Split> splits_in(const PictureTable& table);

// Each row's label, which is empty where a spreadsheet, R or pandas marks it as missing.
std::vector<std::string> labels_in(const PictureTable& table, size_t column);
std::string label_in(const CsvRow& row, size_t column);

// "Cat" beside "cat" is a slip, but "A" beside "a" are two letters.
void refuse_two_spellings(const PictureTable& table, const std::set<std::string>& labels);
// Such as one "about 3" among whole numbers.
void refuse_lone_word(const PictureTable& table, const std::vector<std::string>& labels);

// Whether rows have the same name in `a` just where they do in `b`.
bool sort_alike(const std::vector<std::string>& a, const std::vector<std::string>& b);

// Empty beyond the row's end.
const std::string& cell_of(const CsvRow& row, size_t column);

// Undoes what programs do to a cell: 3.0 is 3, a no-break space is a space, and an accent is joined
// to its letter.
std::string plain_spelling(const std::string& cell);

// Such as "label" or "Class ID".
bool is_label_heading(const std::string& heading);

}  // namespace wick::data
