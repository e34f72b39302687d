#pragma once

#include <cmath>

// Everything that a formula or an elementwise tensor function is made of. A row gives
//
//   the name, and the number of operands, which are called a, b, c and d;
//   the value, as C++ that the reference kernels run and that a GPU compiles;
//   the derivative, as a formula in the operands, their derivatives da … dd, and the value y.
//
// A derivative selects between da and db, never multiplying one by zero, so that a NaN in the
// branch not taken poisons nothing. Comparisons are written so that a NaN operand comes through.

// clang-format off
#define WICK_PRIMITIVES(ROW)                                                                       \
  ROW(add,           2, a + b,                   "da + db")                                        \
  ROW(subtract,      2, a - b,                   "da - db")                                        \
  ROW(multiply,      2, (a) * (b),               "da*b + a*db")                                    \
  ROW(divide,        2, a / b,                   "(da - y*db) / b")                                \
  ROW(negate,        1, -a,                      "-da")                                            \
  /* Below b = 1 the slope at a = 0 is infinite, but relu(x)^0.5 is still flat at x = -1. */       \
  ROW(power,         2, pow(a, b),               "if(if(b < 1, abs(b*da), 1) <= 0,"                \
                                                 "   0, b*a^(b - 1)*da)"                           \
                                                 " + if(abs(a) <= 0, 0, y*log(a)*db)")             \
  ROW(if_less,       4, a < b ? c : d,           "if(a < b, dc, dd)")                              \
  ROW(if_less_equal, 4, a <= b ? c : d,          "if(a <= b, dc, dd)")                             \
  ROW(abs,           1, fabs(a),                 "if(a > 0, da, if(a < 0, -da, 0))")               \
  ROW(min,           2, a < b || a != a ? a : b, "if(a < b, da, if(a > b, db, 0.5*(da + db)))")    \
  ROW(max,           2, a > b || a != a ? a : b, "if(a > b, da, if(a < b, db, 0.5*(da + db)))")    \
  ROW(relu,          1, a <= 0 ? 0 : a,          "if(a <= 0, 0, da)")                              \
  ROW(sqrt,          1, sqrt(a),                 "if(abs(da) <= 0, 0, da / (2*y))")                \
  ROW(exp,           1, exp(a),                  "y*da")                                           \
  ROW(log,           1, log(a),                  "da / a")                                         \
  ROW(log1p,         1, log1p(a),                "da / (1 + a)")                                   \
  ROW(sin,           1, sin(a),                  "cos(a)*da")                                      \
  ROW(cos,           1, cos(a),                  "-(sin(a)*da)")                                   \
  ROW(sinh,          1, sinh(a),                 "cosh(a)*da")                                     \
  ROW(cosh,          1, cosh(a),                 "sinh(a)*da")                                     \
  ROW(tanh,          1, tanh(a),                 "(1 - y*y)*da")                                   \
  ROW(asinh,         1, asinh(a),                "da / sqrt(1 + a*a)")                             \
  ROW(atan,          1, atan(a),                 "da / (1 + a*a)")                                 \
  ROW(erf,           1, erf(a),                  "2/sqrt(pi) * exp(-a*a) * da")                    \
  /* Near 0 the quotient cancels, so the Taylor series takes over. */                              \
  ROW(sinc,          1, a == 0 ? 1 : sin(a) / a, "if(abs(a) < 0.25,"                               \
                                                 "   a*(-1/3 + a^2*(1/30 + a^2*"                   \
                                                 "     (-1/840 + a^2/45360))),"                    \
                                                 "   (cos(a) - y) / a) * da")                      \
  ROW(sigmoid,       1, 1 / (1 + exp(-a)),       "y*(1 - y)*da")                                   \
  ROW(softplus,      1, (a > 0 ? a : 0) + log1p(exp(-fabs(a))), "sigmoid(a)*da")                   \
  ROW(expm1,         1, expm1(a),                "exp(a)*da")                                      \
  ROW(erfc,          1, erfc(a),                 "-2/sqrt(pi) * exp(-a*a) * da")                   \
  ROW(floor,         1, floor(a),                "0")                                              \
  ROW(round,         1, rint(a),                 "0") /* a half goes to the even neighbour */      \
  ROW(detach,        1, a,                       "0")
// clang-format on

namespace wick::formula {

constexpr int max_operands = 4;

enum class Primitive {
#define WICK_ENUMERATOR(name, operands, value, derivative) name,
  WICK_PRIMITIVES(WICK_ENUMERATOR)
#undef WICK_ENUMERATOR
};

struct Rule {
  const char* name;
  int operands;
  const char* value;
  const char* derivative;
};

inline constexpr Rule rules[] = {
#define WICK_RULE(name, operands, value, derivative) {#name, operands, #value, derivative},
    WICK_PRIMITIVES(WICK_RULE)
#undef WICK_RULE
};

constexpr const Rule& rule_of(Primitive primitive) { return rules[static_cast<int>(primitive)]; }

// The value column, computed in T.
template <class T>
T evaluate(Primitive primitive, T a, T b = 0, T c = 0, T d = 0) {
  using namespace std;  // for the float overloads of <cmath>
  switch (primitive) {
#define WICK_CASE(name, operands, value, derivative) \
  case Primitive::name:                              \
    return value;
    WICK_PRIMITIVES(WICK_CASE)
#undef WICK_CASE
  }
  return NAN;
}

}  // namespace wick::formula
