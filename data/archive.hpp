#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include <wick/data/dataset.hpp>

namespace wick::data {

// Files' contents, by relative path.
using FileContents = std::map<std::filesystem::path, std::string>;

// The files in a tar archive, plain or gzipped, or in a zip archive. An entry that points outside
// the archive's folder is an Error, and so is a link, a wrong checksum or a missing end.
FileContents unpack_archive(const std::filesystem::path& path, int64_t rules = latest_data_rules);

// Bytes that are not gzipped come back as they are. `file` is for messages.
std::string gunzip(std::string bytes, const std::string& file);

}  // namespace wick::data
