#include <atomic>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <memory>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <wick/core/require.hpp>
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
  if (file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0) {
    return;
  }
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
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
  check(descriptor_ >= 0);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::append(std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(descriptor_, contents.data(), contents.size());
    if (written < 0 && errno == EINTR) continue;
    check(written >= 0);
    contents.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  // The contents must reach the disk before the name does, or a power cut leaves an empty file.
  check(fsync(descriptor_) == 0);
  check(rename(temporary_.c_str(), path_.c_str()) == 0);
  temporary_.clear();

  // Some file systems cannot sync a folder. The file is whole either way.
  const int folder = open(fs::absolute(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

void AtomicFile::check(bool succeeded) const {
  if (succeeded) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace wick
