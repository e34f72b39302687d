#pragma once

#include <cstdint>

// What the readers accept. docs/limits.md lists these.

namespace wick::data {

constexpr int64_t max_unpacked_bytes = int64_t{16} << 30;  // of one data file or archive
constexpr int64_t max_entries = 4'000'000;                 // of one archive or tree of folders
constexpr int64_t max_folder_depth = 32;
constexpr int64_t max_class_file_bytes = 4 << 20;
constexpr int64_t max_table_bytes = 256 << 20;
constexpr int64_t max_picture_bytes = 1 << 30;
constexpr int64_t max_picture_pixels = 1 << 28;
constexpr int64_t max_image_size = 4096;

}  // namespace wick::data
