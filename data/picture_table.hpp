#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <wick/data/table_columns.hpp>

namespace wick::data {

// Finds pictures by what a table calls them: a name with or without its extension, or a path.
class PictureIndex {
 public:
  explicit PictureIndex(const Folder& root);

  // Of several that fit, it keeps those in the table's folder, and then those in its split.
  Paths find(const std::string& cell, const std::filesystem::path& table) const;
  // What the names on the way from the root to `file`, the last first, say that it is for.
  Split split_of(const std::filesystem::path& file) const;
  const Paths& pictures() const { return pictures_; }

 private:
  std::filesystem::path root_;
  Paths pictures_;
  std::unordered_map<std::string, std::vector<size_t>> by_key_;
};

// Finds the separator, and passes over titles above the heading. Empty if no column names pictures,
// but an Error if it seems that one should. `lenient` is as in find_layout.
std::optional<PictureTable> read_picture_table(std::string_view text,
                                               const std::filesystem::path& path,
                                               const PictureIndex& index, bool lenient);

// Such as train.txt or labels.csv. A labels.txt more often lists the classes.
bool is_named_for_labels(const std::filesystem::path& file);

// An Error that says what a table of labels must have.
[[noreturn]] void refuse_table(const std::filesystem::path& file);

}  // namespace wick::data
