#include <cstdint>
#include <string>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/output_files.hpp>

namespace wick {
namespace {

// Entries are only ever added, so commands that write into one folder need no lock.
std::filesystem::path output_list(const std::filesystem::path& file) {
  return file.parent_path() / ".wick-outputs";
}

// The entry's format version, and a checksum. The carriage returns of a checkout are no edit.
std::string output_entry(std::string contents) {
  std::erase(contents, '\r');
  return "v1 " + Checksum().add(contents).hex();
}

bool is_listed_output(const std::filesystem::path& file, const std::string& entry) {
  return std::filesystem::exists(output_list(file)) &&
         read_file(output_list(file), INT64_MAX).find(entry) != std::string::npos;
}

}  // namespace

void require_replaceable(const std::filesystem::path& file) {
  require(!std::filesystem::is_directory(file), "{} is a folder, not a file", file.string());
  if (!std::filesystem::is_regular_file(file) || std::filesystem::is_empty(file)) return;
  require(is_listed_output(file, output_entry(read_file(file, INT64_MAX))),
          "{} exists, and wick did not write it or it has been changed since. Choose another name, "
          "or move or delete that file.",
          file.string());
}

void write_output(const std::filesystem::path& file, std::string_view contents) {
  require_replaceable(file);
  const std::string entry = output_entry(std::string(contents));
  if (!is_listed_output(file, entry)) append_to_file(output_list(file), entry + "\n");
  write_file(file, contents);
}

}  // namespace wick
