#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include <wick/apps/common/run_settings.hpp>
#include <wick/data/loader.hpp>
#include <wick/models/resnet.hpp>
#include <wick/optim/optimizer.hpp>
#include <wick/optim/schedule.hpp>

namespace wick::apps {

// Sums over training steps. They stay on the device until they are read.
class Tally {
 public:
  struct Totals {
    double loss = 0;  // summed over images, as a short last batch must count for less
    double correct = 0;
    int64_t finite_steps = 0;  // before the first whose loss was not finite
  };

  explicit Tally(Device device = {});
  // `loss` is the batch's mean.
  void add(const Tensor& loss, const Tensor& logits, const Tensor& labels);
  Totals read() const;
  void reset();

 private:
  Tensor loss_, correct_, finite_steps_;
};

// A network, its optimizer and its batches, which advance any number of steps. The seed alone
// decides the first weights, the order and the augmentation, whatever the activation.
class Trainer {
 public:
  // Of the settings about data, only `classes` counts. A GPU records a step and replays it, unless
  // `replay` is false.
  Trainer(const RunSettings& settings, const Dataset& images, const Normalization& normalization,
          Device device = {}, bool replay = true);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Reads nothing back, so a GPU may still be at work when this returns. Reading the tally waits.
  void advance(int64_t steps);
  Tally& tally() { return tally_; }
  // For a run that is to stop there, in place of at the end of its epochs.
  void end_schedule_at(int64_t step) { total_steps_ = step; }

  int64_t step() const { return step_; }  // how many are done
  int64_t steps_per_epoch() const { return loader_.steps_per_epoch(); }
  ResNet& network() { return *network_; }

  // With the step, this is all that it takes to go on to the same bits.
  NamedTensors state_dict() const;
  void restore(const NamedTensors& state, int64_t step);

 private:
  void take_step();

  Device device_;
  bool replay_;
  Schedule schedule_;
  double initial_lr_;
  std::unique_ptr<ResNet> network_;
  std::unique_ptr<Optimizer> optimizer_;
  DataLoader loader_;
  Tally tally_;
  int64_t total_steps_;
  int64_t step_ = 0;
  int64_t batch_size_ = 0;                          // of the last step
  std::map<int64_t, std::function<void()>> steps_;  // by batch size
};

// The multiply-adds in one image's forward pass, which is how the time of models compares.
double multiply_adds(const RunSettings& settings);

// Refuses settings whose training step will not fit in memory, with the size that it needs. This
// and multiply_adds read `image_shape`, and this also `train_images`.
void require_training_memory(const RunSettings& settings, Device device);

}  // namespace wick::apps
