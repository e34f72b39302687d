#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <wick/data/dataset.hpp>
#include <wick/layers/module.hpp>

namespace wick {

struct Evaluation {
  double loss = 0;                   // these two are means over the examples
  double accuracy = 0;               // a fraction, or whatever score the objective has
  std::vector<int64_t> predictions;  // each image's class
};

// Scores a network in evaluation mode, on the device that holds it, and leaves it as it was.
// `on_progress` hears how many images are done.
Evaluation evaluate(Module& network, const Dataset& dataset, const Normalization& normalization,
                    int64_t batch_size = 128, const std::function<void(int64_t)>& on_progress = {});

}  // namespace wick
