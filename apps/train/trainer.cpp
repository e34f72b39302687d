#include <algorithm>
#include <cmath>

#include <wick/apps/train/trainer.hpp>
#include <wick/core/autograd.hpp>
#include <wick/core/kernels/backend.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/optim/adam.hpp>
#include <wick/optim/sgd.hpp>

namespace wick::apps {

namespace {

constexpr std::string_view optimizer_prefix = "optimizer.";

std::unique_ptr<ResNet> make_network(const RunSettings& settings, int64_t channels, Device device) {
  ResNetOptions options = ResNetOptions::parse(settings.model);
  options.in_channels = channels;
  options.classes = settings.classes;
  manual_seed(settings.seed);
  auto network = std::make_unique<ResNet>(options, Formula(settings.activation));
  network->to(device);
  return network;
}

std::unique_ptr<Optimizer> make_optimizer(const RunSettings& settings, const ResNet& network) {
  std::unique_ptr<Optimizer> optimizer;
  if (settings.optimizer == "sgd") {
    optimizer = std::make_unique<SGD>(network.parameters(),
                                      SGDOptions{.lr = settings.lr,
                                                 .momentum = settings.momentum,
                                                 .weight_decay = settings.weight_decay});
  } else {
    optimizer = std::make_unique<Adam>(
        network.parameters(),
        AdamOptions{.lr = settings.lr, .weight_decay = settings.weight_decay});
  }
  optimizer->set_weight_decay(network.activation_parameters(), 0);
  return optimizer;
}

Schedule parse_schedule(const std::string& name) {
  if (name == "constant") return Schedule::constant;
  return name == "step" ? Schedule::step : Schedule::cosine;
}

// Sums over a ResNet's 3×3 convolutions, for one image. In doubles, which cannot overflow.
struct ConvolutionTotals {
  double outputs = 0;
  double largest_output = 0;
  double weights = 0;
  double multiply_adds = 0;
};

ConvolutionTotals convolution_totals(const RunSettings& settings) {
  const ResNetOptions options = ResNetOptions::parse(settings.model);
  auto height = static_cast<double>(settings.image_shape.at(0));
  auto width = static_cast<double>(settings.image_shape.at(1));
  auto channels = static_cast<double>(settings.image_shape.at(2));

  ConvolutionTotals totals;
  const auto add = [&](double count, double filters) {
    totals.outputs += count * height * width * filters;
    totals.largest_output = std::max(totals.largest_output, height * width * filters);
    totals.weights += count * 9 * channels * filters;
    totals.multiply_adds += count * height * width * 9 * channels * filters;
    channels = filters;
  };
  const double per_stage = static_cast<double>(options.depth - 2) / 3;
  add(1, 16 * static_cast<double>(options.width));
  add(per_stage, channels);
  for (int stage = 2; stage <= 3; ++stage) {
    height = std::ceil(height / 2);
    width = std::ceil(width / 2);
    add(1, 2 * channels);
    add(per_stage - 1, channels);
  }
  return totals;
}

}  // namespace

Tally::Tally(Device device)
    : loss_(Tensor::zeros({}, DType::float64, device)),
      correct_(zeros_like(loss_)),
      finite_steps_(zeros_like(loss_)) {}

void Tally::add(const Tensor& loss, const Tensor& logits, const Tensor& labels) {
  static const Formula is_zero("if(abs(x) < 0.5, 1, 0)");
  const NoGrad no_grad;
  const Unobserved unobserved;  // bookkeeping has no place in a trace
  const Tensor miss = argmax(logits, 1).to(DType::float64) - labels.to(DType::float64);
  correct_.copy_(correct_ + sum(activation(miss, is_zero)));
  loss_.copy_(loss_ + loss.to(DType::float64) * static_cast<double>(labels.numel()));
  // The difference is 0 until a loss is not finite, and then NaN, which stops the count for good.
  finite_steps_.copy_(finite_steps_ + activation(loss_ - loss_, is_zero));
}

Tally::Totals Tally::read() const {
  return {loss_.item(), correct_.item(), static_cast<int64_t>(finite_steps_.item())};
}

void Tally::reset() {
  loss_.fill_(0);
  correct_.fill_(0);
  finite_steps_.fill_(0);
}

Trainer::Trainer(const RunSettings& settings, const Dataset& images,
                 const Normalization& normalization, Device device, bool replay)
    : device_(device),
      replay_(replay),
      schedule_(parse_schedule(settings.schedule)),
      initial_lr_(settings.lr),
      network_(make_network(settings, images.images.size(-1), device)),
      optimizer_(make_optimizer(settings, *network_)),
      loader_(images, normalization,
              {.batch_size = settings.batch_size,
               .shuffle = settings.shuffle,
               .crop = settings.augment,
               .mirror = settings.augment && settings.mirror,
               .seed = static_cast<uint64_t>(settings.seed),
               .device = device}),
      tally_(device),
      total_steps_(settings.epochs * loader_.steps_per_epoch()) {}

void Trainer::take_step() {
  const Batch batch = loader_.next();
  const Tensor logits = (*network_)(batch.images);
  const Tensor loss = cross_entropy(logits, batch.labels);
  optimizer_->zero_grad();
  loss.backward();
  optimizer_->step();
  tally_.add(loss, logits, batch.labels);
}

void Trainer::advance(int64_t steps) {
  for (const int64_t stop = step_ + steps; step_ < stop; ++step_) {
    const double lr = scheduled_lr(schedule_, initial_lr_, step_, total_steps_);
    if (lr != optimizer_->lr()) optimizer_->set_lr(lr);

    // An epoch's last batch may be short, and a recorded step has fixed shapes. Replays run no host
    // code, so the loader must be told where it is before the step of the other size.
    if (const int64_t size = loader_.batch_size_at(step_); size != batch_size_) {
      batch_size_ = size;
      loader_.seek(step_);
    }
    std::function<void()>& step = steps_[batch_size_];
    if (!step) {
      step = [this] { take_step(); };
      if (replay_) step = kernels::backend_for(device_).replayable(step);
    }
    step();
  }
}

NamedTensors Trainer::state_dict() const {
  NamedTensors state = network_->state_dict();
  for (const auto& [name, tensor] : optimizer_->state_dict()) {
    state.push_back({std::string(optimizer_prefix) + name, tensor});
  }
  return state;
}

void Trainer::restore(const NamedTensors& state, int64_t step) {
  NamedTensors of_network;
  NamedTensors of_optimizer;
  for (const auto& [name, tensor] : state) {
    if (name.starts_with(optimizer_prefix)) {
      of_optimizer.push_back({name.substr(optimizer_prefix.size()), tensor});
    } else {
      of_network.push_back({name, tensor});
    }
  }
  network_->load_state_dict(of_network);
  optimizer_->load_state_dict(of_optimizer);
  step_ = step;
  loader_.seek(step);
}

double multiply_adds(const RunSettings& settings) {
  return convolution_totals(settings).multiply_adds;
}

// A step keeps each convolution's output before and after the activation, and the backward pass a
// few gradients of the largest. A weight has a gradient, two moments and their copies for a file.
void require_training_memory(const RunSettings& settings, Device device) {
  const ConvolutionTotals totals = convolution_totals(settings);
  const auto batch = static_cast<double>(settings.images_per_step());
  const double step =
      device.is_cpu() ? batch * (2 * totals.outputs + 4 * totals.largest_output) : 0;
  require_memory(sizeof(float) * (step + 7 * totals.weights),
                 fmt::format("training {} on {}×{} images with --batch-size {}", settings.model,
                             settings.image_shape[0], settings.image_shape[1], batch));
}

}  // namespace wick::apps
