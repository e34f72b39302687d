#include <algorithm>
#include <utility>

#include <unistd.h>

#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/file_tree.hpp>
#include <wick/data/limits.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

// What an operating system or a tool has left.
bool is_stray(const fs::path& name) {
  static const std::set<std::string> strays{"__macosx",
                                            "icon\r",
                                            "thumbs.db",
                                            "ehthumbs.db",
                                            "desktop.ini",
                                            "__pycache__",
                                            "$recycle.bin",
                                            "lost+found",
                                            "@eadir",
                                            "system volume information",
                                            ".ipynb_checkpoints",
                                            ".appledouble",
                                            ".picasaoriginals"};
  const std::string lower = lower_case(name.string());
  return lower.starts_with(".thumb") || lower.starts_with(".trash") || lower.starts_with(".@") ||
         lower.ends_with(":zone.identifier") || strays.contains(lower);
}

bool is_hidden(const fs::path& name) { return name.string().starts_with('.'); }

}  // namespace

FileTree::FileTree(const fs::path& root, FileContents files) {
  listings_[root] = {};
  for (auto& [name, contents] : files) {
    if (std::ranges::any_of(name, is_stray) || is_hidden(name.filename())) continue;
    fs::path folder = root;
    for (const fs::path& part : name.parent_path()) {
      Listing& listing = listings_[folder];
      (is_hidden(part) ? listing.hidden_folders : listing.folders).insert(folder / part);
      folder /= part;
    }
    listings_[folder].files.insert(root / name);
    contents_[root / name] = std::move(contents);
  }
}

FileTree::Listing FileTree::list(const fs::path& folder) const {
  if (!on_disk()) return listings_.at(folder);
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  require(!error, "cannot read the folder {}: {}", folder.string(), error.message());
  Listing listing;
  for (const fs::directory_entry& entry : entries) {
    const fs::path name = entry.path().filename();
    if (is_stray(name)) continue;
    if (!is_hidden(name)) {
      // A broken link counts as a file, so that reading it reports it.
      (entry.is_directory(error) ? listing.folders : listing.files).insert(entry.path());
    } else if (entry.is_directory(error) && access(entry.path().c_str(), R_OK) == 0) {
      listing.hidden_folders.insert(entry.path());
    }
  }
  return listing;
}

std::vector<fs::path> FileTree::files_below(const fs::path& folder) const {
  std::vector<fs::path> files;
  std::vector<std::pair<fs::path, int64_t>> pending{{folder, 0}};
  for (int64_t entries = 0; !pending.empty();) {
    const auto [next, depth] = pending.back();
    pending.pop_back();
    require(depth <= max_folder_depth,
            "{} is more than {} folders deep. Does a link lead back to a folder above it?",
            next.string(), max_folder_depth);
    const Listing listing = list(next);
    entries += std::ssize(listing.files) + std::ssize(listing.folders);
    require(entries <= max_entries, "{} holds more than the limit of {} files", folder.string(),
            max_entries);
    files.insert(files.end(), listing.files.begin(), listing.files.end());
    for (const fs::path& inner : listing.folders) pending.emplace_back(inner, depth + 1);
  }
  std::ranges::sort(files);
  return files;
}

bool FileTree::has(const fs::path& file) const {
  std::error_code ignored;
  return on_disk() ? fs::is_regular_file(file, ignored) : contents_.contains(file);
}

int64_t FileTree::size(const fs::path& file) const {
  return static_cast<int64_t>(on_disk() ? fs::file_size(file) : contents_.at(file).size());
}

std::string FileTree::read(const fs::path& file, int64_t max_bytes) const {
  if (on_disk()) return read_file(file, max_bytes);
  const auto bytes = static_cast<double>(size(file));
  require_at_most(bytes, static_cast<double>(max_bytes), file.string() + " holds");
  require_memory(bytes, "reading " + file.string());
  return contents_.at(file);
}

}  // namespace wick::data
