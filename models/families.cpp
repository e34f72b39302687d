#include <algorithm>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/families.hpp>

namespace wick {

// NOLINTBEGIN(readability-redundant-declaration): a unity build has defined some of these already
Family four_stage_resnet_family();
Family resnet_family();
Family wide_resnet_family();
Family vision_transformer_family();
Family mobilenet_family();
Family airbench_family();
Family mlp_family();
Family decoder_family();
// NOLINTEND(readability-redundant-declaration)

namespace {

std::vector<Family>& family_table() {
  static std::vector<Family> table = {four_stage_resnet_family(),
                                      resnet_family(),
                                      wide_resnet_family(),
                                      mobilenet_family(),
                                      airbench_family(),
                                      vision_transformer_family(),
                                      mlp_family(),
                                      decoder_family()};
  return table;
}

}  // namespace

const std::vector<Family>& families() { return family_table(); }

void add_family(Family family) {
  require(family.spell && family.build, "add_family: a family needs both spell and build");
  family_table().insert(family_table().begin(), std::move(family));
}

const Family& family_of(std::string_view name) {
  std::string known;
  for (const Family& family : families()) {
    if (!family.spell(lower_case(name)).empty()) return family;
    known += "\n  " + family.names;
  }
  fail("'{}' is not a model. The models are:{}", name, known);
}

std::string model_name(std::string_view typed) { return family_of(typed).spell(lower_case(typed)); }

ModelTitle model_title(const std::string& name) {
  const auto owns = [&](const Family& family) { return !family.spell(name).empty(); };
  const auto family = std::ranges::find_if(families(), owns);
  if (family != families().end() && family->title) return family->title(name);
  const size_t start = std::min(name.find_first_of("123456789"), name.size());
  const size_t stop = std::min(name.find_first_not_of("0123456789", start), name.size());
  const std::optional<int64_t> depth = parse_integer(name.substr(start, stop - start));
  return depth ? ModelTitle{name.substr(0, start), *depth, name.substr(stop)} : ModelTitle{name};
}

std::string unambiguous_name(const std::string& name) {
  return name == "resnet50" || name == "resnet152" ? name + "-cifar" : name;
}

void require_unambiguous(std::string_view typed) {
  std::string name = lower_case(typed);
  std::erase(name, '-');
  require(unambiguous_name(name) == name,
          "{} could be the ImageNet network, or the three-stage one for CIFAR. Write {}{}.", typed,
          name == "resnet50" ? "resnet50-imagenet or " : "", unambiguous_name(name));
}

std::unique_ptr<Module> make_model(const ModelOptions& options) {
  ModelOptions spelled = options;
  spelled.name = model_name(options.name);
  const Family& family = family_of(options.name);
  Metadata metadata = family.task.record_inputs ? family.task.record_inputs(spelled) : Metadata();
  std::unique_ptr<Module> network = family.build(spelled);
  require(network != nullptr, "make_model: the family of {} built no network", spelled.name);
  const auto is_dropout = [](const NamedModule& m) {
    return dynamic_cast<Dropout*>(m.module) != nullptr;
  };
  require(options.dropout == 0 || std::ranges::any_of(network->named_modules(), is_dropout),
          "{} has no dropout", spelled.name);
  metadata.insert({{"model", spelled.name}, {"activation", options.activation.text()}});
  network->metadata = metadata;
  if (options.dropout > 0) network->metadata["dropout"] = fmt::to_string(options.dropout);
  return network;
}

int64_t default_image_size(std::string_view name) { return name.ends_with("-imagenet") ? 224 : 32; }

std::vector<int64_t> numbers_in(std::string_view name, std::string_view pattern) {
  std::vector<int64_t> numbers;
  for (const char wanted : pattern) {
    const std::string_view digits = name.substr(0, name.find_first_not_of("0123456789"));
    if (wanted == '#' && parse_integer(digits)) {
      numbers.push_back(*parse_integer(digits));
      name.remove_prefix(digits.size());
    } else if (wanted != '#' && name.starts_with(wanted)) {
      name.remove_prefix(1);
    } else {
      return {};
    }
  }
  return name.empty() ? numbers : std::vector<int64_t>();
}

}  // namespace wick
