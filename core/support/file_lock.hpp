#pragma once

#include <filesystem>
#include <functional>

namespace wick {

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
