#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/core/support/files.hpp>
#include <wick/data/readers.hpp>
#include <wick/tests/support/errors.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <archive.h>
#include <archive_entry.h>
#endif

// Small files in each format, and a folder to put them in.

namespace wick::test {

namespace fs = std::filesystem;

using Files = std::vector<std::pair<std::string, std::string>>;  // names and contents

class Scratch {
 public:
  Scratch() {
    std::string pattern = (fs::temp_directory_path() / "wick-XXXXXX").string();
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    root_ = pattern;
  }
  ~Scratch() { fs::remove_all(root_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string operator/(const std::string& name) const { return (root_ / name).string(); }

  // These return the path.
  std::string write(const std::string& name, std::string_view contents) const {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << contents;
    return *this / name;
  }
  std::string write_all(const std::string& folder, const Files& files) const {
    for (const auto& [name, contents] : files) write(folder + "/" + name, contents);
    return *this / folder;
  }

 private:
  fs::path root_;
};

inline std::string contents_of(const fs::path& file) { return read_file(file, 1 << 30); }

inline std::string picture(const std::string& name) {
  return contents_of(WICK_FIXTURES "/pictures/" + name);
}

// One pixel of grey.
inline std::string dot(int shade) {
  return "P5 1 1 255\n" + std::string(1, static_cast<char>(shade));
}

// Each picture has a shade of its own, which counts from 0.
inline Files tree_of(const std::vector<std::pair<std::string, int>>& folders) {
  Files files;
  for (const auto& [folder, count] : folders) {
    for (int i = 0; i < count; ++i) {
      files.emplace_back(fmt::format("{}/{:02}.pgm", folder, i),
                         dot(static_cast<int>(files.size())));
    }
  }
  return files;
}

inline data::LoadedData load_dots(const std::string& path, std::optional<uint64_t> seed = 0) {
  return data::load(path, {.image_size = 1, .split_seed = seed, .channels = 1});
}

// Such as "cat 0 1, dog 2 | cat 3": the shades in each class, for training and then for testing.
inline std::string shades_by_class(const DataSplits& data) {
  std::vector<std::string> splits;
  for (const Dataset& split : {data.train, data.test}) {
    std::map<int64_t, std::multiset<int>> shades;
    for (int64_t i = 0; i < split.size(); ++i) {
      shades[split.labels.data<int64_t>()[i]].insert(split.images.data<uint8_t>()[i]);
    }
    std::string text;
    for (const auto& [label, all] : shades) {
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", data.classes[label],
                          fmt::join(all, " "));
    }
    if (!text.empty()) splits.push_back(text);
  }
  return fmt::format("{}", fmt::join(splits, " | "));
}

// Red is 10 × the label, green is the row, and blue is the column.
inline std::string cifar_record(int label) {
  std::string record(1, static_cast<char>(label));
  record.append(1024, static_cast<char>(10 * label));
  for (int p = 0; p < 1024; ++p) record += static_cast<char>(p / 32);
  for (int p = 0; p < 1024; ++p) record += static_cast<char>(p % 32);
  return record;
}

// The training labels are 1 to 5, and the test labels 0 to 9.
inline Files cifar10_files(const std::string& folder = "") {
  Files files{{folder + "test_batch.bin", ""}};
  for (int label = 0; label < 10; ++label) files[0].second += cifar_record(label);
  for (int i = 1; i <= 5; ++i) {
    files.emplace_back(fmt::format("{}data_batch_{}.bin", folder, i), cifar_record(i));
  }
  return files;
}

inline std::string idx(const std::vector<uint32_t>& shape, const std::string& elements) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const uint32_t size : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  return bytes + elements;
}

inline Files idx_files() {
  return {{"train-images-idx3-ubyte", idx({3, 1, 2}, "abcdef")},
          {"train-labels-idx1-ubyte", idx({3}, {0, 1, 2})},
          {"t10k-images-idx3-ubyte", idx({2, 1, 2}, "ghij")},
          {"t10k-labels-idx1-ubyte", idx({2}, {2, 0})}};
}

inline std::string safetensors(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

#ifndef WICK_HEADER_ONLY_DEPENDENCIES

// A .tar.gz by default. Contents that start with "-> " make a link.
inline std::string pack(const Files& files, int format = ARCHIVE_FORMAT_TAR_GNUTAR) {
  std::string bytes(1 << 20, '\0');
  size_t used = 0;
  archive* writer = archive_write_new();
  archive_write_set_format(writer, format);
  if (format != ARCHIVE_FORMAT_ZIP) archive_write_add_filter_gzip(writer);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  for (const auto& [name, contents] : files) {
    const bool link = contents.starts_with("-> ");
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, link ? AE_IFLNK : AE_IFREG);
    archive_entry_set_size(entry, link ? 0 : std::ssize(contents));
    if (link) archive_entry_set_symlink(entry, contents.c_str() + 3);
    archive_write_header(writer, entry);
    archive_write_data(writer, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes.substr(0, used);
}

inline std::string gzip(const std::string& bytes) {
  return pack({{"a", bytes}}, ARCHIVE_FORMAT_RAW);
}

#endif

}  // namespace wick::test
