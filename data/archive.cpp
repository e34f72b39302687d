#include <algorithm>
#include <array>
#include <clocale>
#include <memory>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/data/archive.hpp>
#include <wick/data/limits.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <archive.h>
#include <archive_entry.h>
#endif

namespace wick::data {

namespace fs = std::filesystem;

constexpr std::string_view gzip_signature = "\x1f\x8b";

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

FileContents unpack_archive(const fs::path& path) {
  fail(
      "{} is not a folder, and this build reads no archives (WICK_HEADER_ONLY_DEPENDENCIES is on). "
      "Unpack it, and give the folder",
      path.string());
}

std::string gunzip(std::string bytes, const std::string& file) {
  require(!bytes.starts_with(gzip_signature),
          "{} is gzipped, which this build cannot read (WICK_HEADER_ONLY_DEPENDENCIES is on). "
          "Unpack a copy with gunzip, and give its folder",
          file);
  return bytes;
}

#else

namespace {

// libarchive converts names to the thread's locale, and the default one has no accents.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  ~Utf8Locale() { uselocale(previous_); }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;

 private:
  static locale_t utf8() {
    static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }
  locale_t previous_ = uselocale(utf8());
};

class Reader {
 public:
  explicit Reader(std::string file) : file_(std::move(file)) {
    archive_read_support_filter_gzip(handle());
  }

  archive* handle() { return handle_.get(); }

  void check(bool succeeded) {
    if (succeeded) return;
    const char* reason = archive_error_string(handle());
    fail("{} is truncated or damaged: {}", file_, reason ? reason : "it cannot be unpacked");
  }

  // Null after the last one.
  archive_entry* next_entry() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    check(status >= ARCHIVE_WARN);
    require(++entries_ <= max_entries, "{} has more than the limit of {} entries", file_,
            max_entries);
    return entry;
  }

  // The entry's bytes. A gzip stream does not say beforehand how many there are.
  std::string contents(int64_t expected_size) {
    std::string bytes;
    reserve(bytes, expected_size);
    std::array<char, 1 << 16> block;
    while (const la_ssize_t count = archive_read_data(handle(), block.data(), block.size())) {
      check(count > 0);
      require_within_limit(std::ssize(bytes) + count);
      if (bytes.size() + count > bytes.capacity()) {
        reserve(bytes, std::min(2 * std::ssize(bytes) + count, max_unpacked_bytes - unpacked_));
      }
      bytes.append(block.data(), count);
    }
    unpacked_ += std::ssize(bytes);
    return bytes;
  }

 private:
  void require_within_limit(int64_t size) const {
    require(size <= max_unpacked_bytes - unpacked_, "{} unpacks to {} or more, and the limit is {}",
            file_, format_bytes(static_cast<double>(unpacked_) + static_cast<double>(size)),
            format_bytes(max_unpacked_bytes));
  }

  // Asks for memory in steps, so that many small files are checked as well as one large one.
  void reserve(std::string& bytes, int64_t size) {
    constexpr int64_t step = 8 << 20;
    constexpr int64_t bookkeeping = 1024;
    require_within_limit(size);
    allowance_ -= size + bookkeeping;
    if (allowance_ < 0) {
      require_memory(static_cast<double>(size + step), "unpacking more of " + file_);
      allowance_ = step;
    }
    bytes.reserve(size);
  }

  std::string file_;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
  int64_t entries_ = 0, unpacked_ = 0, allowance_ = 0;
};

}  // namespace

FileContents unpack_archive(const fs::path& path) {
  const std::string file = path.string();
  require(fs::file_size(path) > 0, "{} is empty", file);
  const Utf8Locale locale;
  Reader reader(file);
  archive_read_support_format_tar(reader.handle());
  archive_read_support_format_zip(reader.handle());
  if (archive_read_open_filename(reader.handle(), path.c_str(), 1 << 16) != ARCHIVE_OK) {
    const char* reason = archive_error_string(reader.handle());
    fail("{} is not a folder or a whole .tar.gz, .tar or .zip archive: {}", file,
         reason ? reason : "it cannot be opened");
  }

  FileContents files;
  while (archive_entry* entry = reader.next_entry()) {
    const char* spelled = archive_entry_pathname(entry);
    require(spelled != nullptr, "{} has an entry whose name cannot be read", file);
    const fs::path name = fs::path(spelled).lexically_normal();
    require(name.is_relative() && std::ranges::count(name, "..") == 0,
            "{} has an entry that points outside its folder: {}", file, spelled);
    require(std::ranges::distance(name) <= max_folder_depth,
            "{} has an entry more than {} folders deep", file, max_folder_depth);
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    require(archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry),
            "{} has an entry that is a link or a device, and could point outside its folder: {}",
            file, spelled);
    files[name] = reader.contents(std::max<int64_t>(archive_entry_size(entry), 0));
  }
  return files;
}

std::string gunzip(std::string bytes, const std::string& file) {
  if (!bytes.starts_with(gzip_signature)) return bytes;
  Reader reader(file);
  archive_read_support_format_raw(reader.handle());
  archive_read_support_format_empty(reader.handle());
  reader.check(archive_read_open_memory(reader.handle(), bytes.data(), bytes.size()) == ARCHIVE_OK);
  return reader.next_entry() ? reader.contents(0) : "";
}

#endif

}  // namespace wick::data
