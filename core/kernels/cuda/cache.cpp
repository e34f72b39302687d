#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <wick/core/kernels/cuda/compiler.hpp>
#include <wick/core/support/files.hpp>

// An entry is a file that is named after its key. It holds a checksum of the key and the contents,
// and then the contents. Files are replaced whole, so processes can share the folder.

namespace wick::kernels::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int64_t largest_entry = 64 << 20;

// Empty if there is none.
fs::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair<const char*, const char*>{"WICK_KERNEL_CACHE", ""},
        {"XDG_CACHE_HOME", "wick/kernels"},
        {"HOME", ".cache/wick/kernels"}}) {
    const char* const folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below;
  }
  return {};
}

std::string entry_for(Checksum key, const std::string& contents) {
  return key.add(contents).hex() + contents;
}

std::optional<std::string> read_entry(const fs::path& file, const Checksum& key) {
  try {
    const std::string entry = read_file(file, largest_entry);
    std::string contents = entry.substr(std::min(key.hex().size(), entry.size()));
    if (entry != entry_for(key, contents)) return std::nullopt;
    return contents;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string cached_on_disk(const Checksum& key, const std::function<std::string()>& make) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return make();
  const fs::path file = folder / key.hex();
  if (auto contents = read_entry(file, key)) return *std::move(contents);

  std::string contents = make();
  try {
    fs::create_directories(folder);
    write_file(file, entry_for(key, contents));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // A full or read-only disk only costs the next start some time.
  }
  return contents;
}

}  // namespace wick::kernels::cuda
