#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/settings.hpp>
#include <wick/data/dataset.hpp>
#include <wick/models/model_file.hpp>

// From what the user asks for to the images and the network that a run trains.

namespace wick::apps {

struct Request {
  RunSettings settings;  // `data` and `init` are still paths
  // The keys of the settings that the user chose. The others may follow the weights or a preset.
  std::set<std::string> chosen = {};
  Device device = {};
  bool replay = true;
};

// What the runs of one command share.
struct Inputs {
  RunSettings recipe;  // complete; with --init, its model and activation are the file's
  DataSplits data;     // cut to the limits, and without the images held out
  Dataset validation;  // undefined tensors if there are none
  Normalization normalization;
  std::optional<ModelFile> init;
  Device device;
  bool replay = true;
};

Inputs load_inputs(const Request& request, Listener& listener);

// load_data, with the listener told of its progress and of what it decided.
DataSplits load_data(const std::string& source, LoadOptions options, Listener& listener);

// Moves `count` training images into the validation set. They are picked at random, as a data set
// may be sorted by class, and are the same for every seed.
void hold_out(Inputs& inputs, int64_t count);

// The network at its first weights, which the seed alone decides, whatever the activation.
std::unique_ptr<Module> make_network(const RunSettings& settings, Device device);

// The bytes of the host's memory that training needs, apart from the data set.
double training_memory(const RunSettings& settings, Device device);
// Refuses settings whose training step will not fit in memory, with the size that it needs.
void require_training_memory(const RunSettings& settings, Device device);

// Says where the formula or its derivative is not finite in float32, if anywhere.
void warn_of_hazards(const std::string& activation, Listener& listener);

}  // namespace wick::apps
