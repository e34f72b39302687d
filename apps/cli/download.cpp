#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <unistd.h>

#include <wick/apps/cli/download.hpp>
#include <wick/apps/cli/http.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/archive.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <openssl/evp.h>
#endif

namespace wick::apps {

namespace fs = std::filesystem;

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

RemoteFile ask_about(RemoteFile remote, const Retries& /*retries*/) { return remote; }

void download_file(const RemoteFile& remote, const fs::path& path, const Retries& /*retries*/) {
  fail("this build cannot download (WICK_HEADER_ONLY_DEPENDENCIES is on). Save {} as {}",
       remote.url, path.string());
}

void download(const data::PublishedData& published, const fs::path& folder,
              const Retries& /*retries*/) {
  std::string addresses;
  for (const auto& file : published.files) addresses += "\n" + published.address + "/" + file.name;
  fail("this build cannot download (WICK_HEADER_ONLY_DEPENDENCIES is on). Unpack these into {}:{}",
       folder.string(), addresses);
}

#else

namespace {

constexpr int64_t max_download_bytes = int64_t{64} << 30;

std::string sha256_of(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit(hash.get(), EVP_sha256()) != 1) {
    throw std::runtime_error("libcrypto cannot compute SHA-256");
  }
  std::ifstream stream(path, std::ios::binary);
  std::array<char, 1 << 16> block;
  while (stream.read(block.data(), block.size()).gcount() > 0) {
    EVP_DigestUpdate(hash.get(), block.data(), stream.gcount());
  }
  std::array<unsigned char, 32> sum{};
  EVP_DigestFinal(hash.get(), sum.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(sum, ""));
}

// The bytes that have arrived so far. The file outlasts the process unless it is empty.
class PartialFile {
 public:
  explicit PartialFile(const fs::path& whole) : path_(whole.string() + ".part") {
    check_write(descriptor_ >= 0, path_);
  }
  ~PartialFile() {
    if (size() == 0) unlink(path_.c_str());
    close(descriptor_);
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  const fs::path& path() const { return path_; }
  int64_t size() const { return lseek(descriptor_, 0, SEEK_END); }
  void cut_to(int64_t size) { check_write(ftruncate(descriptor_, size) == 0, path_); }
  void append(std::string_view bytes) { write_all(descriptor_, bytes, path_); }

  void rename_to(const fs::path& whole) {
    check_write(fsync(descriptor_) == 0, path_);
    fs::rename(path_, whole);
  }

 private:
  fs::path path_;
  int descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
};

// After the request that has failed `failures` times in a row, waits for the next attempt, or
// returns why there is none.
std::optional<std::string> wait_to_retry(const RemoteFile& remote, const http::Response& response,
                                         int failures, bool has_answered, const Retries& retries) {
  // The hub answers 401 for a model that does not exist, as it does for a private one.
  const bool is_gated = response.header("x-error-code") == "gatedrepo";
  const bool is_missing = response.status == 401 || response.status == 404;
  if (is_gated || (is_missing && remote.bytes == 0 && !response.was_sent_elsewhere)) {
    throw NotPublished(fmt::format("cannot download {}: {}", remote.url, response.reason),
                       is_gated);
  }
  if (response.status == 403) {
    return response.reason + "\nA firewall or a proxy may be in the way.";
  }
  // An address that has never answered is more likely wrong than busy.
  const bool may_pass = response.ending == http::Ending::cut ||
                        response.ending == http::Ending::busy ||
                        (response.ending == http::Ending::no_answer && has_answered);
  if (failures >= retries.attempts || !may_pass) return response.reason;

  constexpr double minute = 60;
  const double wait = std::max(std::min(std::ldexp(retries.first_wait, failures - 1), minute),
                               response.seconds_to_wait);
  if (wait > 15 * minute) {
    return fmt::format("{}. The server asks for a pause of {}.", response.reason,
                       format_duration(std::min(wait, 1e9)));
  }
  note(fmt::format("{}. Trying again in {}.", response.reason, format_duration(wait)));
  std::this_thread::sleep_for(std::chrono::duration<double>(wait));
  return std::nullopt;
}

// The ranks of a cluster job all start at once. One downloads, and the others wait for it.
FileLock lock_for_download(const fs::path& path) {
  fs::create_directories(fs::absolute(path).parent_path());
  return FileLock(
      path.string() + ".wick-lock",
      [&] { note("Waiting for another wick, which is downloading " + path.string()); },
      [] { terminal().stop_if_asked(); });
}

[[noreturn]] void give_up(const RemoteFile& remote, const PartialFile& part,
                          const std::string& why) {
  const bool resumes = part.size() > 0 && !remote.sha256.empty();
  throw std::runtime_error(fmt::format(
      "cannot download {}: {}{}", remote.url, why,
      resumes
          ? fmt::format("\nThe first {} bytes are kept, and the same command goes on from there.",
                        part.size())
          : ""));
}

void complete_part(const RemoteFile& remote, PartialFile& part, const Retries& retries) {
  std::optional<Progress> progress;
  if (remote.bytes > 0) {
    progress.emplace(terminal(), part.path().stem().string(), remote.bytes / 1000 + 1, "kB",
                     part.size() / 1000);
  }
  const int64_t limit = remote.bytes > 0 ? remote.bytes : max_download_bytes;
  // From a server that sends only whole files, the bytes that are here already are passed over.
  bool takes_ranges = true;
  bool has_answered = false;
  for (int failures = 0; remote.bytes == 0 || part.size() < remote.bytes;) {
    const int64_t before = part.size();
    int64_t position = takes_ranges ? before : 0;  // in the remote file, of the next byte to come
    auto response = http::request(remote.url, remote.token, position, [&](std::string_view piece) {
      const int64_t held = std::clamp<int64_t>(part.size() - position, 0, std::ssize(piece));
      position += std::ssize(piece);
      if (position > limit) return false;
      part.append(piece.substr(held));
      if (progress) progress->update(position / 1000);
      return true;
    });
    has_answered = has_answered || response.status != 0;
    if (takes_ranges && before > 0 && response.ending == http::Ending::refuses_range) {
      takes_ranges = false;
      continue;
    }

    const bool ended = response.ending == http::Ending::whole;
    if (ended && (remote.bytes == 0 || part.size() == remote.bytes)) return;
    if (position > limit || (ended && response.headers.contains("content-length"))) {
      part.cut_to(before);  // that was some other file
      give_up(remote, part,
              ended ? fmt::format("it has {} bytes, and should have {}", position, remote.bytes)
                    : fmt::format("it is longer than the {} bytes that it may have", limit));
    }
    if (ended) {
      response.ending = http::Ending::cut;
      response.reason = fmt::format("it stopped after {} bytes", position);
    }

    failures = part.size() > before ? 1 : failures + 1;
    if (const auto why = wait_to_retry(remote, response, failures, has_answered, retries)) {
      give_up(remote, part, *why);
    }
  }
}

// Marks a folder that wick made, and in which it may therefore replace a damaged file.
constexpr std::string_view download_mark = ".wick-download";

void fill(const fs::path& folder, const data::PublishedData& published, const fs::path& downloads) {
  std::map<fs::path, std::string> files;
  for (const auto& [name, bytes, sha256] : published.files) {
    if (!name.ends_with(".tar.gz") && !name.ends_with(".zip")) {
      files[folder / name] = read_file(downloads / name, bytes);
      continue;
    }
    for (auto& [inner, contents] : data::unpack_archive(downloads / name)) {
      files[folder / inner.filename()] = std::move(contents);
    }
  }
  // Nothing is lost by completing a copy that was cut short.
  for (const auto& [path, contents] : files) {
    require(fs::exists(folder / download_mark) || !fs::exists(path) ||
                contents.starts_with(read_file(path, INT64_MAX)),
            "{} differs from the published file, and may be your own.\n"
            "Move {} elsewhere, and give the command again.",
            path.string(), folder.string());
  }
  for (const auto& [path, contents] : files) write_file(path, contents);
}

}  // namespace

RemoteFile ask_about(RemoteFile remote, const Retries& retries) {
  bool has_answered = false;
  for (int failures = 1;; ++failures) {
    const http::Response response = http::request(remote.url, remote.token);
    has_answered = has_answered || response.status != 0;
    const bool is_linked = response.headers.contains("x-linked-etag");
    if (is_linked || response.ending == http::Ending::whole) {
      // The storage's own ETag looks the same, but is another kind of sum.
      if (!is_linked && response.was_sent_elsewhere) return remote;
      std::string sum = response.header(is_linked ? "x-linked-etag" : "etag");
      if (sum.starts_with("w/")) sum.erase(0, 2);
      if (sum.size() == 64 && sum.find_first_not_of("0123456789abcdef") == std::string::npos) {
        remote.sha256 = sum;
      }
      const std::string size = response.header(is_linked ? "x-linked-size" : "content-length");
      remote.bytes = std::clamp<int64_t>(parse_integer(size).value_or(0), 0, max_download_bytes);
      return remote;
    }
    if (const auto why = wait_to_retry(remote, response, failures, has_answered, retries)) {
      throw std::runtime_error(fmt::format("cannot get the checksum of {}: {}", remote.url, *why));
    }
  }
}

void download_file(const RemoteFile& remote, const fs::path& path, const Retries& retries) {
  const bool checked = !remote.sha256.empty();
  const bool was_there = fs::exists(path);
  const FileLock lock = lock_for_download(path);
  if (fs::exists(path) && (checked ? sha256_of(path) == remote.sha256 : !was_there)) return;
  PartialFile part(path);
  // Without a checksum, nothing would show that an old part belongs to another version of the file.
  if (!checked) part.cut_to(0);

  for (bool resumed = part.size() > 0;; resumed = false) {
    complete_part(remote, part, retries);
    const std::string sum = checked ? sha256_of(part.path()) : "";
    if (sum == remote.sha256) return part.rename_to(path);
    part.cut_to(0);
    if (resumed) continue;  // the old part may have been at fault
    give_up(remote, part,
            fmt::format("its checksum is wrong.\nExpected SHA-256 {}\nReceived SHA-256 {}",
                        remote.sha256, sum));
  }
}

void download(const data::PublishedData& published, const fs::path& folder,
              const Retries& retries) {
  const bool was_there = fs::exists(folder);
  const FileLock lock = lock_for_download(folder);
  if (!was_there && fs::exists(folder)) return;
  const fs::path downloads = folder.string() + std::string(download_mark);
  const fs::path staging = downloads / fmt::format("unpacked-{}", getpid());
  try {
    for (const auto& [name, bytes, sha256] : published.files) {
      download_file({published.address + "/" + name, bytes, sha256}, downloads / name, retries);
    }
    // A folder that needs repair may hold the user's files too, so it is mended file by file.
    if (fs::exists(folder)) {
      fill(folder, published, downloads);
    } else {
      fs::create_directory(staging);
      write_file(staging / download_mark, "");
      fill(staging, published, downloads);
      fs::rename(staging, folder);
    }
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staging, ignored);
    fs::remove(downloads, ignored);  // only if nothing has arrived
    throw;
  }
  fs::remove_all(downloads);
}

#endif

}  // namespace wick::apps
