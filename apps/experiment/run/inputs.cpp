#include <numeric>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/core/formula/hazards.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/text.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/images/weights.hpp>
#include <wick/models/metadata.hpp>
#include <wick/models/pretrained.hpp>
#include <wick/models/training/support.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

std::string metadata_checksum(const ModelFile& file) {
  const auto numbers = [&](const char* key) {
    return json_in<std::vector<double>>(file.metadata, key, "a JSON list of numbers")
        .value_or(std::vector<double>());
  };
  return Checksum()
      .add(json_text(Json::array({file.classes, numbers("mean"), numbers("std")})))
      .hex();
}

std::string weights_checksum(const NamedTensors& tensors) {
  Checksum checksum;
  for (const auto& [name, tensor] : tensors) {
    const std::vector<double> values = tensor.to_vector<double>();
    checksum.add(name).add(std::as_bytes(std::span(values)));
  }
  return checksum.hex();
}

// Opens the first weights, if there are any, and adds what they record to the sources.
std::optional<ModelFile> open_first_weights(const Request& request, SettingSources& sources) {
  Json& flags = sources.flags;
  if (flags.value("init", "").empty()) {
    const bool freezes = flags.value("freeze", sources.stored.value("freeze", false));
    require(!freezes && request.classes.empty() && request.normalization.mean.empty() &&
                request.normalization.std.empty(),
            "--freeze, --classes, --mean and --std are for first weights, and need --init");
    return std::nullopt;
  }
  ModelFile file(flags.value("init", ""), flags.value("model", ""), flags.value("activation", ""),
                 request.classes, true);
  supply_normalization(file, request.normalization);
  // The file has checked that these flags, if they were given, spell the same.
  flags.erase("model");
  if (!file.is_language_model()) flags.erase("activation");
  sources.weights = {{"model", file.options.name}, {"activation", file.options.activation.text()}};
  // Under another split, examples that these weights were trained on could be used to test them.
  if (const auto seed = json_in<int64_t>(file.metadata, "split_seed", "a number")) {
    sources.weights["split_seed"] = *seed;
  }
  return file;
}

// Tells what the family decided, and refuses settings that do not go together.
void check_recipe(const RunSettings& recipe, const Request& request, Listener& listener) {
  const SettingSources& sources = request.sources;
  RunSettings plain = recipe;
  static_cast<Recipe&>(plain) = {.epochs = recipe.steps > 0 ? recipe.epochs : Recipe().epochs};
  std::string flags;
  for (const Setting& setting : setting_table()) {
    if (!sources.chose("optimizer") && !sources.chose(setting.key) &&
        setting.of(recipe) != setting.of(plain)) {
      flags += setting.as_typed(recipe);
    }
  }
  if (!flags.empty()) listener.note(fmt::format("The recipe for {}:{}", recipe.model, flags));

  require(!recipe.nesterov || recipe.optimizer == "sgd", "--nesterov needs --optimizer sgd");
  if (sources.flags.contains("momentum") && recipe.optimizer != "sgd") {
    listener.note("warning: --momentum has no effect without --optimizer sgd.");
  }
  std::vector<std::string> models = request.other_models;
  models.push_back(recipe.model);
  require_flags_apply(sources.flags, models);
}

// The progress of loading, which appears only if there is any.
auto loading_progress(std::optional<Progress>& progress, Listener& listener) {
  return [&](int64_t done, int64_t total) {
    if (!progress) progress.emplace(listener, "loading", total, "files", done);
    progress->update(done);
  };
}

TaskData load_task_data(const Inputs& inputs, const Request& request, Listener& listener) {
  std::optional<Progress> progress;
  const RunSettings& recipe = inputs.recipe;
  return recipe.task().load(
      {.choice = recipe,
       .chose_split_seed = request.sources.chose("split_seed"),
       .most_held_out = request.most_held_out,
       .model = recipe.model,
       .recipe = recipe,
       .init = inputs.init ? &*inputs.init : nullptr,
       .stored = request.stored.value_or(RunSettings()),
       .manifest = request.manifest,
       .on_note = [&](const std::string& line) { listener.note(printable(line)); },
       .on_progress = loading_progress(progress, listener)});
}

