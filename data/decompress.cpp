#include <array>
#include <cstring>
#include <functional>
#include <memory>

#include <wick/core/require.hpp>
#include <wick/data/archive.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/mapped_file.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <archive.h>
#include <archive_entry.h>
#endif

namespace wick::data {

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

std::optional<Tensor> decompress(const std::filesystem::path& path) {
  const std::string ending = path.extension().string();
  require(ending != ".gz" && ending != ".bz2" && ending != ".xz" && ending != ".zst" &&
              ending != ".zip" && ending != ".tar",
          "this build cannot unpack {} (WICK_HEADER_ONLY_DEPENDENCIES is on)", path.string());
  return std::nullopt;
}

#else

namespace {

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
  std::array<char, 1 << 16> block{};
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

// Most of these formats do not state the size, so a first pass counts it.
std::optional<Tensor> decompress(const std::filesystem::path& path) {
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
