#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include <wick/core/kernels/dry_run.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/layers/weights.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/model_file.hpp>
#include <wick/models/pretrained.hpp>

namespace wick {
namespace {

using nlohmann::json;

std::string to_text(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

// Metadata holds only strings, so lists and numbers are JSON inside them.
template <class T>
std::optional<T> read_json(const Metadata& metadata, const std::string& key, const char* expected) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  require_memory(100 * static_cast<double>(found->second.size()), "its metadata");
  try {
    return json::parse(found->second).get<T>();
  } catch (const json::exception&) {
    fail("its metadata '{}' should be {}, and is {:.80}", key, expected, found->second);
  }
}

std::optional<Normalization> read_normalization(const Metadata& metadata, int64_t channels) {
  const auto mean = read_json<std::vector<double>>(metadata, "mean", "a JSON list of numbers");
  const auto deviation = read_json<std::vector<double>>(metadata, "std", "a JSON list of numbers");
  if (!mean && !deviation) return std::nullopt;
  require(mean && deviation && std::ssize(*mean) == channels && std::ssize(*deviation) == channels,
          "its metadata 'mean' and 'std' should each hold {} numbers, one a channel", channels);
  require(std::ranges::min(*deviation) > 0, "its metadata 'std' should be above 0, and is {}",
          *deviation);
  return Normalization{*mean, *deviation};
}

// Nothing if the tensor is missing or misshapen, which loading lists with every other difference.
std::optional<int64_t> size_of(const NamedTensors& tensors, const std::string& name, int64_t axis) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  if (found == tensors.end() || found->tensor.dim() < 2 || found->tensor.numel() == 0) {
    return std::nullopt;
  }
  return found->tensor.size(axis);
}

bool is_not_finite(const NamedTensor& named) {
  return std::ranges::any_of(named.tensor.to_vector<double>(),
                             [](double value) { return !std::isfinite(value); });
}

// The metadata, or else the flag. The tensors do not tell a ReLU from a SiLU, nor a ResNet from a
// plain network, so nothing is assumed. `spelling` makes equal settings equal text.
std::string choose(const Metadata& metadata, const std::string& key, const std::string& flag,
                   const char* example, std::string (*spelling)(const std::string&)) {
  const auto stored = metadata.find(key);
  if (stored == metadata.end()) {
    require(!flag.empty(), "it does not name its {0}. Give that as in --{0} {1}", key, example);
    return flag;
  }
  require(flag.empty() || spelling(flag) == spelling(stored->second),
          "its {0} is {1}, but --{0} says {2}. Leave that option out", key, stored->second, flag);
  return stored->second;
}

// Ten hexadecimal digits for each picture, which lets a file's header hold 750,000 of them.
constexpr size_t picture_digits = 10;
constexpr size_t most_pictures = 750'000;

TrainedOn read_trained_on(const Metadata& metadata) {
  TrainedOn trained;
  // Release 0.1.0 did not record its rules. It is known by its version beside the class names.
  const bool is_of_release =
      metadata.contains("wick_format_version") && metadata.contains("classes");
  trained.data_rules = read_json<int64_t>(metadata, "data_rules", "a number")
                           .value_or(is_of_release ? 1 : latest_data_rules);
  trained.data = read_json<std::vector<std::string>>(metadata, "trained_data", "a JSON list")
                     .value_or(trained.data);
  trained.unlisted_classes =
      read_json<std::set<std::string>>(metadata, "unlisted_classes", "a JSON list")
          .value_or(trained.unlisted_classes);
  trained.unlisted_split = metadata.contains("unlisted_split");
  if (metadata.contains("held_out")) trained.held_out = metadata.at("held_out");
  if (!metadata.contains("trained_pictures")) return trained;
  const std::string& digits = metadata.at("trained_pictures");
  require(digits.size() % picture_digits == 0 &&
              digits.find_first_not_of("0123456789abcdef") == std::string::npos,
          "its metadata 'trained_pictures' is damaged");
  for (size_t at = 0; at < digits.size(); at += picture_digits) {
    trained.pictures.insert(std::stoull(digits.substr(at, picture_digits), nullptr, 16));
  }
  return trained;
}

int64_t read_pixels(const Metadata& metadata, const std::string& key, int64_t otherwise) {
  const double size =
      read_json<double>(metadata, key, "a number").value_or(static_cast<double>(otherwise));
  require(size >= 1 && size <= 1e6 && size == std::floor(size),
          "its metadata '{}' should be a number of pixels, and is {}", key, size);
  return static_cast<int64_t>(size);
}

// The network's first filters show how many channels it reads. Without any, the mean does.
int64_t count_channels(const Metadata& metadata, const ModelFile& file) {
  std::string first_filters;
  {
    const kernels::DryRun dry_run;
    for (const auto& [name, tensor] : make_model(file.options)->named_parameters()) {
      if (first_filters.empty() && tensor.dim() == 4) first_filters = name;
    }
  }
  const auto mean = read_json<std::vector<double>>(metadata, "mean", "a JSON list of numbers");
  return size_of(file.tensors, first_filters, 1)
      .value_or(mean && !mean->empty() ? std::ssize(*mean) : 3);
}

std::string recognised_model(const NamedTensors& tensors) {
  for (const Family& family : families()) {
    std::string name = family.recognise ? family.recognise(tensors) : "";
    if (!name.empty()) return name;
  }
  return "";
}

Framing read_framing(const Metadata& metadata) {
  const double crop = read_json<double>(metadata, "crop", "a number").value_or(1);
  require(crop >= 0.01 && crop <= 1, "its crop should be from 0.01 to 1, and is {}", crop);
  const std::string filter = metadata.contains("filter") ? metadata.at("filter") : "bilinear";
  require(filter == "bilinear" || filter == "bicubic",
          "its filter should be bilinear or bicubic, and is {:.40}", filter);
  return {crop, filter == "bicubic"};
}

std::filesystem::path weights_path(const std::filesystem::path& source) {
  std::error_code ignored;
  if (is_on_hub(source.string())) return hub_folder(source.string()) / "model.safetensors";
  const bool looks_like_hub = std::ranges::count(source.string(), '/') == 1 &&
                              source.is_relative() && source.extension() != ".safetensors" &&
                              !std::filesystem::exists(source.parent_path(), ignored);
  require(!looks_like_hub, "there is no {0}. For the model on Hugging Face, write hf:{0}",
          source.string());
  return std::filesystem::is_directory(source, ignored) ? source / "model.safetensors" : source;
}

void read_description(const Metadata& metadata, const std::string& model_flag,
                      const std::string& activation_flag, ModelFile& file) {
  ModelOptions& options = file.options;
  const bool is_named = !model_flag.empty() || metadata.contains("model");
  options.name =
      model_name(choose(metadata, "model", is_named ? model_flag : recognised_model(file.tensors),
                        "resnet20", [](const std::string& text) { return model_name(text); }));
  const Family& family = family_of(options.name);
  if (family.adopt) family.adopt(file.tensors);
  options.activation = Formula::stored(
      choose(metadata, "activation", activation_flag, "relu",
             [](const std::string& text) { return Formula::stored(text).definition(); }));

  const int64_t height = read_pixels(metadata, "image_size", default_image_size(options.name));
  options.image_shape = {height, read_pixels(metadata, "image_width", height), 3};
  options.image_shape[2] = count_channels(metadata, file);
  file.normalization = read_normalization(metadata, options.image_shape[2]);
  file.framing = read_framing(metadata);

  const std::string classifier = family.classifier + ".weight";
  file.classes = read_json<std::vector<std::string>>(metadata, "classes", "a JSON list of names")
                     .value_or(std::vector<std::string>());
  options.classes = size_of(file.tensors, classifier, 0)
                        .value_or(file.classes.empty() ? 10 : std::ssize(file.classes));
  require(file.classes.empty() || std::ssize(file.classes) == options.classes,
          "it comes with the names of {} classes, but {} is misshapen for that: it has {} rows",
          file.classes.size(), classifier, options.classes);

  const auto seed = read_json<uint64_t>(metadata, "split_seed", "a number");
  if (seed && metadata.contains("data")) file.split = {metadata.at("data"), *seed};
  TrainedOn& trained = file.trained_on;
  if (trained.pictures.empty() &&
      (file.split || (trained.data.empty() && trained.data_rules == 1))) {
    trained.unlisted_classes.insert(file.classes.begin(), file.classes.end());
    trained.unlisted_split = trained.unlisted_split || file.split;
  }
}

}  // namespace

