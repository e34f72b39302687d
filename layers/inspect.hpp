#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <string>

#include <wick/layers/module.hpp>

// Ways to see inside a tensor, a graph, a model and a training step. The text is for people, and
// its layout may change.

namespace wick {

// The elements, then the dtype, shape and origin. Of more than 1,000 elements, only the first and
// last three along each axis.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

// The graph behind `result`, in Graphviz's language, before or after its backward pass. `names`
// label any of its tensors, as a module's named_parameters() do.
std::string to_dot(const Tensor& result, const NamedTensors& names = {});

// A table of each layer's output shape, parameters and FLOPs for this input. The model is left as
// it was found.
std::string summary(Module& model, const Tensor& input);

// Calls `step`, and gives a table of the operations that it ran, unfused, forward and backward:
// their shapes, norms and times, and each activation's share of dead units.
std::string trace(const std::function<void()>& step);

class Observer;

// While one of these lives, the first operation of its thread to produce a NaN throws an Error that
// names it. So does the backward pass of a graph that was recorded meanwhile.
class DetectAnomaly {
 public:
  DetectAnomaly();
  ~DetectAnomaly();
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;

 private:
  std::unique_ptr<Observer> observer_;
};

}  // namespace wick
