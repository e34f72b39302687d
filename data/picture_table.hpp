#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <wick/data/csv.hpp>
#include <wick/data/folder.hpp>

namespace wick::data {

// Finds pictures by what a table calls them: a name with or without its extension, or a path.
class PictureIndex {
 public:
  explicit PictureIndex(const Folder& root);

  // Of several that fit, it keeps those in the table's folder, and then those in its split.
  Paths find(const std::string& cell, const std::filesystem::path& table) const;
  // What the names on the way from the root to `file`, the last first, say that it is for.
  Split split_of(const std::filesystem::path& file) const;

 private:
  std::filesystem::path root_;
  Paths pictures_;
  std::unordered_map<std::string, std::vector<size_t>> by_key_;
};

// A CSV file with a row for each picture.
struct PictureTable {
  std::filesystem::path path;
  CsvRow heading;  // may be empty
  std::vector<CsvRow> rows;
  size_t picture_column = 0;
  std::vector<size_t> other_columns;  // without row numbers and further names of the picture
};

// Empty if no column names pictures. Finds the separator, and passes over titles above the heading.
std::optional<PictureTable> read_picture_table(const FileTree& tree,
                                               const std::filesystem::path& path,
                                               const PictureIndex& index);

// Empty beyond the row's end.
const std::string& cell_of(const CsvRow& row, size_t column);

// Undoes what programs do to a cell: 3.0 is 3, a no-break space is a space, and an accent is joined
// to its letter.
std::string plain_spelling(const std::string& cell);

// Such as "label" or "Class ID".
bool is_label_heading(const std::string& heading);

}  // namespace wick::data
