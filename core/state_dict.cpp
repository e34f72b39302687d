#include <algorithm>
#include <map>

#include <wick/core/autograd.hpp>
#include <wick/core/require.hpp>
#include <wick/core/state_dict.hpp>

namespace wick {
namespace {

std::string listed(const char* heading, const std::vector<std::string>& items) {
  if (items.empty()) return "";
  const auto shown = std::min<std::ptrdiff_t>(std::ssize(items), 12);
  const auto hidden = std::ssize(items) - shown;
  return fmt::format("\n  {}: {}{}", heading, fmt::join(items.begin(), items.begin() + shown, ", "),
                     hidden > 0 ? fmt::format(" and {} more", hidden) : "");
}

}  // namespace

void copy_by_name(const NamedTensors& source, const NamedTensors& target, const char* owner) {
  std::map<std::string, Tensor> unclaimed;
  for (const auto& [name, tensor] : source) {
    require(unclaimed.emplace(name, tensor).second, "the tensor {} is given twice", name);
  }

  std::vector<Tensor> values;
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;
  for (const auto& [name, tensor] : target) {
    const auto found = unclaimed.extract(name);
    if (found.empty()) {
      missing.push_back(name);
    } else if (const Shape& shape = found.mapped().shape(); shape != tensor.shape()) {
      misshapen.push_back(fmt::format("{} ({} instead of {})", name, shape, tensor.shape()));
    } else {
      values.push_back(found.mapped());
    }
  }
  std::vector<std::string> unexpected;
  unexpected.reserve(unclaimed.size());
  for (const auto& [name, tensor] : unclaimed) unexpected.push_back(name);
  const std::string differences = listed("missing", missing) + listed("unexpected", unexpected) +
                                  listed("misshapen", misshapen);
  require(differences.empty(), "the tensors do not fit the {}:{}", owner, differences);

  const NoGrad no_grad;
  for (size_t i = 0; i < target.size(); ++i) Tensor(target[i].tensor).copy_(values[i]);
}

}  // namespace wick
