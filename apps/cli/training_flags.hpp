#pragma once

#include <set>
#include <string>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/apps/experiment/study/study.hpp>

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
  std::string warmup;
  bool eager = false;
  bool tensorboard = false;
  std::string out;
  DataOfWeights of_init;
};

// The flags of `study` and `report` that say how a study is judged.
struct VerdictFlags {
  void add_to(Command& command);
  VerdictOptions options(const Command& command) const;  // for the running command

  VerdictOptions given;
  double margin = 0;
};

// "relu,silu" is two words, and "max(x, 0)" is one.
void split_at_commas(std::vector<std::string>& words);

// The flags of the commands that build a network and need no data.
struct ShapeFlags {
  void add_to(Command& command);
  // For the running command: Adam, and one batch.
  RunSettings settings(const Command& command) const;

  int64_t batch_size = 0;  // 0 for the family's
  std::string model = "resnet20";
  std::string activation = "relu";
  int64_t image_size = 32;
  int64_t context = 64;
  int64_t vocabulary = 256;
};

// The help of --model, which lists the families.
std::string model_help();

}  // namespace wick::apps
