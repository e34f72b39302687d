#include <algorithm>
#include <charconv>
#include <numeric>

#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/models/convolutions.hpp>
#include <wick/models/families.hpp>
#include <wick/models/resnet.hpp>

// The most-used CIFAR checkpoints, Yerlan Idelbayev's, call their classifier "linear". Where a
// stage doubles the channels, their shortcut puts the zeros on both sides, and wick's puts them at
// the end. Numbering the channels anew turns the one network into the other.

namespace wick {
namespace {

// Channel j of wick's stage is channel order[j] of theirs.
std::vector<int64_t> channel_order(int stage, int64_t channels) {
  std::vector<int64_t> order(channels);
  std::iota(order.begin(), order.end(), 0);
  if (stage == 1) return order;
  // Their middle half comes first, in the order that the stage before gave it.
  const int64_t quarter = channels / 4;
  std::rotate(order.begin(), order.begin() + quarter, order.begin() + 3 * quarter);
  std::ranges::transform(channel_order(stage - 1, channels / 2), order.begin(),
                         [&](int64_t channel) { return quarter + channel; });
  return order;
}

// Loading names a misshapen tensor, so this leaves one alone.
void reorder_channels(Tensor& x, int64_t axis, int stage) {
  if (stage < 2 || x.dim() <= axis || x.numel() == 0 || x.size(axis) % (8 << stage) != 0) return;
  std::vector<Tensor> channels;
  for (const int64_t from : channel_order(stage, x.size(axis))) {
    channels.push_back(slice(x, axis, from, from + 1));
  }
  x = cat(channels, axis);
}

void adopt_centred_shortcuts(NamedTensors& tensors) {
  if (shape_in(tensors, "linear.weight").empty()) return;
  for (auto& [name, tensor] : tensors) {
    if (name == "linear.weight") reorder_channels(tensor, 1, 3);
    if (name.starts_with("linear.")) name.replace(0, 6, "fc");
    if (!name.starts_with("layer2.") && !name.starts_with("layer3.")) continue;

    // A block reads the shortcut's channels with conv1, and writes them with its second unit.
    const int stage = name[5] - '0';
    const std::string inner = name.substr(name.find('.', 7) + 1);
    if (inner == "conv1.weight") {
      reorder_channels(tensor, 1, name.compare(7, 2, "0.") == 0 ? stage - 1 : stage);
    } else if (inner.starts_with("conv2.") || inner.starts_with("bn2.") ||
               inner.starts_with("act2.")) {
      reorder_channels(tensor, 0, stage);
    }
  }
}

constexpr int64_t min_depth = 8;
constexpr int64_t max_depth = 2000;  // the deepest in He et al. is 1202
constexpr int64_t max_width = 64;

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take(std::string_view& text, int64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

}  // namespace

ResNetOptions ResNetOptions::parse(std::string_view name) {
  ResNetOptions options;
  const std::string lower = lower_case(name);
  std::string_view rest = lower;
  options.shortcuts = take(rest, "resnet");
  bool understood = options.shortcuts || take(rest, "plain");
  take(rest, "-");  // as in "ResNet-20"
  understood = understood && take(rest, options.depth);
  if (take(rest, "x")) understood = understood && take(rest, options.width);
  take(rest, "-cifar");
  require(understood && rest.empty(),
          "'{}' is not a model. Names look like resnet20, plain56 (no shortcuts) and resnet20x4 "
          "(four times as wide).",
          name);
  return options.checked();
}

std::string ResNetOptions::name() const {
  return fmt::format("{}{}{}", shortcuts ? "resnet" : "plain", depth,
                     width == 1 ? "" : fmt::format("x{}", width));
}

const ResNetOptions& ResNetOptions::checked() const {
  require(depth <= max_depth, "{}: the depth can be at most {}", name(), max_depth);
  const int64_t below = std::max(min_depth, (std::max(depth, min_depth) - 2) / 6 * 6 + 2);
  require(depth == below, "{}: the depth must be 6n + 2. The nearest are {} and {}.", name(), below,
          below + 6);
  require(width >= 1 && width <= max_width, "{}: the width must be from 1 to {}", name(),
          max_width);
  require(in_channels >= 1 && classes >= 1, "{}: {} channels and {} classes are not possible",
          name(), in_channels, classes);
  return *this;
}

Family resnet_family() {
  const auto spell = [](const std::string& name) {
    const bool is_ours = name.starts_with("resnet") || name.starts_with("plain");
    return is_ours ? ResNetOptions::parse(name).name() : "";
  };
  const auto build = [](const ModelOptions& model) {
    ResNetOptions options = ResNetOptions::parse(model.name);
    options.in_channels = model.image_shape[2];
    options.classes = model.classes;
    return std::make_unique<ResNet>(options, model.activation);
  };
  const auto title = [](const std::string& name) {
    const ResNetOptions options = ResNetOptions::parse(name);
    return ModelTitle{options.shortcuts ? "ResNet-" : "Plain-", options.depth,
                      options.width == 1 ? "" : fmt::format("×{}", options.width)};
  };
  return {.names = "resnetN (N = 6n+2), plainN (no shortcuts), resnetNxK (K times as wide)",
          .spell = spell,
          .build = build,
          .fine_tuning = {},
          .adopt = adopt_centred_shortcuts,
          .title = title,
          .first_weights =
              "drawn from He’s normal distribution for the blocks’ filters and the classifier"};
}

}  // namespace wick
