#include <algorithm>
#include <iterator>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/functions.hpp>
#include <wick/core/support/text.hpp>

namespace wick::formula {
namespace {

struct FunctionRow {
  std::string_view names;  // the first is the one that gets printed
  std::string_view parameters;
  std::string_view formula;
};

// To add a function, add a row. Names, defaults and the gradients at kinks are PyTorch's.
constexpr FunctionRow functions[] = {
    {"sign sgn", "x", "if(x > 0, 1, if(x < 0, -1, 0))"},
    {"heaviside", "x values", "if(x > 0, 1, if(x < 0, 0, values))"},
    {"ceil", "x", "-floor(-x)"},
    {"clamp clip", "x min max", "clamp_max(clamp_min(x, min), max)"},
    {"clamp_min", "x min", "if(x <= min, min, x)"},
    {"clamp_max", "x max", "if(x >= max, max, x)"},
    {"log2", "x", "log(x)/log(2)"},
    {"log10", "x", "log(x)/log(10)"},
    {"logaddexp", "x other", "max(x, other) + softplus(-abs(x - other))"},
    {"tan", "x", "sin(x)/cos(x)"},
    {"asin arcsin", "x", "2*atan(x/(1 + sqrt((1 - x)*(1 + x))))"},
    {"acos arccos", "x", "2*atan(sqrt((1 - x)/(1 + x)))"},
    {"atanh arctanh", "x", "0.5*(log1p(x) - log1p(-x))"},
    {"sech", "x", "2*exp(-abs(x))/(1 + exp(-2*abs(x)))"},
    {"normal_cdf ndtr", "x", "0.5*(1 + erf(sqrt(0.5)*x))"},

    {"lrelu leaky_relu leakyrelu", "x negative_slope=0.01", "if(x > 0, x, negative_slope*x)"},
    {"prelu", "x weight", "if(x > 0, x, weight*x)"},
    {"elu", "x alpha=1", "if(x > 0, x, alpha*expm1(x))"},
    {"celu", "x alpha=1", "if(x > 0, x, alpha*expm1(x/alpha))"},
    {"softplus", "x beta=1 threshold=20", "if(beta*x > threshold, x, softplus(beta*x)/beta)"},
    {"gelu_tanh", "x", "0.5*x*(1 + tanh(sqrt(2/pi)*(x + 0.044715*x^3)))"},
    {"hardtanh", "x min_val=-1 max_val=1", "clamp(x, min_val, max_val)"},
    {"relu6", "x", "clamp(x, 0, 6)"},
    {"hardsigmoid", "x", "relu6(x + 3)/6"},
    {"logsigmoid log_sigmoid", "x", "-softplus(-x)"},
    {"tanhshrink", "x", "x - tanh(x)"},
    {"hardshrink", "x lambd=0.5", "if(abs(x) <= lambd, 0, x)"},
    {"softshrink", "x lambd=0.5", "if(abs(x) <= lambd, 0, x - lambd*sign(x))"},
    {"threshold", "x threshold value", "if(x <= threshold, value, x)"},
};

// Other ways to write what wick has a notation for. No formula here may use a parameter twice, or
// nested calls would double in size at each level.
constexpr FunctionRow other_spellings[] = {
    {"add", "x other", "x + other"},
    {"sub subtract", "x other", "x - other"},
    {"mul multiply", "x other", "x*other"},
    {"div divide true_divide", "x other", "x/other"},
    {"pow power", "x exponent", "x^exponent"},
    {"neg negative", "x", "-x"},
    {"square", "x", "x^2"},
    {"reciprocal", "x", "1/x"},
    {"rsqrt", "x", "1/sqrt(x)"},
    {"exp2", "x", "2^x"},
    {"ln", "x", "log(x)"},
    {"absolute fabs", "x", "abs(x)"},
    {"maximum", "x other", "max(x, other)"},
    {"minimum", "x other", "min(x, other)"},
    {"arctan", "x", "atan(x)"},
    {"arcsinh", "x", "asinh(x)"},
    {"expit", "x", "sigmoid(x)"},
    {"normalized_sinc", "x", "sinc(pi*x)"},
    {"zeros_like", "x", "0"},
    {"ones_like", "x", "1"},
    {"full_like", "x fill_value", "fill_value"},
    {"identity tensor clone contiguous float double to type", "x", "x"},
    {"type_as", "x other", "x"},
};

// The primitives before this one are written as operators.
constexpr size_t first_function = static_cast<size_t>(Primitive::abs);

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char c : text) {
    if (c == ' ') {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::optional<Callable> find_row(const std::string& name, std::span<const FunctionRow> table) {
  for (const FunctionRow& row : table) {
    if (row.names.find(name) == std::string_view::npos) continue;
    const std::vector<std::string> names = words_of(row.names);
    if (std::ranges::count(names, name) == 0) continue;

    Callable result{names[0], {}, std::string(row.formula)};
    for (const std::string& word : words_of(row.parameters)) {
      const size_t equals = word.find('=');
      result.parameters.push_back({word.substr(0, equals), std::nullopt});
      if (equals == std::string::npos) continue;
      result.parameters.back().fallback = parse_expression(word.substr(equals + 1), {});
    }
    return result;
  }
  return std::nullopt;
}

}  // namespace

Expression Callable::body() const {
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  return parse_expression(formula, names);
}

std::string Callable::usage() const {
  std::vector<std::string> texts;
  texts.reserve(parameters.size());
  for (const auto& [parameter, fallback] : parameters) {
    texts.push_back(fallback ? parameter + "=" + print(*fallback) : parameter);
  }
  return fmt::format("{}({})", name, fmt::join(texts, ", "));
}

std::optional<Callable> find_callable(std::string_view name) {
  const std::string key = lower_case(name);
  if (auto function = find_row(key, functions)) return function;
  if (auto spelling = find_row(key, other_spellings)) {
    spelling->is_spelling = true;
    return spelling;
  }
  Callable result{key, {{"x", std::nullopt}}, ""};
  if (const auto primitive = find_primitive(key)) {
    if (rule_of(*primitive).operands == 2) result.parameters.push_back({"other", std::nullopt});
    return result;
  }
  const auto builtin = find_builtin(key);
  if (!builtin || builtin->formula.starts_with("glu(")) return std::nullopt;
  result.name = builtin->name;
  result.formula = builtin->formula;
  return result;
}

std::optional<Primitive> find_primitive(std::string_view name) {
  for (size_t i = first_function; i < std::size(rules); ++i) {
    if (name == rules[i].name) return static_cast<Primitive>(i);
  }
  return std::nullopt;
}

std::vector<std::string> function_names() {
  std::vector<std::string> names;
  for (size_t i = first_function; i < std::size(rules); ++i) names.emplace_back(rules[i].name);
  for (const FunctionRow& row : functions) {
    const std::string name = words_of(row.names)[0];
    if (!find_builtin(name)) names.push_back(name);
  }
  return names;
}

}  // namespace wick::formula
