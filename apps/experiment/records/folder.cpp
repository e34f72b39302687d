#include <algorithm>
#include <system_error>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/migrations.hpp>
#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/files.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr size_t longest_name = 32;

// The text's letters, digits and inner dots, with '_' for each stretch of anything else.
std::string plain_letters(const std::string& text) {
  std::string name;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || (c == '.' && !name.empty())) {
      name += static_cast<char>(std::tolower(c));
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  name.resize(std::min(name.size(), longest_name));
  return name.erase(name.find_last_not_of("._") + 1);
}

// `shown` is for people, and `identity` is what must not be confused.
std::string distinct_name(const std::string& shown, const std::string& identity) {
  std::string name = plain_letters(shown);
  if (name == identity) return name;
  return (name.empty() ? "" : name + "-") + Checksum().add(identity).hex().substr(0, 10);
}

std::string manifest_name(const DataFacts& facts) {
  return "manifest-" + plain_letters(facts.data_checksum).substr(0, 10) + ".csv";
}

fs::path made(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  require(error != std::errc::not_a_directory && error != std::errc::file_exists,
          "cannot make the folder {}: a file is in the way. Choose another --out.",
          folder.string());
  if (error) throw std::system_error(error, "cannot make the folder " + folder.string());
  return folder;
}

}  // namespace

std::string run_folder_name(const RunSettings& settings) {
  std::string name =
      distinct_name(Formula::stored(settings.function()).name(), settings.function());
  const auto add = [&](const std::string& part) { name += "-" + distinct_name(part, part); };
  const Constants typed = constants_of(settings.function());
  for (const auto& [constant, value] : constants_of(settings.activation)) {
    if (value != typed.at(constant)) add(fmt::format("{}{}", constant, value));
  }
  for (const auto& [option, value] : settings.variant) add(option + value);
  return fmt::format("{}-{}-lr{}-seed{}", settings.model, name, settings.lr, settings.seed);
}

std::string data_folder_prefix(const RunSettings& settings) {
  const std::string data = plain_letters(settings.data);
  return fmt::format("{}-{:.6}-", data.empty() ? "data" : data, settings.data_checksum);
}

fs::path default_folder(const std::string& name, const RunSettings& settings) {
  const std::string data = plain_letters(settings.data);
  const std::string digits = settings_checksum(settings).substr(0, 6);
  return fs::path("runs") / fmt::format("{}-{}-{}", data.empty() ? "data" : data, name, digits);
}

std::optional<RunSettings> stored_recipe(const fs::path& folder) {
  if (holds_study(folder)) return read_study_file(folder).runs.front().settings;
  std::optional<RunSettings> recipe;
  for (const auto& [format, file, key] : {std::tuple(run_format, "run.json", "settings"),
                                          std::tuple(search_format, "search.json", "recipe")}) {
    if (!fs::exists(folder / file)) continue;
    format.read(folder / file,
                [&, key = key](const Json& json) { read_field(json, key, recipe.emplace()); });
  }
  return recipe;
}

std::optional<Hardware> last_hardware(const fs::path& folder) {
  std::vector<Hardware> used;
  if (fs::exists(folder / "search.json")) {
    search_format.read(folder / "search.json", [&](const Json& json) {
      if (!json.at("trials").empty())
        read_field(json["trials"].back(), "hardware", used.emplace_back());
    });
  }
  // In a study, the run that was written last decides.
  fs::path latest = folder / "run.json";
  if (holds_study(folder)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const fs::path record = entry.path() / "run.json";
      std::error_code missing;  // which gives the earliest time
      if (fs::last_write_time(record, missing) > fs::last_write_time(latest, missing))
        latest = record;
    }
  }
  if (fs::exists(latest)) {
    run_format.read(latest, [&](const Json& json) { read_field(json, "hardware", used); });
  }
  return used.empty() ? std::nullopt : std::optional(used.back());
}

std::string read_manifest(const fs::path& folder, const DataFacts& facts) {
  fs::path path = folder / manifest_name(facts);
  if (!fs::exists(path) && holds_study(folder / "..")) path = folder / ".." / manifest_name(facts);
  return fs::exists(path) ? read_file(path, int64_t{1} << 32) : "";
}

void keep_manifest(const fs::path& folder, const DataFacts& facts, const std::string& manifest) {
  if (!manifest.empty() && read_manifest(folder, facts) != manifest) {
    write_file(folder / manifest_name(facts), manifest);
  }
}

void require_wick_folder(const fs::path& folder, const std::string& record,
                         const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    // Another process may have begun meanwhile, and it writes the record first.
    require(!fs::exists(folder / name) || fs::exists(folder / record),
            "{} holds {} but no {}, so it is not wick's to replace. Choose another --out.",
            folder.string(), name, record);
  }
}

void remove_partial_files(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with(".wick-") && name.ends_with(".partial")) fs::remove(entry.path(), ignored);
  }
}

FolderLock::FolderLock(const fs::path& folder, Listener& listener,
                       const std::function<void()>& when_busy)
    : lock_(made(folder) / ".lock", when_busy, [&] { listener.stop_if_asked(); }) {
  require(lock_.is_held(),
          "cannot lock {}: its file system has no flock. Choose another --out, or have Lustre "
          "mounted with -o flock.",
          folder.string());
  remove_partial_files(folder);
}

}  // namespace wick::apps
