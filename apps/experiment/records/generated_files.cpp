#include <algorithm>
#include <vector>

#include <wick/apps/experiment/json.hpp>
#include <wick/apps/experiment/records/generated_files.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/files.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr JsonFormat generated_format{.version = 1};

// A checkout on Windows adds carriage returns, which is no edit.
std::string text_checksum(std::string text) {
  std::erase(text, '\r');
  return Checksum().add(text).hex();
}

std::string file_checksum(const fs::path& file) {
  return fs::exists(file) ? text_checksum(read_file(file, int64_t{1} << 32)) : "";
}

void keep_edited(const fs::path& folder, const fs::path& name, Listener& listener) {
  fs::path kept = folder / "kept" / name.filename();
  for (int copy = 2; fs::exists(kept); ++copy) {
    kept.replace_filename(
        fmt::format("{}-{}{}", name.stem().string(), copy, name.extension().string()));
  }
  fs::create_directories(kept.parent_path());
  fs::copy_file(folder / name, kept);
  listener.note(
      fmt::format("{} may hold your edits, so it was kept as {}.", name.string(), kept.string()));
}

}  // namespace

void write_generated(const fs::path& folder, const std::map<std::string, std::string>& contents,
                     Listener& listener, const std::string& replacing) {
  // Each file has the checksums from before and after its last writing, since a kill may come
  // between this list and the file.
  const fs::path list = folder / ".generated.json";
  std::map<std::string, std::vector<std::string>> known;
  try {
    generated_format.read(list, [&](const Json& json) { read_field(json, "files", known); });
  } catch (const Error&) {
    known.clear();  // without the list, every file that differs is kept
  }

  std::erase_if(known, [&](const auto& entry) {
    const auto& [name, checksums] = entry;
    const bool is_stale =
        !replacing.empty() && name.starts_with(replacing) && !contents.contains(name);
    if (is_stale && name.find("..") == std::string::npos &&
        std::ranges::count(checksums, file_checksum(folder / name)) > 0) {
      fs::remove(folder / name);
    }
    return is_stale;
  });
  for (const auto& [name, text] : contents) {
    const std::string before = file_checksum(folder / name);
    const std::string after = text_checksum(text);
    const bool is_ours =
        before.empty() || before == after || std::ranges::count(known[name], before) > 0;
    if (!is_ours) keep_edited(folder, name, listener);
    known[name] = {is_ours ? before : "", after};
  }
  generated_format.write(list, {{"files", known}});
  for (const auto& [name, text] : contents) {
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, text);
  }
}

}  // namespace wick::apps
