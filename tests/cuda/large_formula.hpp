#pragma once

#include <string>

#include <fmt/format.h>

#include <wick/core/formula.hpp>

namespace wick::test {

// A sum with so many parameters, inside so many GELUs.
inline Formula formula_with(size_t parameters, int gelus) {
  std::string body = "x";
  std::string where;
  for (size_t i = 0; i < parameters; ++i) {
    body += fmt::format(" + p{}*sin(x + {})", i, i);
    where += fmt::format("{}p{}=1{}", i == 0 ? " where " : ", ", i, i % 2 ? " per channel" : "");
  }
  for (int i = 0; i < gelus; ++i) body = fmt::format("gelu({})", body);
  return Formula(body + where);
}

}  // namespace wick::test
