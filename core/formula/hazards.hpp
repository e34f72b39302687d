#pragma once

#include <optional>
#include <string>
#include <vector>

#include <wick/core/formula.hpp>

// What can go wrong when a valid formula is trained.

namespace wick::formula {

// Looks for an x within ±100 at which the value or a gradient is not finite in float32, with the
// parameters at their initial values. One such activation is enough to ruin a run.
std::optional<std::string> hazard_warning(const Formula& formula);

// The lines that a run prints before it trains: that warning, and what the formula learns.
std::vector<std::string> remarks_on(const Formula& formula);

// Looks for a parameter that training would never move, because its gradient is 0 at every x and
// stays 0 when the others move. A new run should be refused with this message.
std::optional<std::string> stuck_parameter(const Formula& formula);

}  // namespace wick::formula
