#pragma once

#include <filesystem>
#include <string_view>

// Files that a user names, such as an export or a figure. wick replaces one only if it is as wick
// wrote it, which it knows from the checksums in .wick-outputs, in the same folder.

namespace wick {

// An Error if the file is somebody's own, or was changed after wick wrote it.
void require_replaceable(const std::filesystem::path& file);
// That check, and then write_file.
void write_output(const std::filesystem::path& file, std::string_view contents);

}  // namespace wick
