#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <wick/data/file_tree.hpp>

namespace wick::data {

using Paths = std::vector<std::filesystem::path>;

// A folder with everything below it, in order of name. wick's own runs and studies are left out.
struct Folder {
  std::filesystem::path path;
  Paths pictures, other_files, hidden_folders;
  std::vector<Folder> folders;  // those with a picture at some depth
  std::vector<Folder> without_pictures;

  std::string name() const { return path.filename().string(); }
  Paths all_pictures() const;
};

Folder scan_folder(const FileTree& tree, const std::filesystem::path& path);

// Passes through folders that only wrap one other, as archives and unpacking them add.
const Folder& unwrap(const Folder& folder);

// Where there are both, the test split is preferred to the validation split.
enum class Split { train, test, validation, none };

// What a name says its pictures are for: train, seg_train, TrainingSet and trainLabels all do.
struct SplitName {
  Split split = Split::none;
  bool plain = false;  // it says nothing else, as test_set does, and test_tube does not

  bool is_held_out() const { return split == Split::test || split == Split::validation; }
};
SplitName split_named(std::string_view name);

}  // namespace wick::data
