#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace wick {

// A file that is missing, unreadable or longer than `max_bytes` is an Error that names it.
std::string read_file(const std::filesystem::path& path, int64_t max_bytes);

// Replaces the file whole or not at all, even if the process is killed or the disk is full. Failure
// is a std::system_error that names the file.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace wick
