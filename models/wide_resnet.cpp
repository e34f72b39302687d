#include <wick/core/require.hpp>
#include <wick/layers/conv_norm_activate.hpp>
#include <wick/models/convolutions.hpp>
#include <wick/models/families.hpp>

// The wide residual network of Zagoruyko and Komodakis (2016). Its norms and activations come
// before the convolutions, so nothing stands in the way of the shortcuts.

namespace wick {
namespace {

// a = f(norm(x))        y = conv(dropout(f(norm(conv(a))))) + x, or + conv(a) for another shape
class PreActivationBlock : public Module {
 public:
  PreActivationBlock(int64_t inputs, int64_t outputs, int64_t stride, const ModelOptions& options)
      : bn1_(add<BatchNorm2d>("bn1", inputs)),
        act1_(add<Activation>("act1", options.activation, inputs)),
        conv1_(static_cast<Conv2d&>(
            register_module("conv1", residual_conv(inputs, outputs, 3, stride)))),
        bn2_(add<BatchNorm2d>("bn2", outputs)),
        act2_(add<Activation>("act2", options.activation, outputs)),
        dropout_(add<Dropout>("dropout", options.dropout)),
        conv2_(register_module("conv2", residual_conv(outputs, outputs, 3))) {
    if (inputs != outputs)
      shortcut_ = &register_module("shortcut", residual_conv(inputs, outputs, 1, stride));
  }

  Tensor forward(const Tensor& x) override {
    const Tensor a = norm_activate(x, bn1_, act1_);
    const Tensor z = conv2_(dropout_(conv_norm_activate(a, conv1_, bn2_, act2_)));
    return z + (shortcut_ == nullptr ? x : (*shortcut_)(a));
  }

 private:
  BatchNorm2d& bn1_;
  Activation& act1_;
  Conv2d& conv1_;
  BatchNorm2d& bn2_;
  Activation& act2_;
  Dropout& dropout_;
  Module& conv2_;
  Module* shortcut_ = nullptr;
};

class WideResNet : public Module {
 public:
  WideResNet(int64_t depth, int64_t width, const ModelOptions& options)
      : conv1_(register_module("conv1", residual_conv(options.image_shape[2], 16, 3))),
        stages_{&add<Sequential>("layer1"), &add<Sequential>("layer2"), &add<Sequential>("layer3")},
        bn_(add<BatchNorm2d>("bn", 64 * width)),
        act_(add<Activation>("act", options.activation, 64 * width)),
        fc_(add<Linear>("fc", 64 * width, options.classes)) {
    int64_t inputs = 16;
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      const int64_t outputs = 16 * width << stage;
      for (int64_t block = 0; block < (depth - 4) / 6; ++block) {
        stages_[stage]->append<PreActivationBlock>(inputs, outputs, stage > 0 && block == 0 ? 2 : 1,
                                                   options);
        inputs = outputs;
      }
    }
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = conv1_(images);
    for (Sequential* stage : stages_) x = (*stage)(x);
    return fc_(mean(norm_activate(x, bn_, act_), {1, 2}));
  }

 private:
  Module& conv1_;
  std::vector<Sequential*> stages_;
  BatchNorm2d& bn_;
  Activation& act_;
  Linear& fc_;
};

}  // namespace

Family wide_resnet_family() {
  const auto spell = [](const std::string& name) -> std::string {
    const std::vector<int64_t> n =
        numbers_in(name, name.starts_with("wrn-") ? "wrn-#-#" : "wrn#-#");
    if (n.empty()) return "";
    require(n[0] >= 10 && n[0] <= 2000 && n[0] % 6 == 4,
            "{}: the depth must be 6n + 4, from 10 to 2,000", name);
    require(n[1] >= 1 && n[1] <= 64, "{}: the width must be from 1 to 64", name);
    return fmt::format("wrn{}-{}", n[0], n[1]);
  };
  const auto build = [](const ModelOptions& options) {
    const std::vector<int64_t> n = numbers_in(options.name, "wrn#-#");
    return std::make_unique<WideResNet>(n[0], n[1], options);
  };
  const auto recognise = [](const NamedTensors& tensors) -> std::string {
    const Shape last_norm = shape_in(tensors, "bn.weight");
    if (last_norm.empty() || shape_in(tensors, "layer3.0.shortcut.weight").empty()) return "";
    return fmt::format("wrn{}-{}", 6 * count_blocks(tensors, 1) + 4, last_norm[0] / 64);
  };
  const auto title = [](const std::string& name) {
    const std::vector<int64_t> n = numbers_in(name, "wrn#-#");
    return ModelTitle{"WRN-", n[0], fmt::format("-{}", n[1])};
  };
  return {.names = "wrnD-K (a wide ResNet of depth D = 6n+4, K times as wide)",
          .spell = spell,
          .build = build,
          .recipe = residual_recipe(),
          .recognise = recognise,
          .title = title,
          .first_weights = "drawn from He’s normal distribution for the filters"};
}

}  // namespace wick
