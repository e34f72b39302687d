#pragma once

#include <filesystem>
#include <string_view>

#include <wick/apps/experiment/json.hpp>
#include <wick/core/support/files.hpp>

namespace wick::apps {

// Refuses a mistyped or occupied destination before the work. Write the file with write_output.
inline void require_output_file(std::string_view flag, const std::filesystem::path& file,
                                std::string_view extension) {
  require(file.extension() == extension, "{} writes a {} file, so {} is the wrong name for it",
          flag, extension, file.string());
  const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
  require(std::filesystem::is_directory(folder), "{}: there is no folder {}", flag,
          folder.string());
  require_replaceable(file);
}

// For a file that may be published: an absolute path, which names the user, is cut to its last
// name.
inline std::string shareable(const std::string& path) {
  return path.starts_with('/')
             ? (std::filesystem::path(path) / "").parent_path().filename().string()
             : path;
}

// One line on standard output.
inline void print_json(Json json) { fmt::print("{}\n", json_text(std::move(json))); }

}  // namespace wick::apps
