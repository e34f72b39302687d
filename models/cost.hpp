#pragma once

#include <cstdint>
#include <string>

#include <wick/models/families.hpp>

namespace wick {

// What a model takes, measured by a dry run of the network itself.
struct ModelCost {
  double multiply_adds = 0;  // in one example's forward pass
  double weight_bytes = 0;
  double kept_bytes = 0;  // at most, of the filters that inference on the CPU keeps transformed
  double peak_bytes = 0;  // with the weights, and in training their gradients and Adam's moments
};

enum class Pass { inference, training };

// Under an Observer, this measures the layers unfused, as they then run.
ModelCost model_cost(const ModelOptions& options, int64_t batch_size, Pass pass);

// How many examples to score at once. If not even one fits in memory, the Error calls it `example`.
int64_t evaluation_batch(const ModelOptions& options, const std::string& example);

}  // namespace wick
