#include <algorithm>
#include <cmath>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/metadata.hpp>
#include <wick/models/model_file.hpp>
#include <wick/models/pretrained.hpp>

namespace wick {
namespace {

bool is_not_finite(const NamedTensor& named) {
  const Tensor& x = named.tensor;
  const auto is_finite = [](auto value) { return std::isfinite(value); };
  if (x.dtype() == DType::float32) return !std::ranges::all_of(x.data<float>(), is_finite);
  return !std::ranges::all_of(x.to_vector<double>(), is_finite);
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

std::string recognised_model(const NamedTensors& tensors) {
  for (const Family& family : families()) {
    std::string name = family.recognise ? family.recognise(tensors) : "";
    if (!name.empty()) return name;
  }
  return "";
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

}  // namespace

ModelFile::ModelFile(const std::filesystem::path& source, const std::string& model_flag,
                     const std::string& activation_flag, const std::string& classes_flag,
                     bool to_fine_tune)
    : path(weights_path(source)) {
  WeightFile file = load_safetensors(path);
  tensors = std::move(file.tensors);
  metadata = std::move(file.metadata);
  remove_wrapper_prefixes(tensors);
  try {
    if (!classes_flag.empty()) {
      require(!metadata.contains("classes"), "it names its classes. Leave --classes out");
      classes = read_class_names(classes_flag);
    }
    const std::filesystem::path config = path.parent_path() / "config.json";
    const bool is_hub_layout =
        path.filename() == "model.safetensors" && std::filesystem::exists(config);
    if (is_hub_layout && !metadata.contains("model") && (path != source || model_flag.empty())) {
      metadata.merge(read_model_config(config));
      if (metadata.contains("tokenizer"))
        metadata["tokenizer"] = read_tokenizer(path.parent_path());
    }
    describe(model_flag, activation_flag, to_fine_tune);
    // A few bytes of metadata can name a network of terabytes, which is built before it is
    // compared.
    require_memory(model_cost(options, 1, Pass::inference).weight_bytes, options.name);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  if (const auto found = std::ranges::find_if(tensors, is_not_finite); found != tensors.end()) {
    fail(
        "{}: {} holds NaN or infinity, as weights do after training diverges or after a cast to "
        "float16",
        path.string(), found->name);
  }
}

void ModelFile::describe(const std::string& model_flag, const std::string& activation_flag,
                         bool to_fine_tune) {
  const bool is_named = !model_flag.empty() || metadata.contains("model");
  options.name =
      model_name(choose(metadata, "model", is_named ? model_flag : recognised_model(tensors),
                        "resnet20", [](const std::string& text) { return model_name(text); }));
  const Family& family = family_of(options.name);
  if (family.adopt) family.adopt(tensors);
  const bool is_replaced = to_fine_tune && is_language_model() && metadata.contains("activation");
  options.activation = Formula::stored(
      choose(metadata, "activation", is_replaced ? "" : activation_flag, "relu",
             [](const std::string& text) { return Formula::stored(text).definition(); }));

  const std::string classifier = family.classifier + ".weight";
  if (classes.empty()) {
    classes = json_in<std::vector<std::string>>(metadata, "classes", "a JSON list of names")
                  .value_or(classes);
  }
  options.classes = size_of(classifier, 0).value_or(classes.empty() ? 10 : std::ssize(classes));
  require(classes.empty() || std::ssize(classes) == options.classes,
          "it comes with the names of {} classes, but {} is misshapen for that: it has {} rows",
          classes.size(), classifier, options.classes);
  if (family.task.describe_inputs) family.task.describe_inputs(*this);
}

std::optional<int64_t> ModelFile::size_of(const std::string& matrix, int64_t axis) const {
  const auto found = std::ranges::find(tensors, matrix, &NamedTensor::name);
  if (found == tensors.end() || found->tensor.dim() < 2 || found->tensor.numel() == 0) {
    return std::nullopt;
  }
  return found->tensor.size(axis);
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

}  // namespace wick
