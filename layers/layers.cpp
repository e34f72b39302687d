#include <algorithm>

#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/init.hpp>
#include <wick/layers/layers.hpp>

namespace wick {

Linear::Linear(int64_t in_features, int64_t out_features, bool with_bias) {
  require(in_features > 0 && out_features > 0, "Linear: the sizes {} and {} must be positive",
          in_features, out_features);
  weight = register_parameter("weight", default_initial({out_features, in_features}, in_features));
  bias = register_parameter("bias",
                            with_bias ? default_initial({out_features}, in_features) : Tensor());
}

Tensor Linear::forward(const Tensor& x) { return linear(x, weight, bias); }

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
               const Conv2dOptions& options)
    : options_(options) {
  require(in_channels > 0 && out_channels > 0 && kernel_size > 0,
          "Conv2d: the sizes {}, {} and {} must be positive", in_channels, out_channels,
          kernel_size);
  require(options.stride > 0 && options.padding >= 0,
          "Conv2d: the stride {} must be positive, and the padding {} not negative", options.stride,
          options.padding);
  require(
      options.groups > 0 && in_channels % options.groups == 0 && out_channels % options.groups == 0,
      "Conv2d: {} and {} channels cannot both be cut into {} groups", in_channels, out_channels,
      options.groups);
  const Shape shape = {out_channels, in_channels / options.groups, kernel_size, kernel_size};
  const int64_t fan_in = numel(shape) / out_channels;
  weight = register_parameter("weight", default_initial(shape, fan_in));
  bias =
      register_parameter("bias", options.bias ? default_initial({out_channels}, fan_in) : Tensor());
}

Tensor Conv2d::forward(const Tensor& x) {
  return conv2d(x, weight, bias, options_.stride, options_.padding, options_.groups);
}

BatchNorm2d::BatchNorm2d(int64_t channels, double epsilon, double running_momentum) {
  require(channels > 0, "BatchNorm2d: the number of channels, {}, must be positive", channels);
  require(epsilon >= 0 && running_momentum >= 0 && running_momentum <= 1,
          "BatchNorm2d: eps {} must not be negative, and momentum {} must be from 0 to 1", epsilon,
          running_momentum);
  weight = register_parameter("weight", Tensor::ones({channels}));
  bias = register_parameter("bias", Tensor::zeros({channels}));
  running_mean = register_buffer("running_mean", Tensor::zeros({channels}));
  running_var = register_buffer("running_var", Tensor::ones({channels}));
  num_batches_tracked = register_buffer("num_batches_tracked", Tensor::zeros({}, DType::int64));
  eps = epsilon;
  momentum = running_momentum;
}

Tensor BatchNorm2d::forward(const Tensor& x) { return batch_norm(x, *this, is_training()); }

Activation::Activation(Formula formula, int64_t channels) : formula_(std::move(formula)) {
  require(!formula_.is_gated(),
          "{} is a gated layer, which only a transformer has: vit, gpt or llama. Its gate alone is "
          "the activation {}",
          formula_.name(), formula_.gate().text());
  for (const auto& [name, initial, per_channel] : formula_.parameters()) {
    require(!per_channel || channels > 0,
            "Activation: {} is per channel, so the number of channels must be given", name);
    register_parameter(name, Tensor::full({per_channel ? channels : 1}, initial));
  }
}

Tensor Activation::forward(const Tensor& x) {
  const std::vector<Tensor> learned = parameters();
  for (const Tensor& each : learned) {
    // Broadcasting would stretch an input of one channel to all of them.
    require(each.numel() == 1 || (x.dim() > 0 && x.size(-1) == each.numel()),
            "Activation: input {} does not fit {} channels. Channels are the last axis.", x.shape(),
            each.numel());
  }
  return activation(x, formula_, learned);
}

Tensor Flatten::forward(const Tensor& x) {
  require(x.dim() > 0, "Flatten: a scalar has no axis for the batch");
  const int64_t features = numel(Shape(x.shape().begin() + 1, x.shape().end()));
  const bool permutes = order_ == Order::chw && x.dim() == 4;
  Tensor y = reshape(permutes ? permute(x, {0, 3, 1, 2}) : x, {x.size(0), features});
  if (order_) y.state().is_flat_image = false;  // the order is no longer in doubt
  return y;
}

Module& Sequential::append(std::unique_ptr<Module> module) {
  modules_.push_back(&register_module(std::to_string(size()), std::move(module)));
  return *modules_.back();
}

Tensor Sequential::forward(const Tensor& x) {
  Tensor y = x;
  for (Module* module : modules_) y = (*module)(y);
  return y;
}

Module& Sequential::operator[](int64_t index) const {
  require(index >= 0 && index < size(), "Sequential: there is no module {} among {}", index,
          size());
  return *modules_[index];
}

}  // namespace wick
