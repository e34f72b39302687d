#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/training/trainer.hpp>

// A step's time does not depend on what the examples hold, so timing needs no data set.

namespace wick::apps {

// A network and its trainer on one batch of noise, which have set up their memory and kernels.
class TimedSteps {
 public:
  TimedSteps(const RunSettings& settings, Device device, bool replay = true,
             Pass pass = Pass::training);

  // The mean time of this many steps. A GPU is waited for only at their end, as in training.
  double seconds_per_step(int64_t steps);
  Trainer& trainer() { return trainer_; }

 private:
  Device device_;
  std::unique_ptr<Module> network_;
  Trainer trainer_;
  Tensor inputs_;  // for inference alone
};

// Times a few steps of training and of inference for each activation in `settings.model`, in turns.
ModelTiming time_activations(RunSettings settings, const std::vector<std::string>& activations,
                             int64_t rounds, const Execution& execution, Listener& listener);

// What training one run will cost.
struct RunCost {
  double seconds_per_epoch = 0;  // with its evaluation
  double bytes = 0;              // of its model and checkpoint
};

RunCost estimate_cost(const RunSettings& settings, const Execution& execution);

}  // namespace wick::apps
