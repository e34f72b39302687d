#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <wick/data/folder.hpp>

namespace wick::data {

// Which picture is in which class and split.
struct Layout {
  using Pictures = std::map<std::string, Paths>;  // by class, and then in order of path

  std::vector<std::string> classes;
  Pictures train, test;  // without a test split, `train` has them all
  // The folder or the table that each split's labels come from.
  std::filesystem::path train_source, test_source;
  Paths other_sources;  // further files that were read, such as classes.txt
};

// Reads the layout from the tree's shape, or from a table of labels in it. What could be meant in
// two ways is an Error. `table` is empty unless the user has named one.
//
// `lenient` is for stored runs, whose layout must never change. It knows no one-hot columns and no
// lists with spaces. It passes over a table that it cannot read or that repeats the folders, and a
// classes.txt that does not name them.
Layout find_layout(const FileTree& tree, const Folder& root, const std::filesystem::path& table,
                   bool lenient = false);

}  // namespace wick::data
