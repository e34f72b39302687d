#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <wick/apps/experiment/json.hpp>

namespace wick::apps {

// A whole study by name. Flags override its parts. One that has been replaced stays for the studies
// that began with it, with the last release that offered it after its name, as in "screen 0.2".
struct Preset {
  using Activations = std::vector<std::string>;

  std::string name;
  Activations activations = {};
  std::vector<std::string> models = {};
  Json settings = Json::object();  // by their keys in the table of settings
  std::vector<double> rates = {};  // for the optimizer that those name, and no other
  int64_t seeds = 0;
  Activations baselines = {};  // are trained too, unless the user names others
  std::vector<std::string> data = {};
  Json family_settings =
      Json::object();  // more of them, for the family of the model that is the key
  std::map<std::string, Activations> further_activations = {};  // that one model alone trains

  std::vector<Activations> groups = {};  // whose learning curves share a plot
  std::string caution = {};              // with which its report opens
  std::string next_step = {};            // for the terminal, once it is done
  bool asks_to_confirm = false;
  bool rounds = false;  // as --tf32 does
};

const std::vector<Preset>& presets();
// For any other name, one that fills nothing in.
const Preset& preset_named(const std::string& name);

}  // namespace wick::apps
