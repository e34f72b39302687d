#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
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

// For a file that is open already. Failure is a std::system_error, from errno, that names `path`.
void check_write(bool succeeded, const std::filesystem::path& path);
void write_all(int descriptor, std::string_view contents, const std::filesystem::path& path);

// write_file for contents that come in pieces. They go to a hidden file beside `path`, which takes
// its place on commit(), and is removed if that never happens.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void append(std::string_view contents) { write_all(descriptor_, contents, path_); }
  void commit();

 private:
  std::filesystem::path path_, temporary_;
  int descriptor_ = -1;
};

// Files that a user names, such as an export or a figure. wick replaces one only if it is as wick
// wrote it, which it knows from the checksums in .wick-outputs, in the same folder.

// An Error if the file is somebody's own, or was changed after wick wrote it.
void require_replaceable(const std::filesystem::path& file);
// That check, and then write_file.
void write_output(const std::filesystem::path& file, std::string_view contents);

// Lets one process at a time through. The lock is a file at `path`, which exists only while it is
// held. If its holder is killed, the system frees it. Failure is a std::system_error.
class FileLock {
 public:
  // If another process holds the lock, calls `when_busy` once, and waits. `stop_if_asked` is called
  // before that, and after each signal. Either may throw to give up.
  explicit FileLock(std::filesystem::path path, const std::function<void()>& when_busy = {},
                    const std::function<void()>& stop_if_asked = {});
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  // False on a file system that has no locks, such as Lustre without `-o flock`.
  bool is_held() const { return is_held_; }

 private:
  std::filesystem::path path_;
  int file_ = -1;
  bool is_held_ = false;
};

}  // namespace wick
