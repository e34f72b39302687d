#pragma once

#include <string>

#include <wick/apps/experiment/settings/settings.hpp>

namespace wick::apps {

// Partial settings, each an object with keys from the table of settings. A later one overrides an
// earlier one.
struct SettingSources {
  Json weights = Json::object();  // what the first weights record
  Json stored = Json::object();   // what the study or search in the folder has settled
  Json preset = Json::object();
  Json flags = Json::object();

  // Whether any but the weights give this setting.
  bool chose(const std::string& key) const {
    return stored.contains(key) || preset.contains(key) || flags.contains(key);
  }
};

// The defaults, then the recipe of the model's family, and then the sources. A recipe is tuned to
// its optimizer, so choosing an optimizer leaves all of it out. This reads no file and says
// nothing.
RunSettings merge_settings(const SettingSources& sources);

}  // namespace wick::apps
