#pragma once

#include <set>
#include <string>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/apps/experiment/run/inputs.hpp>

namespace wick::apps {

// The flags of every command that trains: one for each row of the table of settings.
struct TrainingFlags {
  // `except` has the keys of the settings that the command takes in another form, or not at all.
  void add_to(Command& command, const std::set<std::string>& except = {});
  void add_out_to(Command& command);
  void add_tensorboard_to(Command& command);
  // For the running command.
  Request request(const Command& command) const;

  RunSettings settings;
  std::set<std::string> keys;  // of the settings that have a flag
  bool eager = false;
  bool tensorboard = false;
  std::string out;
  DataOfWeights of_init;
};

// The help of --model, which lists the families.
std::string model_help();

}  // namespace wick::apps
