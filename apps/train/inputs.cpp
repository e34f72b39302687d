#include <algorithm>
#include <numeric>

#include <wick/apps/common/load.hpp>
#include <wick/apps/common/model_file.hpp>
#include <wick/apps/common/progress.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/apps/train/inputs.hpp>
#include <wick/apps/train/trainer.hpp>
#include <wick/core/formula/hazards.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>

namespace wick::apps {

namespace {

std::string data_checksum(const DataSplits& data) {
  Checksum checksum;
  for (const Dataset& split : {data.train, data.test}) {
    checksum.add(std::as_bytes(split.images.data<uint8_t>()));
    checksum.add(std::as_bytes(split.labels.data<int64_t>()));
  }
  return checksum.add(std::to_string(data.classes.size())).hex();
}

std::string weights_checksum(const NamedTensors& tensors) {
  Checksum checksum;
  for (const auto& [name, tensor] : tensors) {
    const std::vector<double> values = tensor.to_vector<double>();
    checksum.add(name).add(std::as_bytes(std::span(values)));
  }
  return checksum.hex();
}

Dataset select(const Dataset& dataset, std::span<const int64_t> indices) {
  Shape shape = dataset.images.shape();
  shape[0] = std::ssize(indices);
  Dataset selected{Tensor::empty(shape, DType::uint8), Tensor::empty({shape[0]}, DType::int64)};
  const int64_t bytes = dataset.images.numel() / dataset.size();
  auto pixel = selected.images.mutable_data<uint8_t>().begin();
  auto label = selected.labels.mutable_data<int64_t>().begin();
  for (const int64_t index : indices) {
    pixel = std::copy_n(dataset.images.data<uint8_t>().begin() + index * bytes, bytes, pixel);
    *label++ = dataset.labels.data<int64_t>()[index];
  }
  return selected;
}

}  // namespace

void add_training_flags(Command& command, TrainingFlags& flags, bool with_out) {
  RunSettings& s = flags.settings;
  command.flag("--data", &s.data, "cifar10, cifar100, fashion-mnist, a folder or an archive");
  if (with_out) {
    command.flag("--out", &flags.out, "The folder to write, or to resume (default: under runs/)");
  }
  command.flag("--epochs", &s.epochs, "Passes over the training images").at_least(1).at_most(1e6);
  command.flag("--batch-size", &s.batch_size, "Images in a step").at_least(1).at_most(1e6);
  command.flag("--seed", &s.seed, "Decides first weights, order and augmentation (default: 0)")
      .at_least(0)
      .at_most(1e15);
  command.flag("--optimizer", &s.optimizer, "As in PyTorch").one_of({"adam", "sgd"});
  command.flag("--momentum", &s.momentum, "For sgd").at_least(0).at_most(1);
  command.flag("--weight-decay", &s.weight_decay, "For all but the activations' parameters")
      .at_least(0);
  command.flag("--schedule", &s.schedule, "step divides the rate by 10 at 50% and at 75%")
      .one_of({"constant", "step", "cosine"});
  command.flag("--limit", &s.limit, "Use the first N training images").at_least(1);
  command.flag("--test-limit", &s.test_limit, "Use the first N test images").at_least(1);
  command.flag("--validation", &s.validation, "Hold N training images out, and score them too")
      .at_least(0);
  command.flag("--image-size", &s.image_size, "For a folder of pictures (default: 32)").at_least(1);
  command.flag("--split-seed", &s.split_seed, "Picks the test images of a folder that has none")
      .at_least(0);
  command.flag("--no-shuffle", &flags.no_shuffle, "Keep the images in order");
  command.flag("--no-augment", &flags.no_augment, "Neither crop nor mirror");
  command.flag("--no-mirror", &flags.no_mirror, "Crop but do not mirror, as for digits");
  command.flag("--init", &s.init, "Start from these weights, with their model and activation");
  command.flag("--eager", &flags.eager,
               "On a GPU, launch each kernel instead of replaying a graph");
  command.add_compute_flags();
  command.add_json_flag();
}

void add_run_flags(Command& command, TrainingFlags& flags, bool with_out) {
  command.flag("--model", &flags.settings.model,
               "resnetN or plainN, N = 6n+2; resnet20x4 is wider");
  command.flag("--activation", &flags.settings.activation, "A built-in's name, or a formula in x");
  command.flag("--lr", &flags.settings.lr, "The learning rate (for sgd, 0.1 by default)")
      .at_least(0);
  add_training_flags(command, flags, with_out);
}

double default_lr(const std::string& optimizer) { return optimizer == "sgd" ? 0.1 : 1e-3; }

Inputs load_inputs(const Command& command, const TrainingFlags& flags, const std::string& model,
                   const std::string& activation) {
  Inputs inputs;
  inputs.device = command.device();
  inputs.replay = !flags.eager;
  Tensor::zeros({}, DType::float32, inputs.device);  // a missing GPU shows before any other work

  RunSettings& recipe = inputs.recipe;
  recipe = flags.settings;
  recipe.shuffle = !flags.no_shuffle;
  recipe.augment = !flags.no_augment;
  recipe.mirror = !flags.no_mirror;
  recipe.kernels = get_kernels() == Kernels::fast ? "fast" : "reference";
  if (command.given("--momentum") && recipe.optimizer != "sgd") {
    note("warning: --momentum has no effect without --optimizer sgd.");
  }

  LoadOptions options;
  std::optional<Normalization> normalization;
  if (!recipe.init.empty()) {
    inputs.init = recipe.init;
    const ModelFile file(inputs.init, model, activation);
    for (const std::string& assumption : file.notes) note(assumption);
    recipe.init = inputs.init.filename().string();
    recipe.init_checksum = weights_checksum(file.tensors);
    recipe.model = file.options.name();
    recipe.activation = file.activation.text();
    options = file.load_options();
    normalization = file.normalization;
    // Under another split, images that these weights were trained on could become test images.
    if (file.split && !command.given("--split-seed")) {
      recipe.split_seed = static_cast<int64_t>(file.split->seed);
    }
  }
  if (recipe.image_size > 0) options.image_size = recipe.image_size;
  options.split_seed = recipe.split_seed;

  DataSplits& data = inputs.data;
  data = load_with_progress(recipe.data, options);
  for (const std::string& decision : data.notes) note(decision);
  require(data.train.labels.defined() && data.train.size() > 0, "{} has no training images",
          recipe.data);
  require(data.test.labels.defined() && data.test.size() > 0, "{} has no test images", recipe.data);
  require(data.classes.size() > 1, "{} has only the class '{}', and training needs two or more",
          recipe.data, data.classes[0]);
  inputs.normalization = normalization.value_or(data.normalization);
  recipe.data = data.name;
  recipe.data_checksum = data_checksum(data);
  if (recipe.limit > 0) data.train = data.train.slice(0, recipe.limit);
  if (recipe.test_limit > 0) data.test = data.test.slice(0, recipe.test_limit);

  const Shape& shape = data.train.images.shape();
  require(recipe.image_size == 0 || (shape[1] == recipe.image_size && shape[2] == shape[1]),
          "--image-size is for folders of pictures, and {} holds {}×{} images", recipe.data,
          shape[1], shape[2]);
  recipe.image_shape.assign(shape.begin() + 1, shape.end());
  recipe.classes = std::ssize(data.classes);
  recipe.train_images = data.train.size();
  recipe.test_images = data.test.size();
  if (recipe.validation > 0) hold_out(inputs, recipe.validation);
  return inputs;
}

Inputs load_run_inputs(const Command& command, TrainingFlags flags) {
  RunSettings& typed = flags.settings;
  typed.model = ResNetOptions::parse(typed.model).name();
  typed.activation = Formula(typed.activation).text();
  if (!command.given("--lr")) typed.lr = default_lr(typed.optimizer);

  Inputs inputs = load_inputs(command, flags, command.given("--model") ? typed.model : "",
                              command.given("--activation") ? typed.activation : "");
  require_training_memory(inputs.recipe, inputs.device);
  warn_of_hazards(inputs.recipe.activation);
  return inputs;
}

void hold_out(Inputs& inputs, int64_t count) {
  Dataset& train = inputs.data.train;
  require(count < train.size(), "--validation {} leaves none of the {} training images", count,
          train.size());
  require_memory(static_cast<double>(train.images.numel()), "holding images out");

  // The first steps of a Fisher–Yates shuffle.
  std::vector<int64_t> order(train.size());
  std::iota(order.begin(), order.end(), 0);
  Random random(0);
  for (int64_t i = 0; i < count; ++i) {
    std::swap(order[i], order[i + random.below(train.size() - i)]);
  }
  std::sort(order.begin() + count, order.end());

  inputs.validation = select(train, std::span(order).first(count));
  train = select(train, std::span(order).subspan(count));
  inputs.recipe.validation = count;
  inputs.recipe.train_images = train.size();
}

void warn_of_hazards(const std::string& activation) {
  if (const auto hazard = formula::hazard_warning(Formula(activation))) note("warning: " + *hazard);
}

}  // namespace wick::apps
