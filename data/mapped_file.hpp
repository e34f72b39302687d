#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <wick/core/tensor.hpp>

// Tensors of bytes that lie in a file. The system keeps as much of it in memory as there is room
// for, so a data set may be larger than memory. Failure is a std::system_error that names the file.

namespace wick::data {

// The data folder may be the user's too, so wick knows its own files by this ending.
constexpr std::string_view cache_extension = ".wick-cache";
std::filesystem::path cache_file(const std::string& name);

// All of the file. Changes to the tensor do not reach it.
Tensor map_file(const std::filesystem::path& path);

// A new file that only this user can read, with its room on the disk reserved. Changes reach it.
Tensor map_new_file(const std::filesystem::path& path, int64_t bytes);

// Uninitialised bytes. If they would take most of the memory, they lie in a file without a name.
Tensor bytes_in_memory_or_on_disk(const Shape& shape);

// The bytes of `whole` from `start` on, not copied.
Tensor part_of(const Tensor& whole, int64_t start, const Shape& shape);

}  // namespace wick::data
