#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <wick/core/support/file_lock.hpp>

namespace wick {
namespace {

// Whether the open file is still the one at `path`.
bool is_at(int file, const std::filesystem::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

// A holder deletes the file as it leaves, so the next must check that it has not locked that one.
FileLock::FileLock(std::filesystem::path path, const std::function<void()>& when_busy,
                   const std::function<void()>& stop_if_asked)
    : path_(std::move(path)) {
  for (bool waits = false;; close(file_)) {
    file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    is_held_ = file_ >= 0 && flock(file_, waits ? LOCK_EX : LOCK_EX | LOCK_NB) == 0;
    const int cause = errno;
    if (is_held_) {
      if (is_at(file_, path_)) return;
      continue;
    }
    if (cause == ENOSYS || cause == ENOLCK || cause == EOPNOTSUPP) return;
    try {
      if (cause != EWOULDBLOCK && cause != EINTR) {
        throw std::system_error(cause, std::generic_category(), "cannot lock " + path_.string());
      }
      if (stop_if_asked) stop_if_asked();
      if (when_busy && !waits) when_busy();
    } catch (...) {
      close(file_);
      throw;
    }
    waits = true;
  }
}

FileLock::~FileLock() {
  // wick's own lock is empty. One with contents was somebody's file before.
  if (lseek(file_, 0, SEEK_END) == 0) unlink(path_.c_str());
  close(file_);
}

}  // namespace wick
