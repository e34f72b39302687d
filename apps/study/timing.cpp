#include <memory>

#include <wick/apps/common/machine.hpp>
#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/stop.hpp>
#include <wick/apps/study/timing.hpp>
#include <wick/apps/train/trainer.hpp>
#include <wick/core/random.hpp>

namespace wick::apps {

namespace {

// A GPU's step takes about a millisecond, and a CPU's a tenth of a second.
int64_t steps_per_round(Device device) { return device.is_cpu() ? 3 : 50; }

// A trainer on one batch of noise, which has taken the steps that set up memory and kernels.
class WarmTrainer {
 public:
  WarmTrainer(const RunSettings& settings, Device device, bool replay)
      : steps_(steps_per_round(device)),
        trainer_(without_learning(settings), noise(settings), unit_scale(settings), device,
                 replay) {
    trainer_.advance(device.is_cpu() ? 1 : steps_);
    trainer_.tally().read();
  }

  double seconds_per_step() {
    const Stopwatch stopwatch;
    trainer_.advance(steps_);
    trainer_.tally().read();  // waits for a GPU
    return stopwatch.seconds() / static_cast<double>(steps_);
  }

  Trainer& trainer() { return trainer_; }

 private:
  // The weights stay where they start, so that no activation is timed on NaNs after diverging.
  static RunSettings without_learning(RunSettings settings) {
    settings.lr = 0;
    settings.schedule = "constant";
    return settings;
  }

  static Dataset noise(const RunSettings& settings) {
    Shape shape = settings.image_shape;
    shape.insert(shape.begin(), settings.images_per_step());
    Dataset dataset{Tensor::empty(shape, DType::uint8), Tensor::empty({shape[0]}, DType::int64)};
    Random random(0);
    for (uint8_t& pixel : dataset.images.mutable_data<uint8_t>()) {
      pixel = static_cast<uint8_t>(random.bits());
    }
    for (int64_t& label : dataset.labels.mutable_data<int64_t>()) {
      label = random.below(settings.classes);
    }
    return dataset;
  }

  // The mean and deviation of uniform noise.
  static Normalization unit_scale(const RunSettings& settings) {
    const auto channels = static_cast<size_t>(settings.image_shape.back());
    return {std::vector<double>(channels, 0.5), std::vector<double>(channels, 0.29)};
  }

  int64_t steps_;
  Trainer trainer_;
};

double count_bytes(const NamedTensors& tensors) {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.numel() * element_size(tensor.dtype());
  return static_cast<double>(bytes);
}

}  // namespace

ModelTiming time_activations(const RunSettings& settings,
                             const std::vector<std::string>& activations, int64_t rounds,
                             Device device, bool replay) {
  require_training_memory(settings, device);
  ModelTiming timing{
      settings.model, version(), describe_hardware(device), steps_per_round(device), {}};
  std::vector<std::unique_ptr<WarmTrainer>> trainers;
  RunSettings its_settings = settings;
  for (const std::string& activation : activations) {
    its_settings.activation = activation;
    trainers.push_back(std::make_unique<WarmTrainer>(its_settings, device, replay));
    timing.activations.push_back({activation, {}});
  }

  // Every other round goes backwards, so that a steady drift favours no activation.
  const int64_t count = std::ssize(activations);
  Progress progress("timing " + settings.model, rounds * count, "turns");
  for (int64_t turn = 0; turn < rounds * count; ++turn) {
    stop_if_asked();
    const int64_t index = turn / count % 2 == 0 ? turn % count : count - 1 - turn % count;
    timing.activations[index].seconds_per_step.push_back(trainers[index]->seconds_per_step());
    progress.update(turn + 1);
  }
  return timing;
}

RunCost estimate_cost(const RunSettings& settings, Device device, bool replay) {
  WarmTrainer warm(settings, device, replay);
  const double seconds_per_image =
      warm.seconds_per_step() / static_cast<double>(settings.images_per_step());
  // Scoring an image is one of the three passes that training it takes.
  const double images = static_cast<double>(settings.train_images) +
                        static_cast<double>(settings.test_images + settings.validation) / 3;
  return {seconds_per_image * images, count_bytes(warm.trainer().state_dict()) +
                                          count_bytes(warm.trainer().network().state_dict())};
}

}  // namespace wick::apps