Metadata describe_images(const DataSplits& data, const Normalization& normalization,
                         const TrainedOn& trained_on, const Framing& framing) {
  Metadata metadata{{"mean", to_text(normalization.mean)},
                    {"std", to_text(normalization.std)},
                    {"classes", to_text(data.classes)},
                    {"data_rules", to_text(trained_on.data_rules)},
                    {"trained_data", to_text(trained_on.data)}};
  if (framing.crop != 1) metadata["crop"] = to_text(framing.crop);
  if (framing.bicubic) metadata["filter"] = "bicubic";
  if (!trained_on.held_out.empty()) metadata["held_out"] = trained_on.held_out;
  if (!trained_on.unlisted_classes.empty())
    metadata["unlisted_classes"] = to_text(trained_on.unlisted_classes);
  if (trained_on.unlisted_split) metadata["unlisted_split"] = "true";
  if (trained_on.pictures.size() <= most_pictures) {
    for (const uint64_t picture : trained_on.pictures) {
      metadata["trained_pictures"] += fmt::format("{:0{}x}", picture, picture_digits);
    }
  }
  if (data.split_seed) {
    metadata["data"] = data.name;
    metadata["split_seed"] = to_text(*data.split_seed);
  }
  return metadata;
}

ModelFile::ModelFile(const std::filesystem::path& source, const std::string& model_flag,
                     const std::string& activation_flag, const std::string& classes_flag)
    : path(weights_path(source)) {
  WeightFile file = load_safetensors(path);
  tensors = std::move(file.tensors);
  remove_wrapper_prefixes(tensors);
  try {
    trained_on = read_trained_on(file.metadata);
    if (!classes_flag.empty()) {
      require(!file.metadata.contains("classes"), "it names its classes. Leave --classes out");
      file.metadata["classes"] = to_text(read_class_names(classes_flag));
    }
    const std::filesystem::path config = path.parent_path() / "config.json";
    const bool is_hub_layout =
        path.filename() == "model.safetensors" && std::filesystem::exists(config);
    if (is_hub_layout && !file.metadata.contains("model") &&
        (path != source || model_flag.empty())) {
      file.metadata.merge(read_model_config(config));
    }
    read_description(file.metadata, model_flag, activation_flag, *this);
    // A few bytes of metadata can name a network of terabytes, which is built before it is
    // compared.
    require_memory(model_cost(options, 1, Pass::inference).weight_bytes, options.name);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  if (const auto found = std::ranges::find_if(tensors, is_not_finite); found != tensors.end()) {
    fail("{}: {} holds NaN or infinity, as weights do after training diverges", path.string(),
         found->name);
  }
}

void ModelFile::supply(const Normalization& given) {
  if (given.mean.empty() && given.std.empty()) return;
  require(!normalization, "{} names its mean and std. Leave those options out", path.string());
  const int64_t channels = options.image_shape[2];
  require(std::ssize(given.mean) == channels && std::ssize(given.std) == channels,
          "--mean and --std each take {} numbers, one for each channel", channels);
  normalization = given;
}

void ModelFile::require_takes(const Shape& images) const {
  const auto shapes_for = [&](Shape image_shape) {
    const kernels::DryRun dry_run;
    ModelOptions sized = options;
    sized.image_shape = std::move(image_shape);
    std::vector<Shape> shapes;
    for (const Tensor& parameter : make_model(sized)->parameters())
      shapes.push_back(parameter.shape());
    return shapes;
  };
  // A file that does not name its size may well be for this one.
  const std::vector<Shape> needed = shapes_for({images[1], images[2], images[3]});
  const auto is_stored = [&](const Shape& shape) {
    return std::ranges::any_of(tensors,
                               [&](const NamedTensor& t) { return t.tensor.shape() == shape; });
  };
  require(needed == shapes_for(options.image_shape) || std::ranges::all_of(needed, is_stored),
          "{} is a {} for images of {}×{}, and cannot take {}×{}. Leave --image-size out, or use "
          "other data",
          path.string(), options.name, options.image_shape[1], options.image_shape[0], images[2],
          images[1]);
}

LoadOptions ModelFile::load_options() const {
  return {.image_size = options.image_shape[0],
          .channels = options.image_shape[2],
          .rules = trained_on.data_rules,
          .framing = framing};
}

void ModelFile::load_into(Module& network, const NamedTensors& state) const {
  try {
    network.load_state_dict(state);
  } catch (const Error& error) {
    fail("{}, read as {} with {}: {}", path.string(), options.name, options.activation.name(),
         error.what());
  }
}

std::unique_ptr<Module> ModelFile::network() const {
  auto network = make_model(options);
  load_into(*network, tensors);
  network->eval();
  return network;
}

int64_t ModelFile::evaluation_batch(const Shape& images) const {
  require_takes(images);
  constexpr double budget = 256 << 20;
  ModelOptions on_these = options;
  on_these.image_shape.assign(images.begin() + 1, images.end());
  const ModelCost cost = model_cost(on_these, 1, Pass::inference);
  // Twice what the tensors take leaves room for the kernels' own arrays.
  const double image_bytes = 2 * (cost.peak_bytes - cost.weight_bytes);
  require_memory(image_bytes, fmt::format("running {} on an image of {}×{}", options.name,
                                          images[2], images[1]));
  const double fitting = std::min(budget, available_memory() / 2) / image_bytes;
  return static_cast<int64_t>(std::clamp(fitting, 1.0, 128.0));
}

}  // namespace wick
