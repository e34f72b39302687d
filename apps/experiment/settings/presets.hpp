#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <wick/apps/experiment/json.hpp>

namespace wick::apps {

// A whole study by name. Flags override its parts.
struct Preset {
  using Activations = std::vector<std::string>;

  std::string name;
  Activations activations = {};
  std::vector<std::string> models = {};
  Json settings = Json::object();  // by their keys in the table of settings
  std::vector<double> rates = {};  // for the optimizer that those name, and no other
  int64_t seeds = 0;
  std::string baseline = {};  // is trained too, unless the user names baselines
  std::map<std::string, Activations> further_activations = {};  // that one model alone trains

  std::vector<Activations> groups = {};  // whose learning curves share a plot
  std::string caution = {};              // with which its report opens
  std::string next_step = {};            // for the terminal, once it is done
};

const std::vector<Preset>& presets();
// For any other name, one that fills nothing in.
const Preset& preset_named(const std::string& name);

}  // namespace wick::apps
