#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include <wick/core/tensor.hpp>

namespace wick::data {

// Files' contents, by relative path.
using FileContents = std::map<std::filesystem::path, std::string>;

// The files in a tar archive, plain or gzipped, or in a zip archive. An entry that points outside
// the archive's folder is an Error, and so is a link, a wrong checksum or a missing end.
// Without `recode_names`, a zip's names that are not UTF-8 stay the bytes that they are.
// Two files of one name are an Error too, unless they are equal or `may_repeat` lets the last win.
FileContents unpack_archive(const std::filesystem::path& path, bool recode_names = true,
                            bool may_repeat = false);

// The one file inside a compressed file or an archive, in memory or on the disk. Nothing if the
// file is neither.
std::optional<Tensor> decompress(const std::filesystem::path& path);

// An Error that names the format, if that is the file's.
void refuse_parquet(const std::filesystem::path& file);

// Bytes that are not gzipped come back as they are. `file` is for messages.
std::string gunzip(std::string bytes, const std::string& file);

}  // namespace wick::data
