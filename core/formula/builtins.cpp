#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <wick/core/formula/builtins.hpp>
#include <wick/core/support/text.hpp>

namespace wick::formula {
namespace {

struct Row {
  const char* name;
  const char* title;
  const char* formula;
  const char* alias = nullptr;
  std::optional<double> beta = {};
};

// To add an activation, add a row.
constexpr Row builtins[] = {
    {"relu", "ReLU", "relu(x)"},
    {"silu", "SiLU", "x*sigmoid(x)", "swish", 1},
    {"lsilu", "SiLU (learned β)", "x*sigmoid(beta*x) where beta=1", nullptr, INFINITY},
    {"cosx", "cos(x) − x", "cos(x) - x"},
    {"maxsig", "max(x, σ(x))", "max(x, sigmoid(x))"},
    {"lrelu", "Leaky ReLU", "if(x > 0, x, 0.01*x)", "leaky_relu"},
    {"prelu", "PReLU", "if(x > 0, x, weight*x) where weight=0.25"},
    {"softplus", "Softplus", "softplus(x)"},
    {"gelu", "GELU", "0.5*x*(1 + erf(sqrt(0.5)*x))"},
    {"mish", "Mish", "x*tanh(softplus(x))"},
    {"elu", "ELU", "if(x > 0, x, expm1(x))"},
    {"selu", "SELU", "1.0507009873554805*if(x > 0, x, 1.6732632423543772*expm1(x))"},
    {"hardswish", "Hardswish", "if(x <= -3, 0, if(x < 3, x*(x + 3)/6, x))"},
    {"softsign", "Softsign", "x/(1 + abs(x))"},
    {"tanh", "Tanh", "tanh(x)"},
    {"sigmoid", "Sigmoid", "sigmoid(x)"},
    {"squared_relu", "Squared ReLU", "relu(x)^2", "squaredrelu"},
    {"starrelu", "StarReLU", "scale*relu(x)^2 + bias where scale=1, bias=0", "star_relu"},
    // The first branch of these two is what the second rounds to there, before its exp overflows.
    {"telu", "TeLU", "if(x > 3, x, x*tanh(exp(x)))"},
    {"golu", "GoLU", "if(x < -7, 0, x*exp(-exp(-x)))"},
    {"serf", "Serf", "x*erf(softplus(x))"},
    // x + sin²(αx)/α, in a form that is finite at α = 0.
    {"snake", "Snake", "x + alpha*(x*sinc(alpha*x))^2 where alpha=1 per channel"},
    {"acon_c", "ACON-C",
     "t*sigmoid(beta*t) + p2*x "
     "where p1=1 per channel, p2=0 per channel, beta=1 per channel, t=(p1 - p2)*x",
     "aconc"},
    // softplus keeps the two factors above 0 and 0.5. Both start at 0.8.
    {"xielu", "xIELU",
     "if(x > 0, softplus(alpha_p)*x^2, (0.5 + softplus(alpha_n))*(expm1(x) - x)) + 0.5*x "
     "where alpha_p=log(expm1(0.8)), alpha_n=log(expm1(0.3))"},
};

// silu2 and silu2.00 are both called silu2.0.
std::optional<Builtin> silu_with_beta(std::string_view digits) {
  if (digits.find_first_not_of("0123456789.") != std::string_view::npos) return std::nullopt;
  const double beta = parse_double(digits).value_or(-1);
  if (beta < 0 || beta > std::numeric_limits<float>::max()) return std::nullopt;

  std::array<char, 400> buffer{};  // enough for any double without an exponent
  const auto written =
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), beta, std::chars_format::fixed);
  std::string text(buffer.data(), written.ptr);
  if (text.find('.') == std::string::npos) text += ".0";
  return Builtin{"silu" + text, "SiLU (β = " + text + ")", "x*sigmoid(" + text + "*x)", beta};
}

// The fewest letters to insert, delete, replace or swap with a neighbour to turn a into b.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector d(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        d[i][j] = i + j;
        continue;
      }
      const size_t replace = d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      d[i][j] = std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
      }
    }
  }
  return d[a.size()][b.size()];
}

}  // namespace

std::optional<Builtin> find_builtin(std::string_view name) {
  const std::string key = lower_case(name);
  for (const Row& row : builtins) {
    if (key == row.name || (row.alias && key == row.alias)) {
      return Builtin{row.name, row.title, row.formula, row.beta};
    }
  }
  for (const auto& [unit, title, gate] : gated_units) {
    if (key == unit) return Builtin{unit, title, "glu(" + std::string(gate) + ")", {}};
  }
  if (key.starts_with("glu(") && key.ends_with(')')) {
    const auto gate = find_builtin(name.substr(4, name.size() - 5));
    if (gate) return Builtin{key, "GLU(" + gate->title + ")", "glu(" + gate->formula + ")", {}};
  }
  for (const std::string_view prefix : {"silu", "swish"}) {
    if (key.starts_with(prefix)) return silu_with_beta(name.substr(prefix.size()));
  }
  return std::nullopt;
}

std::vector<std::string> builtin_names() {
  std::vector<std::string> names;
  for (const Row& row : builtins) names.emplace_back(row.name);
  return names;
}

std::optional<std::string> nearest_name(std::string_view name,
                                        const std::vector<std::string>& candidates) {
  std::optional<std::string> nearest;
  size_t best = (name.size() + 1) / 3 + 1;  // about one slip in three letters is allowed
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(lower_case(name), lower_case(candidate));
    if (distance >= best) continue;
    best = distance;
    nearest = candidate;
  }
  return nearest;
}

}  // namespace wick::formula
