#include <algorithm>
#include <cmath>
#include <numbers>

#include <wick/core/autograd.hpp>
#include <wick/core/kernels/eigenvectors.hpp>
#include <wick/core/require.hpp>
#include <wick/layers/conv_norm_activate.hpp>
#include <wick/models/convolutions.hpp>
#include <wick/models/families.hpp>
#include <wick/models/training/optimizers.hpp>
#include <wick/models/training/support.hpp>
#include <wick/optim/adam.hpp>
#include <wick/optim/muon.hpp>
#include <wick/optim/sgd.hpp>

// The network and the recipe of Keller Jordan's speed record on CIFAR-10, which is airbench256.

namespace wick {
namespace {

// Filters (count, channels, size, size), of which number i copies element first + i·step of a
// patch.
Tensor copying_filters(int64_t count, int64_t channels, int64_t size, int64_t first, int64_t step) {
  const Tensor ones = unsqueeze(first + step * arange(count), 1) == arange(channels * size * size);
  return reshape(ones.to(DType::float32), {count, channels, size, size});
}

// The mean of p pᵀ over the 2×2 patches p of some images. A million patches are plenty. Some
// eigenvalues are nearly equal, so their vectors would magnify the rounding of float32 sums.
Tensor patch_moments(const Examples& examples, int64_t channels) {
  const Recipe sample = {.batch_size = 32, .augment = false};
  const std::unique_ptr<Batches> batches = examples.batches(sample, Device::cpu());
  const Tensor unfold = copying_filters(4 * channels, channels, 2, 0, 1);
  Tensor sums = Tensor::zeros({4 * channels, 4 * channels}, DType::float64);
  int64_t count = 0;
  for (int64_t i = 0; i < examples.steps_per_epoch(sample.batch_size) && count < 1'000'000; ++i) {
    batches->select(0, i, examples.size_of_batch(i, sample.batch_size));
    const Tensor images = batches->get().inputs.to(DType::float32);
    const Tensor patches = reshape(conv2d(images, unfold), {-1, 4 * channels}).to(DType::float64);
    sums += matmul(transpose(patches), patches);
    count += patches.size(0);
  }
  return sums / count;
}

// A 3×3 convolution, perhaps a pooling, a norm and the activation, twice over.
class AirbenchStage : public Module {
 public:
  AirbenchStage(int64_t inputs, int64_t outputs, const Formula& activation)
      : conv1_(add_conv("conv1", inputs, outputs)),
        bn1_(add_norm("bn1", outputs)),
        act1_(add<Activation>("act1", activation, outputs)),
        conv2_(add_conv("conv2", outputs, outputs)),
        bn2_(add_norm("bn2", outputs)),
        act2_(add<Activation>("act2", activation, outputs)) {}

  Tensor forward(const Tensor& x) override {
    Tensor z = conv1_(x);
    if (z.size(1) > 1 && z.size(2) > 1) z = max_pool2d(z, 2);
    return conv_norm_activate(norm_activate(z, bn1_, act1_), conv2_, bn2_, act2_);
  }

  bool has_seen_images() const { return max(abs(bn1_.running_mean)).item() != 0; }

 private:
  // The first filters start by passing their own channel on, and the others at random.
  Conv2d& add_conv(const char* name, int64_t inputs, int64_t outputs) {
    auto& conv = add<Conv2d>(name, inputs, outputs, 3, {.padding = 1, .bias = false});
    const int64_t copied = std::min(inputs, outputs);
    Tensor weight = conv.weight.detach();
    weight.copy_(
        cat({copying_filters(copied, inputs, 3, 4, 9), slice(weight, 0, copied, outputs)}));
    return conv;
  }

  BatchNorm2d& add_norm(const char* name, int64_t channels) {
    auto& norm = add<BatchNorm2d>(name, channels, 1e-12, 0.4);
    norm.weight.set_requires_grad(false);
    return norm;
  }

  Conv2d& conv1_;
  BatchNorm2d& bn1_;
  Activation& act1_;
  Conv2d& conv2_;
  BatchNorm2d& bn2_;
  Activation& act2_;
};

class Airbench : public StartsFromData {
 public:
  Airbench(int64_t width, int64_t channels, const ModelOptions& options)
      : whiten_(add<Conv2d>("whiten", channels, 8 * channels, 2)),
        act_(add<Activation>("act", options.activation, 8 * channels)),
        stages_(add<Sequential>("stages")),
        fc_(add<Linear>("fc", width, options.classes, false)) {
    whiten_.weight.set_requires_grad(false);
    const int64_t first = std::max<int64_t>(32, width / 4);
    stages_.append<AirbenchStage>(8 * channels, first, options.activation);
    stages_.append<AirbenchStage>(first, width, options.activation);
    stages_.append<AirbenchStage>(width, width, options.activation);
    init::uniform_(fc_.weight, -std::numbers::sqrt3, std::numbers::sqrt3);  // a variance of 1
  }

  Tensor forward(const Tensor& images) override {
    const Tensor x = stages_(act_(whiten_(images)));
    const int64_t width = x.size(3);
    return fc_(max(reshape(x, {x.size(0), -1, width}), 1).values / width);
  }

