#pragma once

#include <string>
#include <vector>

#include <wick/core/random.hpp>

namespace wick::test {

// A random expression in `variables`, at most `depth` levels deep, that can hold every primitive
// but floor, round and detach. Operands are kept inside their function's domain, so it is nearly
// always finite on [-2, 2].
inline std::string random_formula(Random& random, int depth,
                                  const std::vector<std::string>& variables = {"x"}) {
  const auto pick = [&](const std::vector<std::string>& choices) {
    return choices[random.below(std::ssize(choices))];
  };
  if (depth == 0) {
    return random.below(4) > 0 ? pick(variables) : pick({"0.5", "2", "1", "pi", "3e-1", "1.25"});
  }

  // Each @ becomes a smaller formula.
  static const std::vector<std::string> patterns = {"(@ + @)",
                                                    "(@ - @)",
                                                    "(@ * @)",
                                                    "@ * @",
                                                    "@ + @",
                                                    "@ - @",
                                                    "-@",
                                                    "(@) / (1 + abs(@))",
                                                    "(@)^2",
                                                    "(@)^3",
                                                    "(1 + abs(@))^-2",
                                                    "(1 + abs(@))^tanh(@)",
                                                    "if(@ < @, @, @)",
                                                    "if(@ >= 0.1, @, @)",
                                                    "abs(@)",
                                                    "min(@, @)",
                                                    "max(@, @)",
                                                    "relu(@)",
                                                    "sqrt(1 + (@)^2)",
                                                    "exp(tanh(@))",
                                                    "log(1 + abs(@))",
                                                    "log1p(abs(@))",
                                                    "sin(@)",
                                                    "cos(@)",
                                                    "sinh(sin(@))",
                                                    "cosh(cos(@))",
                                                    "tanh(@)",
                                                    "asinh(@)",
                                                    "atan(@)",
                                                    "erf(@)",
                                                    "erfc(@)",
                                                    "expm1(sin(@))",
                                                    "sinc(@)",
                                                    "sigmoid(@)",
                                                    "softplus(@)",
                                                    "silu(@)",
                                                    "gelu(@)",
                                                    "elu(@)"};
  std::string text;
  for (const char c : pick(patterns)) {
    const int smaller = depth - 1 - static_cast<int>(depth > 1 && random.below(4) == 0);
    text += c == '@' ? random_formula(random, smaller, variables) : std::string(1, c);
  }
  return text;
}

}  // namespace wick::test
