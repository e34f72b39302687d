#include <algorithm>

#include <wick/apps/common/run_settings.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {

namespace {

// Calls visit(key, member) for each setting.
template <class Settings, class Visit>
void for_each_setting(Settings& settings, const Visit& visit) {
  visit("model", settings.model);
  visit("activation", settings.activation);
  visit("lr", settings.lr);
  visit("seed", settings.seed);
  visit("epochs", settings.epochs);
  visit("batch_size", settings.batch_size);
  visit("optimizer", settings.optimizer);
  visit("momentum", settings.momentum);
  visit("weight_decay", settings.weight_decay);
  visit("schedule", settings.schedule);
  visit("shuffle", settings.shuffle);
  visit("augment", settings.augment);
  visit("mirror", settings.mirror);
  visit("kernels", settings.kernels);
  visit("init", settings.init);
  visit("init_checksum", settings.init_checksum);
  visit("data", settings.data);
  visit("data_checksum", settings.data_checksum);
  visit("limit", settings.limit);
  visit("test_limit", settings.test_limit);
  visit("validation", settings.validation);
  visit("image_size", settings.image_size);
  visit("split_seed", settings.split_seed);
  visit("train_images", settings.train_images);
  visit("test_images", settings.test_images);
  visit("image_shape", settings.image_shape);
  visit("classes", settings.classes);
}

// The keys that are no flag's value. What they describe is compared by checksum.
bool describes_a_file(const std::string& key) {
  return key.starts_with("init") || key.starts_with("data") || key.ends_with("_images") ||
         key == "image_shape" || key == "classes";
}

void read(const Json& json, bool& value) { value = json.boolean(); }
void read(const Json& json, int64_t& value) { value = json.integer(); }
void read(const Json& json, double& value) { value = json.number(); }
void read(const Json& json, std::string& value) { value = json.string(); }
void read(const Json& json, std::vector<int64_t>& values) {
  for (const Json& element : json.elements()) values.push_back(element.integer());
}

std::string flag_change(std::string key, const std::string& was, const std::string& is) {
  std::ranges::replace(key, '_', '-');
  if (is == "true") return fmt::format("--no-{} was given, and now is not", key);
  if (is == "false") return fmt::format("--no-{} was not given, and now is", key);
  return fmt::format("--{} was {}, and now is {}", key, was, is);
}

std::string file_change(const std::string& flag, const std::string& was, const std::string& is) {
  if (was == is) return fmt::format("{} {} has other contents than it had", flag, is);
  return fmt::format(R"({} was "{}", and now is "{}")", flag, was, is);
}

}  // namespace

Json to_json(const RunSettings& settings) {
  Json::Members members;
  for_each_setting(settings,
                   [&](const char* key, const auto& value) { members.emplace_back(key, value); });
  return Json::object(members);
}

RunSettings settings_from_json(const Json& json) {
  RunSettings settings;
  for_each_setting(settings, [&](const char* key, auto& value) { read(json.at(key), value); });
  require(settings.epochs > 0 && settings.images_per_step() > 0 && settings.classes > 0 &&
              settings.image_shape.size() == 3,
          "its settings describe no run");
  return settings;
}

void require_same_settings(const RunSettings& stored, const RunSettings& wanted,
                           int64_t epochs_done, const std::string& folder) {
  if (stored == wanted) return;
  RunSettings allowed = stored;
  if (stored.schedule == "constant" && wanted.epochs >= epochs_done) allowed.epochs = wanted.epochs;

  std::vector<std::string> changes;
  const Json before = to_json(allowed);
  for_each_setting(wanted, [&](const char* key, const auto& value) {
    const std::string was = before.at(key).text();
    const std::string is = Json(value).text();
    if (was != is && !describes_a_file(key)) changes.push_back(flag_change(key, was, is));
  });
  if (stored.init_checksum != wanted.init_checksum) {
    changes.push_back(file_change("--init", stored.init, wanted.init));
  }
  if (stored.data_checksum != wanted.data_checksum) {
    changes.push_back(file_change("--data", stored.data, wanted.data));
  }
  if (changes.empty()) return;

  const char* on_epochs = allowed.epochs == wanted.epochs
                              ? ""
                              : "\n--epochs can be raised for a constant schedule only, and not "
                                "set below what is done.";
  fail("{} was started with other settings:\n  {}{}\nUse those settings, or another --out.", folder,
       fmt::to_string(fmt::join(changes, "\n  ")), on_epochs);
}

}  // namespace wick::apps
