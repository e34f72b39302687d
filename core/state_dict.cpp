#include <algorithm>
#include <cmath>
#include <map>

#include <wick/core/autograd.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

namespace wick {
namespace {

std::string listed(const char* heading, const std::vector<std::string>& items) {
  if (items.empty()) return "";
  const auto shown = std::min<std::ptrdiff_t>(std::ssize(items), 12);
  const auto hidden = std::ssize(items) - shown;
  return fmt::format("\n  {}: {}{}", heading, fmt::join(items.begin(), items.begin() + shown, ", "),
                     hidden > 0 ? fmt::format(" and {} more", hidden) : "");
}

bool have_same_values(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.to_vector<double>(), b.to_vector<double>(), [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

}  // namespace

void copy_by_name(const NamedTensors& source, const NamedTensors& target, const char* owner) {
  std::map<std::string, Tensor> unclaimed;
  for (const auto& [name, tensor] : source) {
    require(unclaimed.emplace(name, tensor).second, "the tensor {} is given twice", name);
  }

  // Tied weights are one tensor under several names, and safetensors keeps only one of the names.
  std::map<const TensorState*, NamedTensor> values;
  std::vector<std::string> misshapen;
  std::vector<std::string> conflicting;
  NamedTensors absent;
  for (const auto& [name, tensor] : target) {
    const auto found = unclaimed.extract(name);
    if (found.empty()) {
      absent.push_back({name, tensor});
      continue;
    }
    // As in PyTorch, a scalar may come with the shape [1].
    const Shape& shape = found.mapped().shape();
    const Tensor value =
        tensor.dim() == 0 && shape == Shape{1} ? alias(found.mapped(), {}) : found.mapped();
    const auto [first, is_new] = values.emplace(&tensor.state(), NamedTensor{name, value});
    if (value.shape() != tensor.shape()) {
      misshapen.push_back(fmt::format("{} ({} instead of {})", name, shape, tensor.shape()));
    } else if (!is_new && !have_same_values(first->second.tensor, value)) {
      conflicting.push_back(first->second.name + " and " + name);
    }
  }
  std::vector<std::string> missing;
  for (const auto& [name, tensor] : absent) {
    if (!values.contains(&tensor.state())) missing.push_back(name);
  }
  std::vector<std::string> unexpected;
  unexpected.reserve(unclaimed.size());
  for (const auto& [name, tensor] : unclaimed) unexpected.push_back(name);
  const std::string differences = listed("missing", missing) + listed("unexpected", unexpected) +
                                  listed("misshapen", misshapen) +
                                  listed("tied, but given different values", conflicting);
  require(differences.empty(), "the tensors do not fit the {}:{}", owner, differences);

  const NoGrad no_grad;
  for (const auto& [name, tensor] : target) Tensor(tensor).copy_(values[&tensor.state()].tensor);
}

}  // namespace wick
