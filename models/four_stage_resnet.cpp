#include <array>

#include <wick/core/require.hpp>
#include <wick/models/conv_units.hpp>
#include <wick/models/convolutions.hpp>
#include <wick/models/families.hpp>

// The ImageNet networks of He et al. (2016), with torchvision's names for their tensors.

namespace wick {
namespace {

struct ConvShape {
  int64_t outputs, size, stride;
};

std::array<int, 4> blocks_at(int64_t depth) {
  return depth == 18 ? std::array{2, 2, 2, 2} : std::array{3, 4, 6, 3};
}

// Where a block changes the shape, its shortcut is a 1×1 convolution and a norm.
class ProjectedBlock : public ConvUnits {
 public:
  ProjectedBlock(int64_t inputs, const std::vector<ConvShape>& shapes, int64_t stride,
                 const Formula& activation) {
    int64_t channels = inputs;
    for (const ConvShape& shape : shapes) {
      add_unit(fmt::format("conv{}", units.size() + 1),
               residual_conv(channels, shape.outputs, shape.size, shape.stride), &activation);
      channels = shape.outputs;
    }
    shortcut_ = &add<Sequential>("downsample");
    if (stride == 1 && channels == inputs) return;
    shortcut_->append(residual_conv(inputs, channels, 1, stride));
    shortcut_->append<BatchNorm2d>(channels);
  }

  Tensor forward(const Tensor& x) override { return run_units(x, (*shortcut_)(x)); }

 private:
  Sequential* shortcut_;
};

class FourStageResNet : public ConvUnits {
 public:
  // ImageNet's stem shrinks the image to a quarter, which would leave too little of a small one.
  FourStageResNet(int64_t depth, bool imagenet_stem, const ModelOptions& options)
      : pools_(imagenet_stem) {
    int64_t channels = 64;
    add_unit("conv1",
             residual_conv(options.image_shape[2], channels, imagenet_stem ? 7 : 3,
                           imagenet_stem ? 2 : 1),
             &options.activation);

    const auto blocks = blocks_at(depth);
    for (int stage = 0; stage < 4; ++stage) {
      Sequential& layer =
          *stages_.emplace_back(&add<Sequential>(fmt::format("layer{}", stage + 1)));
      const int64_t width = int64_t{64} << stage;
      for (int block = 0; block < blocks[stage]; ++block) {
        const int64_t stride = stage > 0 && block == 0 ? 2 : 1;
        const std::vector<ConvShape> basic = {{width, 3, stride}, {width, 3, 1}};
        const std::vector<ConvShape> bottleneck = {
            {width, 1, 1}, {width, 3, stride}, {4 * width, 1, 1}};
        const std::vector<ConvShape>& shapes = depth == 50 ? bottleneck : basic;
        layer.append<ProjectedBlock>(channels, shapes, stride, options.activation);
        channels = shapes.back().outputs;
      }
    }
    fc_ = &add<Linear>("fc", channels, options.classes);
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = run_units(images);
    if (pools_) x = max_pool2d(x, 3, 2, 1);
    for (Sequential* stage : stages_) x = (*stage)(x);
    return (*fc_)(mean(x, {1, 2}));
  }

 private:
  bool pools_;
  std::vector<Sequential*> stages_;
  Linear* fc_;
};

// With a 3×3 stem, nothing in a file shows whether the network pools after it.
std::string recognise_torchvision(const NamedTensors& tensors) {
  const Shape stem = shape_in(tensors, "conv1.weight");
  if (stem.size() != 4 || stem[0] != 64 || stem[2] != 7) return "";
  std::array<int, 4> blocks{};
  for (int stage = 0; stage < 4; ++stage) blocks[stage] = count_blocks(tensors, stage + 1);
  const bool has_bottlenecks = !shape_in(tensors, "layer1.0.conv3.weight").empty();
  if (blocks == blocks_at(18) && !has_bottlenecks) return "resnet18-imagenet";
  if (blocks != blocks_at(34)) return "";
  return has_bottlenecks ? "resnet50-imagenet" : "resnet34-imagenet";
}

}  // namespace

Family four_stage_resnet_family() {
  const auto spell = [](std::string name) -> std::string {
    if (name.starts_with("resnet-")) name.erase(6, 1);  // as in "ResNet-18"
    for (const char* known :
         {"resnet18", "resnet34", "resnet18-imagenet", "resnet34-imagenet", "resnet50-imagenet"}) {
      if (name == known) return name;
    }
    return "";
  };
  const auto build = [](const ModelOptions& options) {
    return std::make_unique<FourStageResNet>(std::stoll(options.name.substr(6)),
                                             options.name.ends_with("-imagenet"), options);
  };
  const auto title = [](const std::string& name) {
    return ModelTitle{"ResNet-", std::stoll(name.substr(6)),
                      name.ends_with("-imagenet") ? " (ImageNet)" : ""};
  };
  return {.names =
              "resnet18, resnet34 (four stages), resnet18-imagenet (or 34 or 50, for large images)",
          .spell = spell,
          .build = build,
          .recipe = residual_recipe(),
          .recognise = recognise_torchvision,
          .title = title,
          .first_weights = "drawn from He’s normal distribution for the filters"};
}

}  // namespace wick
