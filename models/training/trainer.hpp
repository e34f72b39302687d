#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <wick/layers/module.hpp>
#include <wick/models/training/evaluate.hpp>
#include <wick/models/training/examples.hpp>

namespace wick {

class BatchFunction;
class Dropout;
class Evaluator;
struct ParameterGroup;
class Tally;

// What some training steps gave.
struct Training {
  double loss = 0;      // these two are means over the examples
  double accuracy = 0;  // or whatever score the objective has
  double seconds = 0;
  int64_t diverged_step = 0;  // if not 0, the step at which the loss or a weight was not finite
};

// A network's optimizer and batches, for those who want more control than `fit` gives.
class Trainer {
 public:
  // The network must outlive the trainer, and be on its device already. If it is in evaluation
  // mode, it is put in training mode. A GPU records a step and replays it, unless `replay` is
  // false. Training uses objective(recipe), and scoring objective({}).
  Trainer(Module& network, SharedExamples examples,
          const std::function<Objective(const Recipe&)>& objective, const Recipe& recipe = {},
          bool replay = true);
  // For a classifier of images.
  Trainer(Module& network, const Dataset& images, const Normalization& normalization,
          const Recipe& recipe = {}, bool replay = true);
  ~Trainer();
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Says that the network is loaded, and that nothing in it will change but `head`, its last
  // module. The rest then runs only once on each example that is neither augmented nor meets
  // dropout.
  void freeze_before(Module& head, const std::function<void(int64_t examples)>& on_progress = {});

  // Takes the steps, or fewer if training diverges. `on_step` is called before each, and may throw.
  Training train(int64_t steps, const std::function<void()>& on_step = {});
  // Takes the steps and reads nothing back, so a GPU may still be at work when this returns.
  void advance(int64_t steps);
  // In batches no larger than training's. A GPU keeps these examples, and replays their batches.
  Evaluation evaluate(const SharedExamples& examples);
  // With the training images' normalisation.
  Evaluation evaluate(const Dataset& images);
  // Ends training: unless the recipe says otherwise, it recomputes the norms' statistics for the
  // final weights. A state that is to be restored should be taken before. It returns whether
  // the network has changed.
  bool finish(const std::function<void()>& on_batch = {});

  int64_t step() const { return step_; }  // how many are done
  int64_t steps_per_epoch() const { return steps_per_epoch_; }
  int64_t steps_after(int64_t stage) const { return recipe_.steps_after(stage, steps_per_epoch_); }
  // For a run that is to stop there, in place of at the end of its epochs.
  void end_schedule_at(int64_t step) { total_steps_ = step; }
  Module& network() { return network_; }
  const Recipe& recipe() const { return recipe_; }

  // The network's tensors, and the optimizer's under names such as "optimizer.fc.bias.exp_avg".
  // With the step, this is all that it takes to go on to the same bits.
  NamedTensors state_dict() const;
  void restore(const NamedTensors& state, int64_t step);

 private:
  void train_on(Module& module, const SharedExamples& examples);
  void take_step(Module& module, const Minibatch& batch);
  std::unique_ptr<Evaluator> make_evaluator(const SharedExamples& examples) const;

  Module& network_;
  Module* head_ = nullptr;
  SharedExamples examples_;
  Objective objective_, test_objective_;
  Recipe recipe_;
  bool replay_;
  Normalization normalization_;  // if the examples are images
  std::vector<ParameterGroup> groups_;
  std::unique_ptr<Tally> tally_;
  std::unique_ptr<BatchFunction> step_function_;
  std::map<SharedExamples, std::unique_ptr<Evaluator>> evaluators_;
  std::vector<Dropout*> dropouts_;
  int64_t steps_per_epoch_;
  int64_t total_steps_;
  int64_t step_ = 0;
};

}  // namespace wick
