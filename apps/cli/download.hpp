#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>

#include <wick/data/catalog.hpp>

namespace wick::apps {

struct RemoteFile {
  std::string url;
  int64_t bytes = 0;        // 0 if unknown
  std::string sha256 = {};  // in small letters; empty if unknown
  std::string token = {};   // for the host of `url`, and no other
};

// The server has no such file, or shows it only to those who have accepted its terms.
struct NotPublished : std::runtime_error {
  NotPublished(const std::string& message, bool gated) : runtime_error(message), is_gated(gated) {}
  bool is_gated;
};

// For a connection that is cut or a server that is busy. An attempt that gets further than the ones
// before it starts the count again.
struct Retries {
  int attempts = 8;
  double first_wait = 1;  // in seconds; it doubles each time, up to a minute
};

// Adds the file's size and checksum, where the server tells them as Hugging Face does. If it gives
// no answer, this throws a std::runtime_error.
RemoteFile ask_about(RemoteFile remote, const Retries& retries = {});

// Makes the file at `path` whole and checked, or throws a std::runtime_error. What has arrived
// waits in `path` + ".part", and if the checksum is known, a later call goes on from there. With a
// known checksum, a file that is already right is not fetched again. If another process is
// fetching it, this waits for that one.
void download_file(const RemoteFile& remote, const std::filesystem::path& path,
                   const Retries& retries = {});

// Fetches the data set's files in that way, unpacks any archive, and only then puts them in
// `folder`.
void download(const data::PublishedData& published, const std::filesystem::path& folder,
              const Retries& retries = {});

}  // namespace wick::apps
