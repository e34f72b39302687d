#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <wick/core/tensor.hpp>

namespace wick {

// How a function's outputs respond to one element of a tensor, which is nudged and then put back.
// Slopes are those of Σ weights·outputs.
class FiniteDifferences {
 public:
  using Values = std::vector<double>;

  struct Slope {
    double value = 0;
    double uncertainty = 0;
  };

  // `outputs` is what `compute` gives before any nudge.
  FiniteDifferences(const std::function<Tensor()>& compute, const Values& outputs, Tensor x,
                    int64_t offset);

  double input() const { return elements_[offset_]; }

  // (f(x + h) − f(x − h)) / 2h, for one step h
  double slope(const Values& weights, double step);
  // The same at whichever of six sizes of step around `step` gives the least uncertainty.
  Slope best_slope(const Values& weights, double step);

  // Whether any nudge so far has changed that output.
  bool has_moved(size_t output) const;
  // The slopes to the left and to the right, if they differ however small the step is.
  std::string describe_kink(const Values& weights, double step);

 private:
  struct Nudge {
    double distance;
    double moved;    // the distance, after rounding
    Values outputs;  // there
  };

  double change(const Values& weights, double distance);
  const Nudge& nudge(double distance);

  const std::function<Tensor()>& compute_;
  const Values& outputs_;
  Tensor x_;
  Values elements_;
  int64_t offset_;
  std::vector<Nudge> nudges_;
};

}  // namespace wick
