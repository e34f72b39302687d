#pragma once

#include <functional>
#include <string>
#include <vector>

#include <wick/core/formula.hpp>
#include <wick/core/gradcheck.hpp>

namespace wick::apps {

// A gradient check with its arguments, which are the same every time.
struct Check {
  std::string name;
  std::function<GradcheckResult()> run;
};

// One or more for every operation, layer and built-in activation.
std::vector<Check> library_checks(Device device);

// With respect to x and each parameter.
Check activation_check(const Formula& formula, Device device);

// Up to `count` values of x at which finite differences can be trusted: the formula is finite
// there, and has no kink, jump or pole close by.
std::vector<double> smooth_samples(const Formula& formula, const std::vector<double>& parameters,
                                   size_t count);

}  // namespace wick::apps
