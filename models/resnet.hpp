#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <wick/core/formula.hpp>
#include <wick/layers/module.hpp>

namespace wick {

class BatchNorm2d;
class Conv2d;
class Linear;
class Sequential;

struct ResNetOptions {
  int64_t depth = 20;     // 6n + 2
  int64_t width = 1;      // the stages have 16, 32 and 64 times this many channels
  bool shortcuts = true;  // without them, the "plain" network
  int64_t in_channels = 3;
  int64_t classes = 10;

  // From "resnet20", "plain56" or "resnet20x4", and back.
  static ResNetOptions parse(std::string_view name);
  std::string name() const;

  // These options, or an Error that says what is wrong with them.
  const ResNetOptions& checked() const;
};

// Makes the activation for one place in a network, given the number of channels there.
using ActivationFactory = std::function<std::unique_ptr<Module>(int64_t channels)>;

// The CIFAR network of He et al. (2016): a 3×3 convolution, three stages of n residual blocks, an
// average over the image, and a linear classifier.
class ResNet : public Module {
 public:
  explicit ResNet(const ResNetOptions& options = {}, const Formula& activation = Formula("relu"));
  // Any module can be the activation, though only a formula is fused with the norm before it.
  ResNet(const ResNetOptions& options, const ActivationFactory& make_activation);

  // (N, H, W, in_channels), of any height and width → logits (N, classes)
  Tensor forward(const Tensor& images) override;

  const ResNetOptions& options() const { return options_; }

 private:
  ResNetOptions options_;
  Conv2d& conv1_;
  BatchNorm2d& bn1_;
  Module& act1_;
  Sequential& layer1_;
  Sequential& layer2_;
  Sequential& layer3_;
  Linear& fc_;
};

}  // namespace wick
