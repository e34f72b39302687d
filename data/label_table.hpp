#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <wick/data/layout.hpp>
#include <wick/data/picture_table.hpp>

namespace wick::data {

// The tables beside a folder's pictures that give their labels or splits, such as Kaggle's
// train.csv.
class LabelTables {
 public:
  // Reads those at the top of `root` and of its splits. Unless `chosen` is empty, it reads only
  // that and the tables of test pictures. `lenient` is as in find_layout.
  LabelTables(const FileTree& tree, const Folder& root, std::filesystem::path chosen, bool lenient);

  // Empty if no table labels training pictures. Where the labels only rename the pictures' folders,
  // the classes go by the folders' names, and `new_names` has the labels.
  std::optional<Layout> layout(bool folders_are_classes);
  const std::map<std::string, std::string>& new_names() const { return label_of_folder_; }

  // Adds the pictures of a table such as test.csv or val/annotations.txt, if one has their labels.
  // `heading` is that of the training labels.
  void add_test_split(Layout& layout, const std::string& heading = "") const;

  // Splits the training pictures as the other tables say, by their names or in a column. Any labels
  // in those must agree with the layout's.
  void apply_splits(Layout& layout) const;

  // The classes.txt among them, or an empty path.
  const std::filesystem::path& class_file() const { return class_file_; }

  // An Error that says why a CSV file is of no use, if there is one.
  void explain_unused() const;

 private:
  void read(const std::filesystem::path& file);
  // Each row's picture, and an Error unless there is exactly one.
  Paths pictures_of(const PictureTable& table) const;
  const PictureTable* training_table() const;
  Layout::Pictures by_label(const PictureTable& table, size_t column, const Paths& pictures,
                            const std::vector<Split>& splits, Split wanted) const;
  void require_whole_folders(const PictureTable& table, const Paths& pictures) const;
  void refuse_unknown_columns(const PictureTable& table) const;
  void require_agreement(const PictureTable& table, const Layout& layout) const;
  Split split_of_rows(const PictureTable& table) const;
  std::string how_to_choose(const std::filesystem::path& table) const;

  const FileTree& tree_;
  std::filesystem::path root_, chosen_, class_file_;
  bool lenient_;
  Paths files_;
  std::optional<PictureIndex> index_;
  std::vector<PictureTable> tables_;
  std::map<std::string, std::string> folder_of_label_, label_of_folder_;
};

// Whether the extension is .csv, .tsv or .txt.
bool is_table_name(const std::filesystem::path& file);

// Whether `source` is a table whose first lines mostly name pictures, or a folder that holds some.
// A train.txt is then a list of those, and no text to learn.
bool lists_pictures(const std::filesystem::path& source);

}  // namespace wick::data
