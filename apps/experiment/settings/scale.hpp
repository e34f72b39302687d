#pragma once

#include <map>
#include <optional>
#include <string>

#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/core/formula/syntax.hpp>

// First weights suit ReLU, so a function that is merely smaller or larger would lose by that alone.
// Studies and searches multiply it by the constant c for which E[(c·f(z))²] = ½ at normal z, which
// is ReLU's second moment.

namespace wick::apps {

// Whether that is done for runs of this recipe.
bool can_match_scale(const RunSettings& recipe);

// With parameters at their initial values. Nothing if the second moment is not finite.
std::optional<double> matching_scale(const std::string& activation);

// The text of factor·f, or of glu(factor·F).
std::string scaled(const std::string& activation, double factor);

// A formula's `fixed` constants, and the text of a formula that has been changed.
using Constants = std::map<std::string, double>;
Constants constants_of(const std::string& activation);
std::string text_of(const formula::Definition& f);

// To so many significant digits, which keeps rounding errors out of names and formulas.
double rounded(double value, int digits = 6);

}  // namespace wick::apps
