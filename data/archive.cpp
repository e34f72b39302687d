#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <system_error>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/archive.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/mapped_file.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>
#endif

namespace wick::data {

namespace fs = std::filesystem;

constexpr std::string_view gzip_signature = "\x1f\x8b";

void refuse_parquet(const fs::path& file) {
  require(lower_case(file.extension().string()) != ".parquet",
          "{} is a Parquet file. The wick command that `pip install .` makes from wick's source "
          "reads those. Or save its pictures as files, in a folder for each class, and give that",
          file.string());
}

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

FileContents unpack_archive(const fs::path& path, bool /*recode_names*/, bool /*may_repeat*/) {
  refuse_parquet(path);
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

std::optional<Tensor> decompress(const fs::path& path) {
  const std::string ending = path.extension().string();
  require(ending != ".gz" && ending != ".bz2" && ending != ".xz" && ending != ".zst" &&
              ending != ".zip" && ending != ".tar",
          "this build cannot unpack {} (WICK_HEADER_ONLY_DEPENDENCIES is on)", path.string());
  return std::nullopt;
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

using Block = std::array<char, 1 << 16>;

// Collects unpacked bytes, within the limit and the memory that there is.
class Unpacker {
 public:
  explicit Unpacker(std::string file) : file_(std::move(file)) {}

  // `read` fills a block and returns its size, or 0 at the end. Gzip does not state the total.
  template <class Read>
  std::string collect(int64_t expected_size, const Read& read) {
    std::string bytes;
    reserve(bytes, expected_size);
    Block block;
    while (const int64_t count = read(block)) {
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
    require_at_most(static_cast<double>(unpacked_) + static_cast<double>(size), max_unpacked_bytes,
                    file_ + " unpacks to at least");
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
  int64_t unpacked_ = 0, allowance_ = 0;
};

// Gzip goes through zlib, because libarchive does not verify its checksum.
class Reader {
 public:
  // `encoding` is that of a zip's names, where the zip does not say. Null leaves them as they are.
  Reader(const fs::path& path, const char* encoding) : file_(path.string()) {
    require(gzip_ != nullptr, "cannot read {}: {}", file_, std::generic_category().message(errno));
    archive_read_support_format_tar(handle());
    // Only the directory at a zip's end shows that no entry is missing.
    archive_read_support_format_zip_seekable(handle());
    if (encoding) archive_read_set_format_option(handle(), "zip", "hdrcharset", encoding);
    const int status = gzdirect(gzip_.get()) == 1
                           ? archive_read_open_filename(handle(), file_.c_str(), block_.size())
                           : archive_read_open(handle(), this, nullptr, inflate_block, nullptr);
    require(status == ARCHIVE_OK || !gzip_failure_.empty(),
            "{} is not a folder or a whole .tar.gz, .tar or .zip archive: {}", file_, reason());
    check(status == ARCHIVE_OK);
  }

  bool is_zip() const {
    return (archive_format(handle()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
  }

  // Null after the last one.
  archive_entry* next_entry() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle(), &entry);
    if (status == ARCHIVE_EOF) {
      check_end();
      return nullptr;
    }
    check(status == ARCHIVE_OK || status == ARCHIVE_WARN);
    require(++entries_ <= max_entries, "{} has more than the limit of {} entries", file_,
            max_entries);
    return entry;
  }

  int64_t read(Block& block) {
    const la_ssize_t count = archive_read_data(handle(), block.data(), block.size());
    if (count < 0 && reason().starts_with("Unsupported ZIP compression")) {
      fail(
          "{} is compressed by a method that wick cannot read, such as Deflate64. Unpack it, and "
          "give the folder ({})",
          file_, reason());
    }
    check(count >= 0);
    return count;
  }

 private:
  archive* handle() const { return handle_.get(); }

  static la_ssize_t inflate_block(archive* /*handle*/, void* self, const void** start) {
    Reader& reader = *static_cast<Reader*>(self);
    *start = reader.block_.data();
    const int count = gzread(reader.gzip_.get(), reader.block_.data(), reader.block_.size());
    int status = Z_OK;
    const std::string_view message = gzerror(reader.gzip_.get(), &status);
    if (status == Z_OK) return count;
    reader.gzip_failure_ = message.substr(message.rfind(": ") + 2);  // after the file's name
    return -1;
  }

  std::string reason() const {
    const char* message = archive_error_string(handle());
    if (!gzip_failure_.empty()) return gzip_failure_;
    return message ? message : "it cannot be unpacked";
  }

  void check(bool succeeded) const {
    if (!succeeded) fail("{} is truncated or damaged: {}", file_, reason());
  }

  // A tar closes with blocks of zeros, which libarchive does not insist on. Gzip's checksum
  // follows.
  void check_end() {
    require(is_zip() || archive_filter_bytes(handle(), 0) > archive_read_header_position(handle()),
            "{} is truncated: it stops after {} entries, without the mark that ends a tar archive",
            file_, entries_);
    if (gzdirect(gzip_.get()) == 1) return;
    const void* ignored = nullptr;
    for (int64_t padding = 0; inflate_block(nullptr, this, &ignored) > 0;) {
      padding += std::ssize(block_);
      check(padding <= max_unpacked_bytes);
    }
    check(gzip_failure_.empty());
  }

  std::string file_, gzip_failure_;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
  std::unique_ptr<gzFile_s, int (*)(gzFile)> gzip_{gzopen(file_.c_str(), "rb"), gzclose};
  Block block_{};
  int64_t entries_ = 0;
};

// Windows writes a zip's names in the code page of its own language, and does not say which that
// is. A Western name has an accent here and there, and one in another script has little else.
void require_western_folders(const fs::path& name, const std::string& file) {
  const std::string folders = name.parent_path().string();
  const auto is_high = [](char c, bool) { return static_cast<uint8_t>(c) >= 0x80; };
  require(
      is_utf8(folders) ||
          std::search_n(folders.begin(), folders.end(), 3, true, is_high) == folders.end(),
      "{} does not say how the names of its folders are encoded. Unpack it on the computer that "
      "made it, and give the folder, or a .tar of it",
      file);
}

// Empty if `wants_utf8` and a zip's names are in some other encoding.
std::optional<FileContents> unpack_with(const fs::path& path, const char* encoding, bool wants_utf8,
                                        bool may_repeat) {
  const std::string file = path.string();
  Reader reader(path, encoding);
  Unpacker unpacker(file);
  FileContents files;
  bool encoded_otherwise = false;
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
    require(archive_entry_is_encrypted(entry) == 0,
            "{} has a password. Unpack it, and give the folder", file);
    if (wants_utf8 && reader.is_zip() && !is_utf8(spelled)) {
      require_western_folders(name, file);
      encoded_otherwise = true;
    }
    if (encoded_otherwise) continue;
    std::string contents = unpacker.collect(std::max<int64_t>(archive_entry_size(entry), 0),
                                            [&](Block& block) { return reader.read(block); });
    require(may_repeat || !files.contains(name) || files[name] == contents,
            "{} has two different files called {}. Pack them again under different names", file,
            spelled);
    files[name] = std::move(contents);
  }
  if (encoded_otherwise) return std::nullopt;
  return files;
}

// Hands the contents to `use` block by block, or returns false for a plain file.
bool read_packed(const std::string& file, const std::function<void(std::string_view)>& use) {
  const std::unique_ptr<archive, int (*)(archive*)> owner(archive_read_new(), archive_read_free);
  archive* reader = owner.get();
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd,
                             archive_read_support_format_zip, archive_read_support_format_tar,
                             archive_read_support_format_raw, archive_read_support_format_empty}) {
    support(reader);
  }
  const auto checked = [&](int64_t result) {
    const char* reason = archive_error_string(reader);
    require(result >= 0, "cannot unpack {}: {}", file,
            reason != nullptr ? reason : "it is damaged");
    return result;
  };
  Block block{};
  checked(archive_read_open_filename(reader, file.c_str(), block.size()));
  int files = 0;
  archive_entry* entry = nullptr;
  // A warning is about a name that cannot be converted, and names do not matter here.
  for (int status = 0; (status = archive_read_next_header(reader, &entry)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_WARN) checked(status);
    if (archive_format(reader) == ARCHIVE_FORMAT_RAW && archive_filter_count(reader) == 1)
      return false;
    const char* name = archive_entry_pathname(entry);
    const bool is_from_macos = name != nullptr && std::string_view(name).starts_with("__MACOSX/");
    if (archive_entry_filetype(entry) != AE_IFREG || is_from_macos) continue;
    require(++files == 1, "{} holds several files. Unpack it, and give one of them or their folder",
            file);
    while (const int64_t count = checked(archive_read_data(reader, block.data(), block.size()))) {
      use({block.data(), static_cast<size_t>(count)});
    }
  }
  return true;
}

}  // namespace

FileContents unpack_archive(const fs::path& path, bool recode_names, bool may_repeat) {
  require(fs::file_size(path) > 0, "{} is empty", path.string());
  refuse_parquet(path);
  const Utf8Locale locale;
  if (auto files = unpack_with(path, nullptr, recode_names, may_repeat)) return std::move(*files);
  // Code page 850 has all the Western letters of 437, which zip's standard names, and more.
  return *unpack_with(path, "CP850", false, may_repeat);
}

std::string gunzip(std::string bytes, const std::string& file) {
  if (!bytes.starts_with(gzip_signature)) return bytes;
  constexpr int gzip_only = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, gzip_only) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);

  std::string_view left = bytes;
  int status = Z_OK;
  return Unpacker(file).collect(0, [&](Block& block) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    while (stream.avail_out > 0) {
      if (status == Z_STREAM_END) {
        // Gzip files may be joined end to end.
        if (!left.starts_with(gzip_signature)) break;
        inflateReset(&stream);
      }
      const size_t offered = std::min(left.size(), block.size());
      stream.next_in = reinterpret_cast<Bytef*>(bytes.data() + (bytes.size() - left.size()));
      stream.avail_in = offered;
      status = inflate(&stream, Z_NO_FLUSH);
      require(status == Z_OK || status == Z_STREAM_END, "{} is truncated or damaged: {}", file,
              stream.msg ? stream.msg : "it ends before its checksum");
      left.remove_prefix(offered - stream.avail_in);
    }
    return std::ssize(block) - stream.avail_out;
  });
}

// Most of these formats do not state the size, so a first pass counts it.
std::optional<Tensor> decompress(const fs::path& path) {
  const std::string file = path.string();
  int64_t size = 0;
  const auto count = [&](std::string_view block) {
    size += std::ssize(block);
    require_at_most(static_cast<double>(size), max_unpacked_bytes, file + " unpacks to at least");
  };
  if (!read_packed(file, count)) return std::nullopt;
  require(size > 0, "{} is empty", file);
  Tensor bytes = bytes_in_memory_or_on_disk({size});
  std::span<uint8_t> rest = bytes.mutable_data<uint8_t>();
  read_packed(file, [&](std::string_view block) {
    require(block.size() <= rest.size(), "{} changed while it was read", file);
    std::memcpy(rest.data(), block.data(), block.size());
    rest = rest.subspan(block.size());
  });
  require(rest.empty(), "{} changed while it was read", file);
  return bytes;
}

#endif

}  // namespace wick::data
