#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/data/dataset.hpp>
#include <wick/models/model_file.hpp>

// From what the user asks for to the examples and the network that a run trains.

namespace wick::apps {

// How runs are carried out, apart from their settings.
struct Execution {
  Device device = {};
  bool chose_device = false;
  bool chose_precision = false;
  bool replay = true;
  bool tensorboard = false;
  bool rounds = false;  // whether new work starts with --tf32, unless the user has chosen
};

struct Request {
  SettingSources sources = {};  // "data" and "init" are still paths
  Execution execution = {};
  // For first weights that lack them.
  std::string classes = {};
  Normalization normalization = {};
  int64_t most_held_out = 0;                   // as in DataRequest
  std::vector<std::string> other_models = {};  // of the study, to which some flags may apply
  // The work that this goes on with, if any.
  std::optional<RunSettings> stored = {};
  std::string manifest = {};
};

// What the runs of one command share.
struct Inputs {
  RunSettings recipe;  // complete; with --init, its model and activation are the file's
  TaskData data;
  std::optional<ModelFile> init;
  Execution execution;

  int64_t steps_per_epoch() const { return data.train->steps_per_epoch(recipe.batch_size); }
};

Inputs load_inputs(const Request& request, Listener& listener);
// Refuses a warm-up that is longer than the run, unless the stored work has it already.
void check_warmup(const Inputs& inputs, const Request& request);

// The inputs of a run or search, and its folder: `out`, or else the one that `name_folder` gives.
// Work that is there already goes on with its data as it was read, and on its device.
using LoadInputs = std::function<Inputs(const Request&, Listener&)>;
using NameFolder = std::function<std::filesystem::path(const RunSettings&)>;
std::pair<Inputs, std::filesystem::path> load_for_folder(Request request, std::filesystem::path out,
                                                         const LoadInputs& load,
                                                         const NameFolder& name_folder,
                                                         Listener& listener);

// Sets the device and the precision for the work in `folder`. Where the user has not chosen them,
// both are what the folder last recorded, if this machine has them. If that leaves a GPU idle, the
// listener hears why.
void settle_device(Execution& execution, const std::filesystem::path& folder, Listener& listener);

// For a command that has no data: the flags' settings, with one batch in the shapes that their
// task usually has.
RunSettings with_usual_shapes(const Json& flags);

// The network at its first weights, which the seed alone decides, whatever the activation.
std::unique_ptr<Module> make_network(const RunSettings& settings, Device device);

// The bytes of the host's memory that training needs, apart from the data set.
double training_memory(const RunSettings& settings, Device device);
// Refuses settings whose training step will not fit in memory, with the size that it needs.
void require_training_memory(const RunSettings& settings, Device device);
// The same for a GPU's memory alone, and so many runs at once. It names a batch size that fits.
void require_gpu_memory(const RunSettings& settings, Device device, int64_t jobs);

// Says where the formula or its derivative is not finite in float32, if anywhere.
void warn_of_hazards(const std::string& activation, Listener& listener);

}  // namespace wick::apps