  // Each eigenvector v of the patches' moments, with the value λ, gives the filters ±v/√(λ + ε).
  // Weights that have been trained keep the filters that they were trained with.
  void start_from(const Examples& examples) override {
    const NoGrad no_grad;
    const Unobserved unobserved;
    if (static_cast<AirbenchStage&>(stages_[0]).has_seen_images()) return;
    const Tensor moments = patch_moments(examples, whiten_.weight.size(1));
    const int64_t size = moments.size(0);
    const auto [values, vectors] = kernels::eigenvectors(moments.to_vector<double>(), size);
    const Tensor filters = Tensor::from(vectors, Shape{size, size}) /
                           sqrt(Tensor::from(values, Shape{size, 1}) + 5e-4);
    whiten_.weight.copy_(reshape(cat({filters, -filters}), whiten_.weight.shape()));
  }

 private:
  Conv2d& whiten_;
  Activation& act_;
  Sequential& stages_;
  Linear& fc_;
};

// A norm follows each filter, so only its direction counts. This sets its length to 1, on average,
// before each step. The learning rate is then about the angle by which it turns.
class TurningMuon : public Muon {
 public:
  using Muon::Muon;

  void step() override {
    const NoGrad no_grad;
    const Unobserved unobserved;
    for (const Slot* slot : slots_with_gradients()) {
      Tensor weight = slot->parameter;
      weight *= sqrt(weight.size(0) / sum(weight * weight));
    }
    Muon::step();
  }
};

}  // namespace

// Muon for the filters. SGD for the biases and the classifier, at rates and a decay that count for
// each image of a batch. The record's activation has no parameters, so Adam takes any here.
std::vector<ParameterGroup> airbench_optimizers(const Recipe& recipe, Module& network) {
  require(dynamic_cast<Airbench*>(&network) != nullptr,
          "the optimizer airbench is tuned to the airbench models, and takes no other");
  const double usual_lr = default_lr("airbench");
  const NamedTensors learned = named_activation_parameters(network);
  std::vector<ParameterGroup> groups;
  NamedTensors biases;
  for (const NamedTensor& each : network.named_parameters()) {
    if (!each.name.starts_with("stages") && each.name != "whiten.bias") continue;
    if (std::ranges::count(learned, each.name, &NamedTensor::name) > 0) continue;
    if (each.name.ends_with("bias")) biases.push_back(each);
    if (each.tensor.dim() != 4) continue;
    // This undoes the factor by which Muon matches AdamW.
    const double size = 0.2 * std::sqrt(std::max(each.tensor.size(0), 9 * each.tensor.size(1)));
    groups.push_back(
        make_group<TurningMuon>({each}, MuonOptions{.momentum = 0.6, .weight_decay = 0}, 1 / size));
  }
  const auto add_sgd = [&](const NamedTensors& parameters, double rate) {
    const SGDOptions options = {
        .momentum = 0.85, .weight_decay = recipe.weight_decay / rate, .nesterov = true};
    groups.push_back(make_group<SGD>(parameters, options,
                                     rate * static_cast<double>(recipe.batch_size) / usual_lr));
  };
  add_sgd(biases, 0.053);
  add_sgd({network.named_parameters().back()}, 0.67);
  if (!learned.empty())
    groups.push_back(
        make_group<Adam>(learned, AdamOptions{.beta2 = recipe.beta2}, 0.01 / usual_lr));
  return groups;
}

Family airbench_family() {
  const auto spell = [](const std::string& name) -> std::string {
    const std::vector<int64_t> n = numbers_in(name, "airbench#");
    if (n.empty()) return "";
    require(n[0] >= 1 && n[0] <= 8192, "{}: the width must be from 1 to 8,192", name);
    return fmt::format("airbench{}", n[0]);
  };
  const auto build = [](const ModelOptions& options) {
    return std::make_unique<Airbench>(numbers_in(options.name, "airbench#")[0],
                                      options.image_shape[2], options);
  };
  const auto recognise = [](const NamedTensors& tensors) -> std::string {
    const Shape last_norm = shape_in(tensors, "stages.2.bn2.bias");
    if (last_norm.empty() || shape_in(tensors, "whiten.weight").empty()) return "";
    return fmt::format("airbench{}", last_norm[0]);
  };
  return {.names = "airbenchW (the quickest to train, of width W; the CIFAR-10 record's is 256)",
          .spell = spell,
          .build = build,
          .recipe = {.epochs = 8,
                     .batch_size = 500,
                     .optimizer = "airbench",
                     .weight_decay = 2e-6,
                     .schedule = "linear",
                     .label_smoothing = 0.2},
          // AdamW's gentle steps would hardly move a new classifier, whose weights are near ±1.
          .fine_tuning = {.optimizer = "airbench", .lr = 0.06, .schedule = "linear"},
          .recognise = recognise,
          .title = [](const std::string& name) { return ModelTitle{name}; },
          .augments_mildly = true,
          .first_weights = "whitening filters, and then filters near the identity",
          .cores_per_run = 1};
}

}  // namespace wick
