#pragma once

#include <wick/core/gradcheck.hpp>
#include <wick/layers/module.hpp>

namespace wick {

// Checks a module's gradients with respect to its input and each parameter, in float64 and in its
// present mode. The module is left as it was found.
GradcheckResult gradcheck(Module& module, const Tensor& input,
                          const GradcheckOptions& options = {});

}  // namespace wick
