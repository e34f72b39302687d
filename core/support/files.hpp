#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace wick {

// A file that is missing, unreadable or longer than `max_bytes` is an Error that names it.
std::string read_file(const std::filesystem::path& path, int64_t max_bytes);

// Replaces the file whole or not at all, even if the process is killed or the disk is full. The
// file keeps its permissions. Failure is a std::system_error that names the file.
void write_file(const std::filesystem::path& path, std::string_view contents);

// Returns once the contents are on the disk. A failure may leave a part of them in the file.
void append_to_file(const std::filesystem::path& path, std::string_view contents);

// write_file for contents that come in pieces. They go to a hidden file beside `path`, which takes
// its place on commit(), and is removed if that never happens.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void append(std::string_view contents);
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_, temporary_;
  int descriptor_ = -1;
};

}  // namespace wick
