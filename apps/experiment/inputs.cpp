#include <algorithm>
#include <numeric>

#include <wick/apps/experiment/inputs.hpp>
#include <wick/core/formula/hazards.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/models/cost.hpp>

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
  Tensor::zeros({}, DType::float32, inputs.device);  // a missing GPU shows before any other work

  const auto chosen = [&](const char* key) { return request.chosen.contains(key); };
  RunSettings& recipe = inputs.recipe;
  recipe = request.settings;
  recipe.model = model_name(recipe.model);
  recipe.activation = Formula(recipe.activation).text();
  recipe.kernels = get_kernels() == Kernels::fast ? "fast" : "reference";
  if (chosen("momentum") && recipe.optimizer != "sgd") {
    listener.note("warning: --momentum has no effect without --optimizer sgd.");
  }

  LoadOptions options;
  std::optional<Normalization> normalization;
  if (!recipe.init.empty()) {
    const ModelFile& file = inputs.init.emplace(recipe.init, chosen("model") ? recipe.model : "",
                                                chosen("activation") ? recipe.activation : "");
    for (const std::string& assumption : file.notes) listener.note(assumption);
    recipe.init = file.path.filename().string();
    recipe.init_checksum = weights_checksum(file.tensors);
    recipe.model = file.options.name;
    recipe.activation = file.options.activation.text();
    options = file.load_options();
    normalization = file.normalization;
    // Under another split, images that these weights were trained on could become test images.
    if (file.split && !chosen("split_seed")) {
      recipe.split_seed = static_cast<int64_t>(file.split->seed);
    }
  }
  if (recipe.image_size > 0) options.image_size = recipe.image_size;
  options.split_seed = recipe.split_seed;

  DataSplits& data = inputs.data;
  data = load_data(recipe.data, options, listener);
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

std::unique_ptr<Module> make_network(const RunSettings& settings, Device device) {
  manual_seed(settings.seed);
  std::unique_ptr<Module> network = make_model(settings.model_options());
  network->to(device);
  return network;
}

// The kernels' own arrays and the pool's spare blocks add a quarter and 32 MiB. Saving copies the
// weights and Adam's two moments.
double training_memory(const RunSettings& settings, Device device) {
  const ModelCost cost =
      model_cost(settings.model_options(), settings.images_per_step(), Pass::training);
  return (device.is_cpu() ? 1.25 * cost.peak_bytes + (32 << 20) : 0) + 3 * cost.weight_bytes;
}

void require_training_memory(const RunSettings& settings, Device device) {
  require_memory(
      training_memory(settings, device),
      fmt::format("training {} on {}×{} images with --batch-size {}", settings.model,
                  settings.image_shape[0], settings.image_shape[1], settings.images_per_step()));
}

void warn_of_hazards(const std::string& activation, Listener& listener) {
  if (const auto hazard = formula::hazard_warning(Formula(activation))) {
    listener.note("warning: " + *hazard);
  }
}

}  // namespace wick::apps
