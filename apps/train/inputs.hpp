#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include <wick/apps/common/command.hpp>
#include <wick/apps/common/run_settings.hpp>
#include <wick/data/dataset.hpp>

// From the flags that every training command takes to the images that it trains on.

namespace wick::apps {

struct TrainingFlags {
  RunSettings settings;  // `data` and `init` are still as typed
  bool no_shuffle = false;
  bool no_augment = false;
  bool no_mirror = false;
  bool eager = false;
  std::string out;
};

// All but --model, --activation and --lr, of which a study takes several.
void add_training_flags(Command& command, TrainingFlags& flags, bool with_out = true);
// With those three, for a single run.
void add_run_flags(Command& command, TrainingFlags& flags, bool with_out = true);

double default_lr(const std::string& optimizer);

// What the runs of one command share.
struct Inputs {
  RunSettings recipe;  // complete, apart from model, activation, lr and seed
  DataSplits data;     // cut to the limits, and without the images held out
  Dataset validation;  // undefined tensors if there are none
  Normalization normalization;
  std::filesystem::path init;
  Device device;
  bool replay = true;
};

// `model` and `activation` are what the user asked for, if anything. With --init, the recipe has
// the file's.
Inputs load_inputs(const Command& command, const TrainingFlags& flags, const std::string& model,
                   const std::string& activation);
// For the flags of a single run. It refuses one that will not fit in memory.
Inputs load_run_inputs(const Command& command, TrainingFlags flags);

// Moves `count` training images into the validation set. They are picked at random, as a data set
// may be sorted by class, and are the same for every seed.
void hold_out(Inputs& inputs, int64_t count);

// Says where the formula or its derivative is not finite in float32, if anywhere.
void warn_of_hazards(const std::string& activation);

}  // namespace wick::apps
