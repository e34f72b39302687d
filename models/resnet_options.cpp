#include <algorithm>
#include <charconv>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/models/convolutions.hpp>
#include <wick/models/families.hpp>
#include <wick/models/resnet.hpp>

namespace wick {
namespace {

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
          .title = title};
}

}  // namespace wick
