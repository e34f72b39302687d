#include <wick/core/autograd.hpp>
#include <wick/layers/conv_norm_activate.hpp>
#include <wick/layers/init.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/resnet.hpp>

namespace wick {
namespace {

constexpr int64_t stem_channels = 16;

Conv2dOptions same_size(int64_t stride = 1) {
  return {.stride = stride, .padding = 1, .bias = false};
}

// Where a stage halves the image and doubles the channels, the shortcut has no parameters: it takes
// every second pixel and appends channels of zeros.        (N, H, W, C) → (N, ⌈H/2⌉, ⌈W/2⌉, 2C)
Tensor downsample(const Tensor& x) {
  const Call call("downsample", {x});
  Window kept(x.shape());
  kept.narrow(1, 0, (x.size(1) + 1) / 2, 2).narrow(2, 0, (x.size(2) + 1) / 2, 2);
  Shape shape = kept.shape;
  shape[3] *= 2;
  const Window first_half = Window(shape).narrow(3, 0, x.size(3));

  const Tensor y = empty_like(x, shape).fill_(0);
  copy_window(x, kept, y, first_half);
  return call.record(y, [kept, first_half, x_shape = x.shape()](const Tensor& dy) {
    const Tensor dx = empty_like(dy, x_shape).fill_(0);
    copy_window(dy, first_half, dx, kept);
    return Gradients{dx};
  });
}

// y = f(norm(conv(f(norm(conv(x))))) + x)
class Block : public Module {
 public:
  Block(int64_t inputs, int64_t outputs, bool has_shortcut,
        const ActivationFactory& make_activation)
      : conv1_(add<Conv2d>("conv1", inputs, outputs, 3, same_size(outputs / inputs))),
        bn1_(add<BatchNorm2d>("bn1", outputs)),
        act1_(register_module("act1", make_activation(outputs))),
        conv2_(add<Conv2d>("conv2", outputs, outputs, 3, same_size())),
        bn2_(add<BatchNorm2d>("bn2", outputs)),
        act2_(register_module("act2", make_activation(outputs))),
        has_shortcut_(has_shortcut) {
    init::kaiming_normal_(conv1_.weight, init::Mode::fan_out);
    init::kaiming_normal_(conv2_.weight, init::Mode::fan_out);
  }

  Tensor forward(const Tensor& x) override {
    const Tensor z = conv_norm_activate(x, conv1_, bn1_, act1_);
    return conv_norm_activate(z, conv2_, bn2_, act2_, shortcut(x));
  }

 private:
  Tensor shortcut(const Tensor& x) const {
    if (!has_shortcut_) return {};
    return conv1_.options().stride == 1 ? x : downsample(x);
  }

  Conv2d& conv1_;
  BatchNorm2d& bn1_;
  Module& act1_;
  Conv2d& conv2_;
  BatchNorm2d& bn2_;
  Module& act2_;
  bool has_shortcut_;
};

}  // namespace

ResNet::ResNet(const ResNetOptions& options, const Formula& activation)
    : ResNet(options,
             [&](int64_t channels) { return std::make_unique<Activation>(activation, channels); }) {
  metadata["activation"] = activation.text();
}

ResNet::ResNet(const ResNetOptions& options, const ActivationFactory& make_activation)
    : options_(options.checked()),
      conv1_(
          add<Conv2d>("conv1", options.in_channels, stem_channels * options.width, 3, same_size())),
      bn1_(add<BatchNorm2d>("bn1", stem_channels * options.width)),
      act1_(register_module("act1", make_activation(stem_channels * options.width))),
      layer1_(add<Sequential>("layer1")),
      layer2_(add<Sequential>("layer2")),
      layer3_(add<Sequential>("layer3")),
      fc_(add<Linear>("fc", 4 * stem_channels * options.width, options.classes)) {
  int64_t inputs = stem_channels * options.width;
  int64_t outputs = inputs;
  for (Sequential* stage : {&layer1_, &layer2_, &layer3_}) {
    for (int64_t block = 0; block < (options.depth - 2) / 6; ++block) {
      stage->append<Block>(inputs, outputs, options.shortcuts, make_activation);
      inputs = outputs;
    }
    outputs *= 2;
  }
  init::kaiming_normal_(fc_.weight);
  init::constant_(fc_.bias, 0);
  metadata["model"] = options.name();
}

Tensor ResNet::forward(const Tensor& images) {
  Tensor x = conv_norm_activate(images, conv1_, bn1_, act1_);
  x = layer1_(x);
  x = layer2_(x);
  x = layer3_(x);
  return fc_(mean(x, {1, 2}));
}

}  // namespace wick
