#include <algorithm>
#include <utility>

#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/inputs.hpp>
#include <wick/apps/experiment/leaks.hpp>
#include <wick/core/formula/hazards.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/readers.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/pretrained.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

std::string data_checksum(const DataSplits& data, bool with_names) {
  Checksum checksum;
  for (const Dataset& split : {data.train, data.test}) {
    checksum.add(std::as_bytes(split.images.data<uint8_t>()));
    checksum.add(std::as_bytes(split.labels.data<int64_t>()));
  }
  // Renamed folders give the same pixels and labels, and another model.
  if (with_names) checksum.add(json_text(data.classes));
  return checksum.add(std::to_string(data.classes.size())).hex();
}

std::string metadata_checksum(const ModelFile& file) {
  const Normalization statistics = file.normalization.value_or(Normalization());
  return Checksum()
      .add(json_text(Json::array({file.classes, statistics.mean, statistics.std})))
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

// Such as "--lr 0.1 --nesterov". Empty if nothing differs.
std::string flags_that_differ(const RunSettings& before, const RunSettings& after) {
  std::string flags;
  for (const Setting& setting : setting_table()) {
    const Json value = setting.of(after);
    if (value == setting.of(before)) continue;
    flags += " " + setting.flag();
    if (!value.is_boolean())
      flags += " " + (value.is_string() ? value.get<std::string>() : json_text(value));
  }
  return flags;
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

RunSettings with_family_recipe(RunSettings settings, const std::set<std::string>& chosen) {
  if (chosen.contains("optimizer")) return settings;
  const Family& family = family_of(settings.model);
  RunSettings usual;
  Recipe& recipe = usual;
  recipe = settings.init.empty() ? family.recipe : family.fine_tuning;
  // A classifier alone learns in few passes, and bears a high rate.
  if (settings.freeze) recipe = {.epochs = 8, .lr = 0.02, .schedule = "cosine"};
  for (const Setting& setting : setting_table()) {
    if (chosen.contains(setting.key) || setting.of(usual) == setting.of({})) continue;
    std::visit([&](auto member) { settings.*member = usual.*member; }, setting.member);
  }
  if (settings.momentum == 0 && !chosen.contains("nesterov")) settings.nesterov = false;
  return settings;
}

DataSplits load_data(const std::string& source, LoadOptions options, Listener& listener) {
  std::optional<Progress> progress;
  options.on_progress = [&](int64_t done, int64_t total) {
    if (!progress) progress.emplace(listener, "loading", total, "images", done);
    progress->update(done);
  };
  DataSplits data = wick::load_data(source, options);
  for (const std::string& decision : data.notes) listener.note(printable(decision));
  return data;
}

Inputs load_inputs(const Request& request, Listener& listener) {
  Inputs inputs;
  inputs.device = request.device;
  inputs.replay = request.replay;
  inputs.tensorboard = request.tensorboard;
  Tensor::zeros({}, DType::float32, inputs.device);  // a missing GPU shows before any other work

  const auto chosen = [&](const char* key) { return request.chosen.contains(key); };
  RunSettings& recipe = inputs.recipe;
  recipe = request.settings;
  recipe.model = model_name(recipe.model);
  recipe.activation = Formula(recipe.activation).text();
  recipe.kernels = get_kernels() == Kernels::fast ? "fast" : "reference";

  LoadOptions options;
  std::optional<Normalization> normalization;
  if (!recipe.init.empty()) {
    ModelFile& file =
        inputs.init.emplace(recipe.init, chosen("model") ? recipe.model : "",
                            chosen("activation") ? recipe.activation : "", request.classes);
    if (!is_on_hub(recipe.init)) recipe.init = file.path.filename().string();
    file.supply(request.normalization);
    recipe.init_checksum = weights_checksum(file.tensors);
    recipe.init_metadata = recipe.is_from_first_release() ? "" : metadata_checksum(file);
    recipe.model = file.options.name;
    recipe.activation = file.options.activation.text();
    options = file.load_options();
    normalization = file.normalization;
    // Under another split, images that these weights were trained on could become test images.
    if (file.split && !chosen("split_seed")) {
      recipe.split_seed = static_cast<int64_t>(file.split->seed);
    }
    // The same goes for a split that an earlier release made.
    if (file.split && file.split->data == data::name_of(recipe.data)) {
      recipe.data_rules = std::min(recipe.data_rules, file.trained_on.data_rules);
    }
  }
  require(inputs.init || (!recipe.freeze && request.classes.empty() &&
                          request.normalization.mean.empty() && request.normalization.std.empty()),
          "--freeze, --classes, --mean and --std are for first weights, and need --init");

  const RunSettings as_typed = std::exchange(recipe, with_family_recipe(recipe, request.chosen));
  if (const std::string flags = flags_that_differ(as_typed, recipe); !flags.empty()) {
    listener.note(fmt::format("The recipe for {}:{}", recipe.model, flags));
  }
  require(!recipe.nesterov || recipe.optimizer == "sgd", "--nesterov needs --optimizer sgd");
  if (chosen("momentum") && recipe.optimizer != "sgd") {
    listener.note("warning: --momentum has no effect without --optimizer sgd.");
  }

  if (!inputs.init) options.image_size = default_image_size(recipe.model);
  if (recipe.image_size > 0) options.image_size = recipe.image_size;
  options.split_seed = recipe.split_seed;
  options.rules = recipe.data_rules;
  inputs.framing = options.framing;
  options.framing.whole = options.rules > 1 && recipe.resizes_crops_of(options.image_size);

  DataSplits& data = inputs.data;
  data = load_data(recipe.data, options, listener);
  const bool has_named_folders = recipe.data_rules > 1 && !data.test_fingerprints.empty();
  bool lists_their_pictures = false;
  if (inputs.init) {
    if (!chosen("split_seed") && !recipe.is_from_first_release()) {
      lists_their_pictures = require_no_unlisted_leak(data, *inputs.init, "--split-seed 0");
    }
    drop_trained_pictures(data, *inputs.init, listener);
  }
  recipe.mirror = recipe.mirror.value_or(data.safe_to_mirror);
  require(data.train.labels.defined() && data.train.size() > 0, "{} has no training images",
          recipe.data);
  require(data.test.labels.defined() && data.test.size() > 0, "{} has no test images", recipe.data);
  require(data.classes.size() > 1, "{} has only the class '{}', and training needs two or more",
          recipe.data, data.classes[0]);
  inputs.normalization = normalization.value_or(data.normalization);
  recipe.data = data.name;
  recipe.data_checksum = data_checksum(data, has_named_folders);
  const std::string train_checksum =
      Checksum().add(std::as_bytes(data.train.images.data<uint8_t>())).hex();
  if (recipe.limit > 0) data.train = data.train.slice(0, recipe.limit);
  if (recipe.test_limit > 0) data.test = data.test.slice(0, recipe.test_limit);

  const Shape& shape = data.train.images.shape();
  require(recipe.image_size == 0 || (shape[1] == recipe.image_size && shape[2] == shape[1]),
          "--image-size is for folders of pictures, and {} holds {}×{} images", recipe.data,
          shape[1], shape[2]);
  recipe.image_shape.assign(shape.begin() + 1, shape.end());
  require(recipe.cutout <= std::min(shape[1], shape[2]),
          "--cutout {} does not fit in images of {}×{}", recipe.cutout, shape[2], shape[1]);
  require(recipe.cutout < std::max(shape[1], shape[2]),
          "--cutout {} would leave nothing of images of {}×{}", recipe.cutout, shape[2], shape[1]);
  if (inputs.init) inputs.init->require_takes(shape);
  recipe.classes = std::ssize(data.classes);
  recipe.train_images = data.train.size();
  recipe.test_images = data.test.size();

  TrainedOn& trained_on = inputs.trained_on;
  if (inputs.init) trained_on = inputs.init->trained_on;
  trained_on.data_rules = recipe.data_rules;
  trained_on.held_out.clear();
  if (lists_their_pictures) trained_on.unlisted_split = false;
  trained_on.data.push_back(train_checksum);
  for (const uint64_t picture : data.train_fingerprints) trained_on.add_picture(picture);
  if (recipe.validation > 0) hold_out(inputs, recipe.validation);
  return inputs;
}

std::pair<Inputs, fs::path> load_for_folder(Request request, const fs::path& out,
                                            const LoadInputs& load, const NameFolder& name_folder,
                                            Listener& listener) {
  const auto as_in = [&](const RunSettings& stored) {
    Request same = request;
    same.settings.data_rules = stored.data_rules;
    same.settings.skip_lone_image = stored.skip_lone_image;
    same.settings.resized_crop = stored.resized_crop;
    // Release 0.1.0 mirrored all data by default.
    if (stored.is_from_first_release())
      same.settings.mirror = request.settings.mirror.value_or(true);
    return same;
  };
  if (!out.empty()) {
    if (const auto stored = stored_recipe(out)) request = as_in(*stored);
    return {load(request, listener), out};
  }

  // A default folder's name depends on the data as it was read, so only loading can tell.
  const auto older_recipe = [](const fs::path& folder) {
    try {
      const std::optional<RunSettings> stored = stored_recipe(folder);
      if (stored && stored->is_from_first_release()) return stored;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): other work's damage stops nothing
    }
    return std::optional<RunSettings>();
  };
  const std::vector<fs::path> folders = default_folders();
  const auto older =
      std::ranges::find_if(folders, [&](const fs::path& f) { return older_recipe(f).has_value(); });
  try {
    if (older != folders.end()) {
      Listener silent;
      Inputs inputs = load(as_in(*older_recipe(*older)), silent);
      const fs::path named = name_folder(inputs.recipe);
      if (older_recipe(named)) return {std::move(inputs), named};
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that release could not read this data
  }
  Inputs inputs = load(request, listener);
  const fs::path named = name_folder(inputs.recipe);
  return {std::move(inputs), named};
}

std::unique_ptr<Module> make_network(const RunSettings& settings, Device device) {
  manual_seed(settings.seed);
  std::unique_ptr<Module> network = make_model(settings.model_options());
  network->to(device);
  if (settings.freeze) freeze_body(*network, family_of(settings.model).classifier);
  return network;
}

// The kernels' own arrays and the pool's spare blocks add a quarter and 16 MiB. Saving copies the
// weights and Adam's two moments.
double training_memory(const RunSettings& settings, Device device) {
  const ModelCost cost = model_cost(settings.model_options(), settings.images_per_step(),
                                    settings.freeze ? Pass::inference : Pass::training);
  return (device.is_cpu() ? 1.25 * cost.peak_bytes + (16 << 20) : 0) +
         (settings.freeze ? 5 : 3) * cost.weight_bytes;
}

void require_training_memory(const RunSettings& settings, Device device) {
  require_memory(
      training_memory(settings, device),
      fmt::format("training {} on {}×{} images with --batch-size {}", settings.model,
                  settings.image_shape[0], settings.image_shape[1], settings.images_per_step()));
}

void warn_of_hazards(const std::string& activation, Listener& listener) {
  for (const std::string& line : formula::remarks_on(Formula::stored(activation))) {
    listener.note(line);
  }
}

}  // namespace wick::apps
