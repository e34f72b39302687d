#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/catalog.hpp>
#include <wick/data/readers.hpp>
#include <wick/models/families.hpp>
#include <wick/models/gpt2.hpp>
#include <wick/models/pretrained.hpp>

namespace wick {
namespace {

using nlohmann::json;

constexpr int64_t max_config_bytes = 16 << 20;

// Calls `use` with the file's contents, and names the file in any error.
auto with_config(const std::filesystem::path& path, const auto& use) {
  const std::string text = read_file(path, max_config_bytes);
  try {
    require(json_depth(text) <= 32, "it is nested more than 32 deep");
    return use(json::parse(text));
  } catch (const std::exception& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

std::vector<std::string> numbering_repeats(std::vector<std::string> names) {
  std::set<std::string> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    while (!seen.insert(names[i]).second) names[i] += fmt::format(" ({})", i);
  }
  return names;
}

// In the order in which timm looks, and then where transformers has them. They are a list, or an
// object whose keys are the numbers.
std::vector<std::string> class_names_in(const json& config) {
  json labels;
  for (const char* place : {"/label_names", "/pretrained_cfg/label_names", "/labels",
                            "/pretrained_cfg/labels", "/id2label"}) {
    if (labels.empty()) labels = config.value(json::json_pointer(place), json());
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < labels.size(); ++i) {
    require(labels.is_array() || labels.contains(std::to_string(i)), "class {} has no name", i);
    const json& name = labels.is_array() ? labels.at(i) : labels.at(std::to_string(i));
    names.push_back(name.is_number_integer() ? name.dump() : name.get<std::string>());
  }
  return numbering_repeats(names);
}

std::string architecture_in(const json& config) {
  const json listed = config.value("architectures", json());
  return config.value("architecture", listed.empty() ? config.value("model_type", "unnamed")
                                                     : listed.at(0).get<std::string>());
}

std::string model_in(const json& config) {
  const std::string architecture = architecture_in(config);
  const bool is_altered = !config.value("model_args", json::object()).empty() ||
                          config.value("global_pool", "avg") != "avg";
  require(!is_altered, "it alters {} by model_args or global_pool, which wick cannot follow",
          architecture);
  try {
    return model_name((architecture == "mobilenetv2_100" ? "mobilenetv2" : architecture) +
                      "-imagenet");
  } catch (const Error&) {
    fail(
        "its architecture is {}, and wick has GPT-2 and timm's resnet18, resnet34, resnet50 and "
        "mobilenetv2_100",
        architecture);
  }
}

Metadata metadata_in(const json& config) {
  for (const char* name : {"GPT2LMHeadModel", "GPT2Model", "gpt2"}) {
    if (architecture_in(config) == name) return gpt2_metadata(config);
  }
  const std::string model = model_in(config);
  Metadata metadata{{"model", model},
                    {"activation", model.starts_with("mobilenet") ? "relu6" : "relu"}};
  if (const auto classes = class_names_in(config); !classes.empty()) {
    metadata["classes"] = json(classes).dump();
  }
  const json input = config.value("pretrained_cfg", config);
  for (const char* key : {"mean", "std"}) {
    if (input.contains(key)) metadata[key] = input[key].dump();
  }
  const auto shape = input.value("input_size", std::vector<double>{3, 224, 224});
  require(
      shape.size() == 3 && shape[1] == shape[2] && input.value("crop_mode", "center") == "center",
      "its input is not a square cropped from the centre, as wick's is");
  metadata["image_size"] = json(shape[1]).dump();
  metadata["filter"] = input.value("interpolation", "bicubic");
  // timm scales the shorter side to a whole number of pixels, and then crops.
  metadata["crop"] = json(shape[1] / std::floor(shape[1] / input.value("crop_pct", 0.875))).dump();
  return metadata;
}

}  // namespace

bool is_on_hub(const std::string& source) { return source.starts_with("hf:"); }

std::filesystem::path hub_folder(const std::string& source) {
  const std::string name = source.substr(3);
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("._-/").find(static_cast<char>(c)) != std::string::npos;
  };
  require(std::ranges::all_of(name, is_allowed) && std::ranges::count(name, '/') == 1 &&
              ("/" + name + "/").find("//") == std::string::npos &&
              ("/" + name).find("/.") == std::string::npos,
          "'{}' should be hf:OWNER/NAME, such as hf:timm/resnet18.a1_in1k", source);
  return data::cache_folder() / "models" / name;
}

Metadata read_model_config(const std::filesystem::path& path) {
  return with_config(path, metadata_in);
}

std::string read_tokenizer(const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder / "tokenizer.json")) {
    return with_config(folder / "tokenizer.json",
                       [](const json& tokenizer) { return tokenizer.dump(); });
  }
  if (!std::filesystem::exists(folder / "merges.txt")) return "";
  std::vector<std::string> merges;
  std::istringstream lines(read_file(folder / "merges.txt", max_config_bytes));
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty() && !line.starts_with("#version")) merges.push_back(line);
  }
  return with_config(folder / "vocab.json", [&](const json& vocabulary) {
    json tokenizer = {{"model", {{"vocab", vocabulary}, {"merges", merges}}}};
    if (vocabulary.contains("<|endoftext|>")) {
      tokenizer["added_tokens"][0] = {{"content", "<|endoftext|>"},
                                      {"id", vocabulary["<|endoftext|>"]}};
    }
    return tokenizer.dump();
  });
}

std::vector<std::string> read_class_names(const std::string& source) {
  if (!is_on_hub(source) && !source.ends_with(".json")) {
    return numbering_repeats(
        data::parse_class_names(read_file(source, max_config_bytes), source, true));
  }
  const auto names = with_config(
      is_on_hub(source) ? hub_folder(source) / "config.json" : std::filesystem::path(source),
      class_names_in);
  require(!names.empty(), "{} names no classes, in label_names, labels or id2label", source);
  return names;
}

}  // namespace wick