// The norms keep their statistics too, so that the features stay those of the first weights.
void freeze_body(Module& network, const std::string& classifier) {
  for (auto& [name, tensor] : network.named_parameters()) {
    tensor.set_requires_grad(name.starts_with(classifier + "."));
  }
  for (const auto& [name, module] : network.named_modules()) {
    if (dynamic_cast<BatchNorm2d*>(module) != nullptr) module->eval();
  }
}

}  // namespace

Inputs load_inputs(const Request& request, Listener& listener) {
  Tensor::zeros({}, DType::float32, request.execution.device);  // a missing GPU shows at once
  SettingSources sources = request.sources;
  Inputs inputs;
  inputs.execution = request.execution;
  inputs.init = open_first_weights(request, sources);

  RunSettings& recipe = inputs.recipe = merge_settings(sources);
  recipe.activation = Formula::stored(recipe.activation).text();
  recipe.kernels = get_kernels() == Kernels::fast ? "fast" : "reference";
  check_recipe(recipe, request, listener);
  if (inputs.init) {
    if (!is_on_hub(recipe.init)) recipe.init = inputs.init->path.filename().string();
    recipe.init_checksum = weights_checksum(inputs.init->tensors);
    recipe.init_metadata = metadata_checksum(*inputs.init);
  }

  try {
    inputs.data = load_task_data(inputs, request, listener);
  } catch (const Error& error) {
    if (sources.chose("model") || inputs.init || recipe.task().claims ||
        !data::is_corpus(recipe.data))
      throw;
    fail("{}\nIf it is text, name a language model, as in --model llama4x128.", error.what());
  }
  const TaskData& data = inputs.data;
  static_cast<DataFacts&>(recipe) = data.facts;
  if (!data.name.empty()) recipe.data = data.name;
  recipe.train_examples = data.train->size();
  recipe.test_examples = data.test->size();
  recipe.validation = data.validation ? data.validation->size() : 0;
  recipe.mirror = recipe.mirror.value_or(data.safe_to_mirror);
  return inputs;
}

void check_warmup(const Inputs& inputs, const Request& request) {
  const RunSettings& recipe = inputs.recipe;
  const bool goes_on = request.stored && request.stored->warmup == recipe.warmup;
  require(goes_on || share_of_warmup(recipe, inputs.steps_per_epoch()) <= 1,
          "--warmup counts epochs, and {} of them are longer than the run, so the learning rate "
          "would never be reached.\nGive a share of the run, such as --warmup 5%.",
          recipe.warmup);
}

std::pair<Inputs, fs::path> load_for_folder(Request request, fs::path out, const LoadInputs& load,
                                            const NameFolder& name_folder, Listener& listener) {
  // A default folder's name depends on the data, so only loading can tell whether it holds work.
  std::optional<Inputs> inputs;
  if (out.empty()) out = name_folder(inputs.emplace(load(request, listener)).recipe);
  request.stored = stored_recipe(out);
  if (request.stored) request.manifest = read_manifest(out, *request.stored);
  Listener silent;
  if (!inputs || (request.stored && request.stored->reading != inputs->recipe.reading)) {
    inputs = load(request, inputs ? silent : listener);
  }
  check_warmup(*inputs, request);
  settle_device(inputs->execution, out, listener);
  return {std::move(*inputs), out};
}

void settle_device(Execution& execution, const fs::path& folder, Listener& listener) {
  const std::optional<Hardware> last = last_hardware(folder);
  // An exact run on the CPU says nothing of what a GPU may do.
  const bool has_precision = last && (last->threads == 0 || last->precision != Tf32::off);
  if (has_precision && !execution.chose_precision) set_tf32(last->precision);
  if (!last && execution.rounds && !execution.chose_precision) set_tf32(true);
  if (execution.device.is_cpu()) {
    // Of a card that was found and failed to start, the user has heard already.
    if (!execution.chose_device && has_nvidia_card() && find_usable_gpus().count == 0) {
      listener.note("warning: this machine has a GPU, but training is on the CPU: " +
                    find_usable_gpus().obstacle);
    }
    return;
  }
  if (last && last->threads > 0 && !execution.chose_device) {
    listener.note(printable(folder.string()) +
                  " was trained on the CPU, and goes on there. --device cuda moves it to the GPU.");
    execution.device = Device::cpu();
  }
}

