#include <algorithm>
#include <map>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/folder.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

bool is_experiment_record(const fs::path& file) {
  const fs::path name = file.filename();
  return name == "run.json" || name == "study.json" || name == "search.json";
}

// Returns whether the folder is wick's own output, which `cd pets; wick train --data .` leaves
// among the classes.
bool fill_folder(const FileTree& tree, Folder& folder, int64_t depth, int64_t& entries) {
  require(depth <= max_folder_depth,
          "{} is more than {} folders deep. Does a link lead back to a folder above it?",
          folder.path.string(), max_folder_depth);
  const FileTree::Listing listing = tree.list(folder.path);
  if (depth > 0 && std::ranges::any_of(listing.files, is_experiment_record)) return true;
  entries += std::ssize(listing.files) + std::ssize(listing.folders);
  require(entries <= max_entries, "with {}, the data has more than the limit of {} files",
          folder.path.string(), max_entries);

  for (const fs::path& file : listing.files) {
    (is_picture_name(file) ? folder.pictures : folder.other_files).push_back(file);
  }
  folder.hidden_folders.assign(listing.hidden_folders.begin(), listing.hidden_folders.end());
  bool holds_output = false;
  for (const fs::path& path : listing.folders) {
    Folder inner;
    inner.path = path;
    if (fill_folder(tree, inner, depth + 1, entries)) {
      holds_output = true;
    } else {
      const bool bare = inner.pictures.empty() && inner.folders.empty();
      (bare ? folder.without_pictures : folder.folders).push_back(std::move(inner));
    }
  }
  if (!folder.folders.empty()) return false;
  return folder.name() == "runs" ? holds_output || folder.pictures.empty()
                                 : holds_output && folder.pictures.empty();
}

// Cuts at whatever is no letter, and where a capital follows a small letter.
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  bool after_small = false;
  for (const char c : name) {
    const bool capital = c >= 'A' && c <= 'Z';
    const bool small = (c >= 'a' && c <= 'z') || static_cast<uint8_t>(c) >= 0x80;
    if (!small && (!capital || after_small)) words.emplace_back();
    if (small || capital) words.back() += c;
    after_small = small;
  }
  return words;
}

}  // namespace

Paths Folder::all_pictures() const {
  Paths all = pictures;
  for (const Folder& inner : folders) {
    std::ranges::move(inner.all_pictures(), std::back_inserter(all));
  }
  if (!pictures.empty() && !folders.empty()) std::ranges::sort(all);
  return all;
}

Folder scan_folder(const FileTree& tree, const fs::path& path) {
  Folder folder;
  folder.path = path;
  int64_t entries = 0;
  fill_folder(tree, folder, 0, entries);
  return folder;
}

const Folder& unwrap(const Folder& folder) {
  const Folder* inner = &folder;
  while (inner->folders.size() == 1 && !inner->folders[0].folders.empty()) {
    inner = inner->folders.data();
  }
  return *inner;
}

SplitName split_named(std::string_view name) {
  static const std::map<std::string, Split> splits{
      {"train", Split::train},      {"training", Split::train},
      {"test", Split::test},        {"testing", Split::test},
      {"holdout", Split::test},     {"val", Split::validation},
      {"valid", Split::validation}, {"validation", Split::validation},
      {"eval", Split::validation},  {"evaluation", Split::validation},
      {"dev", Split::validation}};
  SplitName result{.plain = name.find_first_of("0123456789") == std::string_view::npos};
  for (const std::string& spelled : words_of(name)) {
    std::string word = lower_case(spelled);
    for (const std::string_view ending : {"set", "data", "images", "labels"}) {
      if (word.ends_with(ending)) word.resize(word.size() - ending.size());
    }
    if (const auto found = splits.find(word); found != splits.end()) {
      result.split = std::min(result.split, found->second);
    } else if (!word.empty()) {
      result.plain = false;
    }
  }
  return result;
}

}  // namespace wick::data
