#pragma once

#include <cstdint>

#include <wick/models/training/examples.hpp>

namespace wick {

// Sums over training steps. They stay on the device until they are read.
class Tally {
 public:
  struct Totals {
    double loss = 0;  // summed over examples, as a short last batch must count for less
    double score = 0;
    int64_t finite_steps = 0;  // before the first whose loss was not finite
  };

  explicit Tally(Device device = {});
  // `loss` is the batch's mean.
  void add(const Objective& objective, const Tensor& loss, const Tensor& outputs,
           const Tensor& targets);
  Totals read() const;
  void reset();

 private:
  Tensor totals_;  // the three of them, in float64
};

}  // namespace wick
