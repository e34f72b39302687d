#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <wick/core/tensor.hpp>

namespace wick {

struct GradcheckOptions {
  // Of the central differences, times the element's size if that is above 1. Where it does not
  // settle a derivative, steps from 10⁻⁶ to 10⁴ times as large are tried.
  double step = 1e-6;
  // A derivative passes if |analytic − numeric| ≤ atol + rtol·|numeric| + the measured uncertainty.
  double rtol = 1e-5;
  double atol = 0;
  // Arguments with more elements than this are checked at as many, chosen at random.
  int64_t max_elements = 1000;
  uint64_t seed = 0;
};

struct GradcheckResult {
  bool passed = true;
  int64_t checked = 0;       // elements compared
  double largest_error = 0;  // relative, so that a check passes up to rtol
  std::string message;       // on failure: the argument, its index and value, and both derivatives

  explicit operator bool() const { return passed; }
};

using TensorFunction = std::function<Tensor(const std::vector<Tensor>&)>;

// Compares the gradients that backward gives for `function` with finite differences, in float64.
// It works on copies of the arguments, and passes integer ones through unchecked.
GradcheckResult gradcheck(const TensorFunction& function, const std::vector<Tensor>& arguments,
                          const GradcheckOptions& options = {});

// The same for a result that depends on tensors held elsewhere. `leaves` are float64, require a
// gradient and have none yet. Each element is nudged where it stands, and then put back.
GradcheckResult gradcheck_in_place(const std::function<Tensor()>& compute,
                                   const NamedTensors& leaves,
                                   const GradcheckOptions& options = {});

}  // namespace wick
