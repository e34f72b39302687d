#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <wick/apps/common/study_record.hpp>

namespace wick::apps {

// Times a few training steps of each activation in `settings.model`, in turns, on random images of
// the data's size. It needs no data set, so it can be done again on any machine.
ModelTiming time_activations(const RunSettings& settings,
                             const std::vector<std::string>& activations, int64_t rounds,
                             Device device, bool replay);

// What training one run will cost.
struct RunCost {
  double seconds_per_epoch = 0;  // with its evaluation
  double bytes = 0;              // of its model and checkpoint
};

RunCost estimate_cost(const RunSettings& settings, Device device, bool replay);

}  // namespace wick::apps
