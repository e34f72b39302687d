#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include <wick/apps/common/model_file.hpp>
#include <wick/apps/common/text.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/layers/weights.hpp>

namespace wick::apps {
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

// The metadata, or else the flag, or else the default. `spelling` makes equal settings equal text.
std::string choose(const Metadata& metadata, const std::string& key, const std::string& flag,
                   const std::string& fallback, std::string (*spelling)(const std::string&),
                   std::vector<std::string>& notes) {
  const auto stored = metadata.find(key);
  if (stored == metadata.end()) {
    if (!flag.empty()) return flag;
    notes.push_back(
        fmt::format("The weights do not name their {0}, so it is taken to be {1}. "
                    "Give another with --{0}.",
                    key, fallback));
    return fallback;
  }
  require(flag.empty() || spelling(flag) == spelling(stored->second),
          "its {0} is {1}, but --{0} says {2}. Leave that option out", key, stored->second, flag);
  return stored->second;
}

void read_description(const Metadata& metadata, const std::string& model_flag,
                      const std::string& activation_flag, ModelFile& file) {
  file.options = ResNetOptions::parse(choose(
      metadata, "model", model_flag, "resnet20",
      [](const std::string& text) { return ResNetOptions::parse(text).name(); }, file.notes));
  file.activation = Formula(choose(
      metadata, "activation", activation_flag, "relu",
      [](const std::string& text) { return Formula(text).definition(); }, file.notes));
  file.options.in_channels = size_of(file.tensors, "conv1.weight", 1).value_or(3);
  file.normalization = read_normalization(metadata, file.options.in_channels);

  file.classes = read_json<std::vector<std::string>>(metadata, "classes", "a JSON list of names")
                     .value_or(std::vector<std::string>());
  file.options.classes = size_of(file.tensors, "fc.weight", 0)
                             .value_or(file.classes.empty() ? 10 : std::ssize(file.classes));
  require(file.classes.empty() || std::ssize(file.classes) == file.options.classes,
          "its metadata names {} classes, but fc.weight is misshapen for that: it has {} rows",
          file.classes.size(), file.options.classes);

  const double size = read_json<double>(metadata, "image_size", "a number").value_or(32);
  require(size >= 1 && size <= 1e6 && size == std::floor(size),
          "its metadata 'image_size' should be a number of pixels, and is {}", size);
  file.image_size = static_cast<int64_t>(size);

  const auto seed = read_json<uint64_t>(metadata, "split_seed", "a number");
  if (seed && metadata.contains("data")) file.split = {metadata.at("data"), *seed};
}

// A few bytes of metadata can name a network of terabytes, which is built before it is compared.
void require_memory_for(const ResNetOptions& options) {
  const double filters_per_stage = static_cast<double>(options.depth - 2) / 3;
  const auto widening = static_cast<double>(options.width * options.width);
  require_memory(sizeof(float) * filters_per_stage * 9 * (16 * 16 + 32 * 32 + 64 * 64) * widening,
                 options.name());
}

void load_state(const ModelFile& file, const NamedTensors& state, ResNet& network) {
  try {
    network.load_state_dict(state);
  } catch (const Error& error) {
    fail("{}, read as {} with {}: {}", file.path.string(), network.options().name(),
         file.activation.name(), error.what());
  }
}

}  // namespace

void save_model(const std::filesystem::path& path, const ResNet& network, const Formula& activation,
                const DataSplits& data, const Normalization& normalization) {
  Metadata metadata{
      {"model", network.options().name()},   {"activation", activation.text()},
      {"mean", to_text(normalization.mean)}, {"std", to_text(normalization.std)},
      {"classes", to_text(data.classes)},    {"image_size", to_text(data.test.images.size(1))}};
  if (data.split_seed) {
    metadata["data"] = data.name;
    metadata["split_seed"] = to_text(*data.split_seed);
  }
  save_weights(path, network, metadata);
}

ModelFile::ModelFile(const std::filesystem::path& path, const std::string& model_flag,
                     const std::string& activation_flag)
    : path(path) {
  WeightFile file = load_safetensors(path);
  tensors = std::move(file.tensors);
  remove_wrapper_prefixes(tensors);
  try {
    read_description(file.metadata, model_flag, activation_flag, *this);
    require_memory_for(options);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  if (const auto found = std::ranges::find_if(tensors, is_not_finite); found != tensors.end()) {
    notes.push_back(printable(fmt::format(
        "warning: {} holds NaN or infinity, as weights do after training diverges.", found->name)));
  }
}

LoadOptions ModelFile::load_options() const {
  return {.image_size = image_size, .channels = options.in_channels};
}

ResNetOptions ModelFile::options_for(const DataSplits& data) const {
  ResNetOptions resized = options;
  resized.classes = std::ssize(data.classes);
  return resized;
}

std::optional<std::string> ModelFile::initialize(
    ResNet& network, const std::vector<std::string>& new_classes) const {
  if (classes.empty() ? options.classes == std::ssize(new_classes) : classes == new_classes) {
    load_state(*this, tensors, network);
    return std::nullopt;
  }
  const auto in_classifier = [](const NamedTensor& t) { return t.name.starts_with("fc."); };
  NamedTensors state = tensors;
  std::erase_if(state, in_classifier);
  std::ranges::copy_if(network.state_dict(), std::back_inserter(state), in_classifier);
  load_state(*this, state, network);
  return fmt::format(
      "{} was trained on {} other classes: keeping its body, and replacing its classifier with a "
      "new one for these {}.",
      path.string(), options.classes, new_classes.size());
}

std::unique_ptr<ResNet> ModelFile::network() const {
  auto network = std::make_unique<ResNet>(options, activation);
  load_state(*this, tensors, *network);
  network->eval();
  return network;
}

int64_t ModelFile::evaluation_batch(const Shape& images) const {
  // Without a graph, only a few feature maps are alive at once, and the first stage's are largest.
  constexpr double live_maps = 8;
  constexpr double budget = 256 << 20;
  const double image_bytes = live_maps * sizeof(float) * static_cast<double>(16 * options.width) *
                             static_cast<double>(images[1] * images[2]);
  require_memory(image_bytes, fmt::format("running {} on an image of {}×{}", options.name(),
                                          images[2], images[1]));
  const double fitting = std::min(budget, available_memory() / 2) / image_bytes;
  return static_cast<int64_t>(std::clamp(fitting, 1.0, 128.0));
}

}  // namespace wick::apps