RunSettings with_usual_shapes(const Json& flags) {
  RunSettings settings = merge_settings({.flags = flags});
  require_flags_apply(flags, {settings.model});
  require(settings.task().usual_shapes != nullptr, "{} has no shapes but its data's",
          settings.model);
  static_cast<DataFacts&>(settings) = settings.task().usual_shapes(settings);
  settings.train_examples = settings.batch_size;
  return settings;
}

std::unique_ptr<Module> make_network(const RunSettings& settings, Device device) {
  manual_seed(settings.seed);
  std::unique_ptr<Module> network = make_model(settings.model_options());
  network->to(device);
  if (settings.freeze) freeze_body(*network, family_of(settings.model).classifier);
  return network;
}

namespace {

ModelCost step_cost(const RunSettings& settings, int64_t batch_size) {
  return model_cost(settings.model_options(), batch_size,
                    settings.freeze ? Pass::inference : Pass::training);
}

std::string describe_training(const RunSettings& settings) {
  return fmt::format("training {} on {}s of {} with --batch-size {}", settings.model,
                     settings.example, fmt::join(settings.input_shape, "×"),
                     settings.examples_per_step());
}

}  // namespace

// The kernels' own arrays and the pool's spare blocks add a quarter and 16 MiB. Saving copies the
// weights and Adam's two moments.
double training_memory(const RunSettings& settings, Device device) {
  const ModelCost cost = step_cost(settings, settings.examples_per_step());
  return (device.is_cpu()
              ? 1.25 * cost.peak_bytes + (16 << 20) + (settings.freeze ? cost.kept_bytes : 0)
              : 0) +
         (settings.freeze ? 5 : 3) * cost.weight_bytes;
}

void require_training_memory(const RunSettings& settings, Device device) {
  require_memory(training_memory(settings, device), describe_training(settings));
  require_gpu_memory(settings, device, 1);
}

// Workspaces and gaps add a tenth, and the diagnostics have a copy of the weights. CUDA's libraries
// need some room of their own.
void require_gpu_memory(const RunSettings& settings, Device device, int64_t jobs) {
  if (device.is_cpu()) return;
  const auto bytes_for = [&](int64_t batch_size) {
    const ModelCost cost = step_cost(settings, batch_size);
    return static_cast<double>(jobs) * (1.1 * cost.peak_bytes + cost.weight_bytes) + (256 << 20);
  };
  const double needed = bytes_for(settings.examples_per_step());
  const auto available = static_cast<double>(
      reserve_gpu_memory(device, static_cast<int64_t>(std::min(needed, 0x1p62))));
  if (needed <= available) return;

  int64_t fitting = 0;
  for (int64_t too_many = settings.examples_per_step(); too_many - fitting > 1;) {
    const int64_t middle = std::midpoint(fitting, too_many);
    (bytes_for(middle) <= available ? fitting : too_many) = middle;
  }
  const std::string smaller =
      fitting > 1 ? fmt::format("--batch-size {} or less", fitting) : "a smaller model";
  fail("{}{} needs {} of the GPU's memory, but only {} is available.\nUse {}, or --device cpu.",
       describe_training(settings), jobs > 1 ? fmt::format(" and --jobs {}", jobs) : "",
       format_bytes(needed), format_bytes(available), jobs > 1 ? "fewer jobs" : smaller);
}

void warn_of_hazards(const std::string& activation, Listener& listener) {
  for (const std::string& line : formula::remarks_on(Formula::stored(activation))) {
    listener.note(line);
  }
}

}  // namespace wick::apps
