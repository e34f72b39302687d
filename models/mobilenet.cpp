#include <wick/models/conv_units.hpp>
#include <wick/models/convolutions.hpp>
#include <wick/models/families.hpp>

// MobileNetV2 (Sandler et al., 2018), with the timm library's names for its tensors.

namespace wick {
namespace {

// Widens, filters each channel alone, and narrows again without an activation.
class InvertedResidual : public ConvUnits {
 public:
  InvertedResidual(int64_t inputs, int64_t outputs, int64_t stride, int64_t widening,
                   const Formula& activation)
      : has_shortcut_(stride == 1 && inputs == outputs) {
    const int64_t wide = widening * inputs;
    if (widening > 1) add_unit("conv_pw", residual_conv(inputs, wide, 1), &activation);
    add_unit("conv_dw", residual_conv(wide, wide, 3, stride, wide), &activation);
    add_unit(widening > 1 ? "conv_pwl" : "conv_pw", residual_conv(wide, outputs, 1), nullptr);
  }

  Tensor forward(const Tensor& x) override { return run_units(x, has_shortcut_ ? x : Tensor()); }

 private:
  bool has_shortcut_;
};

class MobileNetV2 : public ConvUnits {
 public:
  // `early_stride` is that of the stem and the second stage. At 2, little is left of a small image.
  MobileNetV2(int64_t early_stride, const ModelOptions& options) {
    struct Stage {
      int64_t widening, outputs, blocks, stride;
    };
    const Stage stages[] = {{1, 16, 1, 1}, {6, 24, 2, early_stride}, {6, 32, 3, 2}, {6, 64, 4, 2},
                            {6, 96, 3, 1}, {6, 160, 3, 2},           {6, 320, 1, 1}};
    constexpr int64_t features = 1280;
    int64_t channels = 32;
    add_unit("conv_stem", residual_conv(options.image_shape[2], channels, 3, early_stride),
             &options.activation);
    blocks_ = &add<Sequential>("blocks");
    for (const auto& [widening, outputs, blocks, stride] : stages) {
      auto& stage = blocks_->append<Sequential>();
      for (int64_t block = 0; block < blocks; ++block, channels = outputs) {
        stage.append<InvertedResidual>(channels, outputs, block == 0 ? stride : 1, widening,
                                       options.activation);
      }
    }
    add_unit("conv_head", residual_conv(channels, features, 1), &options.activation);
    classifier_ = &add<Linear>("classifier", features, options.classes);
  }

  Tensor forward(const Tensor& images) override {
    const Tensor x = (*blocks_)(units.front()(images));
    return (*classifier_)(mean(units.back()(x), {1, 2}));
  }

 private:
  Sequential* blocks_;
  Linear* classifier_;
};

}  // namespace

// The two have the same tensors, so no file is recognised as either.
Family mobilenet_family() {
  const auto spell = [](const std::string& name) {
    return name == "mobilenetv2" || name == "mobilenetv2-imagenet" ? name : "";
  };
  const auto build = [](const ModelOptions& options) {
    return std::make_unique<MobileNetV2>(options.name.ends_with("-imagenet") ? 2 : 1, options);
  };
  const auto title = [](const std::string& name) {
    return ModelTitle{name.ends_with("-imagenet") ? "MobileNetV2 (ImageNet)" : "MobileNetV2"};
  };
  return {.names = "mobilenetv2, mobilenetv2-imagenet (for large images)",
          .spell = spell,
          .build = build,
          .classifier = "classifier",
          .recipe = residual_recipe(),
          .title = title,
          .first_weights = "drawn from He’s normal distribution for the filters"};
}

}  // namespace wick
