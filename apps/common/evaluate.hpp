#pragma once

#include <cstdint>
#include <vector>

#include <wick/apps/common/progress.hpp>
#include <wick/data/dataset.hpp>
#include <wick/layers/module.hpp>

namespace wick::apps {

struct Evaluation {
  double loss = 0;                   // the mean over the images
  double accuracy = 0;               // a fraction
  std::vector<int64_t> predictions;  // each image's class
};

// Scores a model that is on `device`, in evaluation mode, and leaves it as it was. `progress`
// counts images.
Evaluation evaluate(Module& model, const Dataset& dataset, const Normalization& normalization,
                    Device device = {}, Progress* progress = nullptr, int64_t batch_size = 128);

}  // namespace wick::apps
