#pragma once

#include <optional>
#include <string>

#include <wick/core/formula.hpp>

namespace wick::formula {

// Looks for an x within ±100 at which the value or a gradient is not finite in float32, with the
// parameters at their initial values. One such activation is enough to ruin a run.
std::optional<std::string> hazard_warning(const Formula& formula);

}  // namespace wick::formula
