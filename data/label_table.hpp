#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include <wick/data/layout.hpp>
#include <wick/data/picture_table.hpp>

namespace wick::data {

// The CSV files that may label a folder's pictures, such as Kaggle's train.csv.
class LabelTables {
 public:
  // Reads those at the top of `root` and of its splits, or only `chosen` unless that is empty.
  LabelTables(const FileTree& tree, const Folder& root, std::filesystem::path chosen);

  // Empty if no table labels training pictures, or if it only repeats what their folders say.
  // The classes are left to the caller.
  std::optional<Layout> layout() const;

  // Adds the pictures of a table such as test.csv or val/annotations.txt, if one has their labels.
  // `heading` is that of the training labels.
  void add_test_split(Layout& layout, const std::string& heading = "") const;

  // An Error that says why a CSV file is of no use, if there is one.
  void explain_unused() const;

 private:
  // Each row's picture, and an Error unless there is exactly one.
  Paths pictures_of(const PictureTable& table) const;
  const PictureTable* training_table() const;

  const FileTree& tree_;
  std::filesystem::path chosen_;
  Paths files_;
  std::optional<PictureIndex> index_;
  std::vector<PictureTable> tables_;
};

// Whether the extension is .csv, .tsv or .txt.
bool is_table_name(const std::filesystem::path& file);

}  // namespace wick::data
