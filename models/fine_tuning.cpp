#include <algorithm>
#include <map>

#include <wick/core/require.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/metadata.hpp>
#include <wick/models/model_file.hpp>

// How a file's weights go into a network that has other classes, or another activation.

namespace wick {
namespace {

void keep_activations_of(Module& network, NamedTensors& state) {
  for (const auto& [site, module] : network.named_modules()) {
    if (dynamic_cast<Activation*>(module) == nullptr) continue;
    const std::string prefix = site + ".";
    std::erase_if(state, [&](const NamedTensor& named) { return named.name.starts_with(prefix); });
    for (const auto& [name, tensor] : module->state_dict())
      state.push_back({prefix + name, tensor});
  }
}

// `fresh`, but with row j of `trained` in place of row i, for each pair (i, j).
Tensor with_rows(const Tensor& fresh, const Tensor& trained,
                 const std::map<int64_t, int64_t>& rows) {
  std::vector<double> values = fresh.to_vector<double>();
  const std::vector<double> known = trained.to_vector<double>();
  const int64_t width = fresh.numel() / fresh.size(0);
  for (const auto& [to, from] : rows) {
    std::copy_n(known.begin() + from * width, width, values.begin() + to * width);
  }
  return Tensor::from(values, fresh.shape());
}

}  // namespace

std::optional<std::string> ModelFile::initialize(
    Module& network, const std::vector<std::string>& new_classes) const {
  NamedTensors state = tensors;
  const auto activation = network.metadata.find("activation");
  if (activation != network.metadata.end() &&
      Formula::stored(activation->second).definition() != options.activation.definition()) {
    require(
        Formula::stored(activation->second).is_gated() == options.activation.is_gated(),
        "{} cannot take the place of {} in {}, as a gated layer has other weights than a plain one",
        activation->second, options.activation.name(), path.string());
    keep_activations_of(network, state);
  }
  // A model that is to read shorter passages keeps the first of its learned positions.
  const auto context = json_in<int64_t>(network.metadata, "context", "a number");
  for (auto& [name, tensor] : state) {
    if (context && name == "positions" && tensor.size(0) > *context)
      tensor = slice(tensor, 0, 0, *context);
  }
  const bool has_own_classes =
      classes.empty() ? options.classes == std::ssize(new_classes) : classes == new_classes;
  if (new_classes.empty() || has_own_classes) {
    load_into(network, state);
    return std::nullopt;
  }

  std::map<std::string, int64_t> known;
  for (int64_t row = 0; row < std::ssize(classes); ++row) known.emplace(classes[row], row);
  std::map<int64_t, int64_t> rows;
  for (int64_t row = 0; row < std::ssize(new_classes); ++row) {
    if (known.contains(new_classes[row])) rows[row] = known[new_classes[row]];
  }
  const std::string classifier = family_of(options.name).classifier + ".";
  for (const auto& [name, fresh] : network.state_dict()) {
    if (!name.starts_with(classifier) || fresh.dim() == 0) continue;
    Shape stored = fresh.shape();
    stored[0] = options.classes;
    const auto trained = std::ranges::find(state, name, &NamedTensor::name);
    if (trained == state.end() && rows.empty()) {
      state.push_back({name, fresh});
    } else if (trained != state.end() && (rows.empty() || trained->tensor.shape() == stored)) {
      trained->tensor = with_rows(fresh, trained->tensor, rows);
    }
  }
  load_into(network, state);
  if (!rows.empty()) {
    return fmt::format("{} knows {} of these {} classes, and keeps its classifier's rows for them.",
                       path.string(), rows.size(), new_classes.size());
  }
  return fmt::format(
      "{} was trained on {} other classes: keeping its body, and replacing its classifier with a "
      "new one for these {}.",
      path.string(), options.classes, new_classes.size());
}

}  // namespace wick
