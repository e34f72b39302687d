#include <array>
#include <memory>
#include <stdexcept>

#include <unistd.h>

#include <wick/apps/common/progress.hpp>
#include <wick/apps/data/download.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/data/archive.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#include <curl/curl.h>
#include <openssl/evp.h>
#endif

namespace wick::apps {

namespace fs = std::filesystem;

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

void download(const data::PublishedData& published, const fs::path& folder) {
  std::string addresses;
  for (const auto& file : published.files) addresses += "\n" + published.address + "/" + file.name;
  fail("this build cannot download (WICK_HEADER_ONLY_DEPENDENCIES is on). Unpack these into {}:{}",
       folder.string(), addresses);
}

#else

namespace {

struct Transfer {
  std::string bytes;
  size_t expected;
  Progress progress;

  // Taking fewer bytes than were offered ends the transfer.
  static size_t receive(char* piece, size_t /*always_one*/, size_t count, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    if (transfer.bytes.size() + count > transfer.expected) return 0;
    transfer.bytes.append(piece, count);
    transfer.progress.update(std::ssize(transfer.bytes) / 1000);
    return count;
  }
};

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, 32> sum{};
  if (EVP_Digest(bytes.data(), bytes.size(), sum.data(), nullptr, EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("libcrypto cannot compute SHA-256");
  }
  return fmt::format("{:02x}", fmt::join(sum, ""));
}

// libcurl reads the proxy settings from the environment.
std::string fetch(const std::string& url, const data::PublishedData::File& file) {
  require_memory(static_cast<double>(file.bytes), "downloading " + file.name);
  Transfer transfer{{}, static_cast<size_t>(file.bytes), {file.name, file.bytes / 1000 + 1, "kB"}};
  transfer.bytes.reserve(file.bytes);

  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw std::runtime_error("libcurl cannot start");
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_USERAGENT, "wick");
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, 30L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, Transfer::receive);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &transfer);

  const auto give_up = [&](const std::string& why) {
    throw std::runtime_error(
        fmt::format("cannot download {}: {}\nNothing was kept. Try again, or give another address "
                    "with --mirror.",
                    url, why));
  };
  const CURLcode status = curl_easy_perform(curl.get());
  require(status != CURLE_URL_MALFORMAT && status != CURLE_UNSUPPORTED_PROTOCOL,
          "{} is not an address that wick can download from: {}", url, reason.data());
  if (status == CURLE_WRITE_ERROR) {
    give_up(fmt::format("it is longer than the {} bytes that its checksum covers", file.bytes));
  }
  if (status != CURLE_OK) give_up(reason[0] != 0 ? reason.data() : curl_easy_strerror(status));
  if (const std::string sum = sha256(transfer.bytes); sum != file.sha256) {
    give_up(
        fmt::format("its checksum is wrong.\nExpected {} bytes with SHA-256 {}\n"
                    "Received {} bytes with SHA-256 {}",
                    file.bytes, file.sha256, transfer.bytes.size(), sum));
  }
  return std::move(transfer.bytes);
}

void fill(const fs::path& folder, const data::FileContents& files) {
  for (const auto& [name, bytes] : files) {
    write_file(folder / name, bytes);
    if (!name.string().ends_with(".tar.gz")) continue;
    for (const auto& [inner, contents] : data::unpack_archive(folder / name)) {
      write_file(folder / inner.filename(), contents);
    }
    fs::remove(folder / name);
  }
}

}  // namespace

void download(const data::PublishedData& published, const fs::path& folder) {
  fs::create_directories(folder.parent_path());
  data::FileContents files;
  for (const auto& file : published.files) {
    files[file.name] = fetch(published.address + "/" + file.name, file);
  }

  // A folder that needs repair may hold the user's files too, so it is mended file by file.
  if (fs::exists(folder)) return fill(folder, files);
  const fs::path staging = folder.parent_path() / fmt::format(".wick-{}.partial", getpid());
  try {
    fs::create_directory(staging);
    fill(staging, files);
    fs::rename(staging, folder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staging, ignored);
    throw;
  }
}

#endif

}  // namespace wick::apps
