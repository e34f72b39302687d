#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>

#include <fmt/format.h>

#include <wick/apps/export/python.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/core/tensor_state.hpp>

// How a network's constructor draws its first weights, found by watching it run.

namespace wick::apps::exporting {
namespace {

// shift + scale·r, where each r is standard normal, or else uniform from 0 to 1
struct Distribution {
  bool is_normal;
  double shift = 0, scale = 1;
};

// Follows random tensors through copies, and through arithmetic with numbers.
class DrawTracer final : public Tracer {
 public:
  const Distribution* find(const Tensor& x) const {
    const auto found = drawn_.find(x.state().storage);
    const bool is_known =
        found != drawn_.end() && found->second.first == x.state().storage->version();
    return is_known ? &found->second.second : nullptr;
  }

  void see_call(const Call& call, const Tensor& y) override {
    if (const std::optional<Distribution> made = follow(call.name, call.inputs)) {
      drawn_.insert_or_assign(y.state().storage, std::pair(y.state().storage->version(), *made));
    }
  }
  void see(const Operation& /*operation*/, Backward& /*backward*/) override {}
  void see_read(const Tensor& /*x*/, const std::string& /*layer*/) override {}

 private:
  std::optional<Distribution> follow(std::string_view name, const std::vector<Tensor>& x) const {
    if (name == "rand" || name == "randn") return Distribution{name == "randn"};
    if ((name == "to" || name == "clone") && find(x[0])) return *find(x[0]);
    if (x.size() != 2) return {};
    const int random = find(x[0]) ? 0 : 1;
    if (!find(x[random]) || find(x[1 - random]) || x[1 - random].numel() != 1) return {};
    const auto [is_normal, shift, scale] = *find(x[random]);
    const double c = x[1 - random].item();
    const double sign = random == 0 ? 1 : -1;
    if (name == "add") return Distribution{is_normal, shift + c, scale};
    if (name == "subtract") return Distribution{is_normal, sign * (shift - c), sign * scale};
    if (name == "multiply") return Distribution{is_normal, shift * c, scale * c};
    if (name == "divide" && random == 0) return Distribution{is_normal, shift / c, scale / c};
    return {};
  }

  // With the version of the elements that it is true of.
  std::map<std::weak_ptr<Storage>, std::pair<uint64_t, Distribution>, std::owner_less<>> drawn_;
};

FirstWeights drawn_from(const Distribution& distribution) {
  const auto [is_normal, shift, scale] = distribution;
  if (is_normal)
    return {"nn.init.normal_(", fmt::format(", {:.6g}, {:.6g})", shift, std::abs(scale))};
  return {"nn.init.uniform_(", fmt::format(", {:.6g}, {:.6g})", shift + std::min(scale, 0.0),
                                           shift + std::max(scale, 0.0))};
}

// Whether each of the first filters passes its own channel on, as after torch.nn.init.dirac_.
bool starts_as_identity(const Shape& shape, const std::vector<double>& values) {
  if (shape.size() != 4) return false;
  const int64_t taps = shape[2] * shape[3];
  const int64_t filter = shape[1] * taps;
  for (int64_t i = 0; i < std::min(shape[0], shape[1]) * filter; ++i) {
    if (values[i] != (i % filter == i / filter * taps + taps / 2 ? 1 : 0)) return false;
  }
  return true;
}

// For a tensor that was made in any other way.
FirstWeights copied_from_values(const Tensor& x) {
  constexpr int64_t most_spelled_out = 10'000;
  const std::vector<double> values = x.to_vector<double>();
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) {
    return {"nn.init.constant_(", ", " + python_number(values[0], x.dtype()) + ")"};
  }
  if (starts_as_identity(x.shape(), values))
    return {"nn.init.dirac_(", fmt::format(".data[:{}])", x.size(1))};
  if (x.numel() <= most_spelled_out || !x.requires_grad()) {
    const Node constant{
        .operation = "constant", .shape = x.shape(), .dtype = x.dtype(), .elements = x};
    return {"", ".data.copy_(" + python_tensor(constant, 8) + ")"};
  }
  FirstWeights alike = drawn_from({true, mean(x).item(), std::sqrt(var(x).item())});
  alike.after += "  # only the mean and the standard deviation are wick's";
  return alike;
}

}  // namespace

std::map<std::string, FirstWeights> first_weights(const Module& trained,
                                                  const ExportOptions& options) {
  std::map<std::string, FirstWeights> all;
  if (!options.make) return all;
  const Random unused_numbers = default_random();
  DrawTracer tracer;
  const std::unique_ptr<Module> network = options.make();
  default_random() = unused_numbers;
  const Unobserved unobserved;
  for (const auto& [name, x] : network->state_dict()) {
    if (x.numel() == 0) continue;
    all[name] = tracer.find(x) ? drawn_from(*tracer.find(x)) : copied_from_values(x);
  }
  // A parameter that never learns may have been fitted to the data, so it keeps its values.
  const NamedTensors fresh = network->named_parameters();
  for (const auto& [name, x] : trained.named_parameters()) {
    const auto same = std::ranges::find(fresh, name, &NamedTensor::name);
    if (same != fresh.end() && !same->tensor.requires_grad() && x.numel() > 0)
      all[name] = copied_from_values(x);
  }
  return all;
}

}  // namespace wick::apps::exporting
