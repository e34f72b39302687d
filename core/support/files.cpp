#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/memory_limit.hpp>

namespace wick {

namespace fs = std::filesystem;

namespace {

// Only root can keep another user as the owner. What the old group was allowed, no other group is.
// On a file system that has no permissions, these calls fail and nothing is lost.
void keep_permissions(int descriptor, const struct stat& old) {
  const bool same_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                          fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
  fchmod(descriptor, old.st_mode & (same_group ? 0777 : 0707));
}

// Entries are only ever added, so commands that write into one folder need no lock.
fs::path output_list(const fs::path& file) { return file.parent_path() / ".wick-outputs"; }

// The entry's format version, and a checksum. The carriage returns of a checkout are no edit.
std::string output_entry(std::string contents) {
  std::erase(contents, '\r');
  return "v1 " + Checksum().add(contents).hex();
}

bool is_listed_output(const fs::path& file, const std::string& entry) {
  return fs::exists(output_list(file)) &&
         read_file(output_list(file), INT64_MAX).find(entry) != std::string::npos;
}

// Whether the open file is still the one at `path`.
bool is_at(int file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

std::string read_file(const fs::path& path, int64_t max_bytes) {
  const std::string name = path.string();
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  require(fs::exists(status), "cannot read {}: {}", name, error.message());
  require(!fs::is_directory(status), "{} is a folder, not a file", name);
  require(fs::is_regular_file(status), "{} is not a regular file", name);

  const auto size = static_cast<int64_t>(fs::file_size(path));
  require_at_most(static_cast<double>(size), static_cast<double>(max_bytes), name + " holds");
  require_memory(static_cast<double>(size), "reading " + name);

  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail("cannot read {}: {}", name, std::generic_category().message(errno));
  std::string contents(size, '\0');
  require(stream.read(contents.data(), size).good(), "cannot read all of {}", name);
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.append(contents);
  file.commit();
}

void append_to_file(const fs::path& path, std::string_view contents) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "ae"), std::fclose);
  check_write(file != nullptr, path);
  write_all(fileno(file.get()), contents, path);
  check_write(fsync(fileno(file.get())) == 0, path);
}

void check_write(bool succeeded, const fs::path& path) {
  if (succeeded) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
}

void write_all(int descriptor, std::string_view contents, const fs::path& path) {
  while (!contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written < 0 && errno == EINTR) continue;
    check_write(written >= 0, path);
    contents.remove_prefix(written);
  }
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  // Renaming would replace a link or a device such as /dev/stdout, rather than write to it.
  std::error_code ignored;
  if (fs::is_other(path_, ignored)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    if (fs::is_symlink(path_, ignored)) path_ = fs::weakly_canonical(path_);
    static std::atomic<int64_t> count = 0;
    temporary_ = path_.parent_path() / fmt::format(".wick-{}-{}.partial", getpid(), count++);
    struct stat old{};
    const bool replaces = stat(path_.c_str(), &old) == 0;
    descriptor_ =
        open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, replaces ? 0600 : 0666);
    if (replaces && descriptor_ >= 0) keep_permissions(descriptor_, old);
  }
  check_write(descriptor_ >= 0, path_);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  // The contents must reach the disk before the name does, or a power cut leaves an empty file.
  check_write(fsync(descriptor_) == 0, path_);
  check_write(rename(temporary_.c_str(), path_.c_str()) == 0, path_);
  temporary_.clear();

  // Some file systems cannot sync a folder. The file is whole either way.
  const int folder = open(fs::absolute(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

void require_replaceable(const fs::path& file) {
  require(!fs::is_directory(file), "{} is a folder, not a file", file.string());
  if (!fs::is_regular_file(file) || fs::is_empty(file)) return;
  require(is_listed_output(file, output_entry(read_file(file, INT64_MAX))),
          "{} exists, and wick did not write it or it has been changed since. Choose another name, "
          "or move or delete that file.",
          file.string());
}

void write_output(const fs::path& file, std::string_view contents) {
  require_replaceable(file);
  const std::string entry = output_entry(std::string(contents));
  if (!is_listed_output(file, entry)) append_to_file(output_list(file), entry + "\n");
  write_file(file, contents);
}

// A holder deletes the file as it leaves, so the next must check that it has not locked that one.
FileLock::FileLock(fs::path path, const std::function<void()>& when_busy,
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
