#include <cctype>

#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/parser.hpp>
#include <wick/core/require.hpp>

// Names: variables, and calls in the forms that Python and papers have for them.

namespace wick::formula {
namespace {

using Kind = Expression::Kind;

// What may stand before a name, as in torch.nn.functional.relu. JAX and TensorFlow are left out,
// because some of their functions have PyTorch's names and other defaults.
constexpr std::string_view libraries = "torch nn functional F special np numpy scipy math self";

void substitute(Expression& e, const Callable& function, std::vector<Expression>& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (e.kind != Kind::variable || e.name != function.parameters[i].name) continue;
    e = std::move(arguments[i]);
    return;
  }
  for (Expression& operand : e.operands) substitute(operand, function, arguments);
}

}  // namespace

struct Parser::Call {
  const Token& name;
  std::string library;  // the last word before the name, or "." for a method

  Callable function = {};
  std::vector<std::optional<Expression>> arguments = {};  // one for each of its parameters
  size_t position = 0;  // which of them the next argument without a keyword is
  bool in_place = false;
  bool ends_with_literal = false;  // the last argument is a bare number

  bool is_layer() const { return library == "nn"; }
  std::string cure() const { return "It is called like this: " + function.usage(); }
};

std::string Parser::take_library() {
  std::string library;
  while (peek(1).text == "." && peek().is_among(libraries)) {
    library = take().text;
    take();
  }
  return library;
}

Expression Parser::named() {
  const bool starts_body = next_ == body_;
  std::string library = take_library();
  if (peek().kind != Token::Kind::name) fail_at(peek(), "a name is missing", "Put one there.");
  const Token& name = take();
  const std::string& word = name.text;
  if (word == "if" || word == "where") return choice();
  if (library == "self" && peek().text == "(") {
    fail_at(name, fmt::format("self.{} could be any function", word), "Write its formula there.");
  }

  const bool has_meaning = library.empty() && meanings_.contains(word);
  if (has_meaning || word == "pi" || (is_variable(word) && library == "self")) {
    if (peek().text == "(" && find_callable(word)) {
      fail_at(name, fmt::format("'{}' is both a function and a declared name", word),
              "Declare another name.");
    }
    return has_meaning ? read(name) : variable(word);
  }
  if (word == "e") return euler(name, !library.empty() && library != "self");
  if (peek().text == "^" || peek().text == "⁽") return power_of_function(name);

  // PyTorch prints a layer without its library: LeakyReLU(negative_slope=0.2).
  if (starts_body && library.empty() && peek(2).text == "=" && std::isupper(word[0]) != 0) {
    library = "nn";
  }
  Call called{name, library};
  return called.is_layer() ? layer(called, starts_body) : call(called);
}

// A layer's settings come first, and then its input: nn.ELU(0.5)(x). A whole formula needs no
// input.
Expression Parser::layer(Call& called, bool starts_body) {
  const Token& name = called.name;
  const std::string& word = name.text;
  if (std::isupper(word[0]) == 0) {
    fail_at(name, fmt::format("PyTorch has no nn.{}", word),
            fmt::format("Flax's functions have other defaults. For PyTorch's, write F.{}.", word));
  }
  called.arguments.emplace_back(variable("x"));
  Expression result = call(called);
  if (starts_body && at_end_of_body()) return result;
  if (!accept("(")) {
    fail_at(peek(), "a layer needs its input",
            "Write: " + source_.with(last().end, last().end, "(x)"));
  }
  std::vector<Expression> input = {bracketed(last())};
  if (called.in_place) check_overwriting(name, input[0]);
  substitute(result, called.function, input);
  return result;
}

// A bare e is refused, because e⁻ˣ comes out of a PDF as "e−x".
Expression Parser::euler(const Token& e, bool from_library) {
  if (accept("^")) return call_of("exp", exponent());
  if (accept("⁽")) return call_of("exp", bracketed(last()));
  if (from_library) return call_of("exp", number(1));
  fail_at(e, "e has no exponent",
          "Write e^x or e^(-x) for a power, and exp(1) for the number. For a parameter, add: "
          "where e=1");
}

Expression Parser::method(Expression receiver) {
  if (peek().kind != Token::Kind::name) {
    fail_at(last(), "a stray '.'", "A product is written with *, and a method like this: x.abs()");
  }
  Call called{take(), "."};
  called.arguments.emplace_back(std::move(receiver));
  return call(called);
}

// sin²(x)
Expression Parser::power_of_function(const Token& name) {
  if (!find_callable(name.text)) fail_unknown(name);
  const bool raised = take().text == "⁽" || accept("{");
  const Token& power = take();
  if (power.kind != Token::Kind::number || (raised && !take().closes()) || peek().text != "(") {
    fail_at(power, "there are two readings",
            fmt::format("Write {0}(x)^-1 for a power of {0}(x), or name the inverse function.",
                        name.text));
  }
  Call called{name, ""};
  return binary("^", call(called), literal(power));
}

// `call` holds any arguments that came before the name.
Expression Parser::call(Call& call) {
  std::string word = call.name.text;
  if (!call.library.empty()) {
    call.in_place = word.ends_with('_');
    if (call.in_place) word.pop_back();
    if (word == "sinc") word = "normalized_sinc";  // sin(πx)/(πx) in PyTorch and NumPy
  }
  const auto function = find_callable(word);
  if (!function) fail_unknown(call.name);
  if (function->formula.find(" where ") != std::string::npos) {
    fail_at(call.name,
            fmt::format("{}, which has parameters, is part of a formula", function->name),
            "Write it out: " + function->formula);
  }
  if (call.is_layer() && function->name == "prelu") {
    fail_at(call.name, "nn.PReLU has a parameter, which a formula must declare",
            "Write: prelu(x, a) where a=0.25. For one in each channel, add: per channel");
  }
  call.function = *function;
  call.position = call.arguments.size();
  call.arguments.resize(function->parameters.size());

  if (!peek().is_among("( [ {")) {
    if (call.library == ".") {
      fail_at(peek(), "a method needs parentheses",
              "Write: " + source_.with(last().end, last().end, "()"));
    }
    fail_without_parentheses(call.name, *function);
  }
  const std::string opening = take().text;
  const std::string closing(1, ")]}"[std::string_view("([{").find(opening)]);
  const bool outer = std::exchange(inside_bars_, false);
  while (peek().text != closing) {
    argument(call);
    if (!accept(",")) break;
  }
  inside_bars_ = outer;
  expect(closing, call.cure());
  check_meaning(call);
  return bind(call);
}

void Parser::argument(Call& call) {
  const Token& start = peek();
  std::string keyword;
  if (start.kind == Token::Kind::name && peek(1).text == "=") {
    keyword = take().text;
    take();
  }
  if (take_setting(call, keyword)) return;

  if (keyword == "input") keyword = "x";
  if (keyword == "a_min" || keyword == "a_max") keyword.erase(0, 2);  // NumPy's clip
  const auto& parameters = call.function.parameters;
  const auto named = std::ranges::find(parameters, keyword, &Callable::Parameter::name);
  const size_t index = keyword.empty() ? call.position++ : named - parameters.begin();
  if (index >= parameters.size() || call.arguments[index]) {
    fail_at(start, fmt::format("{} takes no such argument", call.function.name), call.cure());
  }
  if (!is_variable("None") && accept("None")) return;

  const size_t first = next_;
  call.arguments[index] = condition();
  call.ends_with_literal = last().kind == Token::Kind::number && next_ - first <= 2;
}

// Takes an argument that is not a number, if one comes next.
bool Parser::take_setting(Call& call, const std::string& keyword) {
  const std::string& word = peek().text;
  const bool after_the_numbers = keyword.empty() && call.position >= call.arguments.size();
  if ((word == "True" || word == "False") && (keyword == "inplace" || after_the_numbers)) {
    if (take().text == "True") call.in_place = true;
    return true;
  }
  if (peek().kind == Token::Kind::quoted) {
    if (call.function.name != "gelu" || (word != "'tanh'" && word != "'none'")) {
      fail_at(peek(), "unexpected " + word,
              "Only gelu takes a text: approximate='tanh' or 'none'.");
    }
    if (take().text == "'tanh'") call.function = find_callable("gelu_tanh").value();
    return true;
  }
  // As in (x > 0).to(x.dtype)
  const std::string& member = peek(2).text;
  const bool names_type = member == "dtype" || member == "device" ||
                          (word == "torch" && member.starts_with("float") && member != "float16");
  if (peek(1).text != "." || !names_type) return false;
  next_ += 3;
  return true;
}

// Refuses the calls that mean something else in Python than they seem to.
void Parser::check_meaning(const Call& call) {
  const Callable& function = call.function;
  const bool from_numpy = call.library == "np" || call.library == "numpy";
  if ((function.name == "max" || function.name == "min") && !call.library.empty() &&
      (from_numpy || call.ends_with_literal || !call.arguments[1])) {
    fail_at(call.name, fmt::format("this {} runs along an axis of the tensor", function.name),
            fmt::format("To compare each element with 0, write {}(x, 0).", function.name));
  }

  if (call.in_place && !call.is_layer() && call.arguments[0]) {
    check_overwriting(call.name, *call.arguments[0]);
  }

  // A dot for a product would make x.elu(x) a call with alpha=x.
  for (size_t i = 1; i < call.arguments.size(); ++i) {
    if (!call.arguments[i] || (!function.parameters[i].fallback && !call.is_layer())) continue;
    if (std::ranges::count(variables_in(*call.arguments[i]), "x") == 0) continue;
    fail_at(call.name,
            fmt::format("{}'s {} cannot depend on x", function.name, function.parameters[i].name),
            call.cure());
  }

  // LeakyReLU(0.2) is a layer in PyTorch. As a call it would be a constant.
  const bool is_whole =
      (&call.name == &tokens_[body_] || !call.library.empty()) && at_end_of_body();
  if (is_whole && !is_stored_ && function.parameters.back().fallback && !has_input() &&
      call.arguments[0] && variables_in(*call.arguments[0]).empty()) {
    const size_t inside = std::next(&call.name)->end;
    fail_at(call.name, "there is no x", "Write: " + source_.with(inside, inside, "x, "));
  }
}

void Parser::check_overwriting(const Token& name, const Expression& input) {
  constexpr std::string_view cure =
      "In PyTorch, a call overwrites its input, which is used elsewhere too. If that is not meant, "
      "leave out inplace=True or the final _.";
  if (std::ranges::count(reads_, print(input)) > 1) fail_at(name, "a value is used twice", cure);
  overwrite(input, cure);
}

Expression Parser::bind(Call& call) const {
  Callable& function = call.function;
  if (function.name == "clamp" && (!call.arguments[1] != !call.arguments[2])) {
    function = find_callable(call.arguments[1] ? "clamp_min" : "clamp_max").value();
    call.arguments.erase(call.arguments.begin() + (call.arguments[1] ? 2 : 1));
  }

  Expression result{Kind::call, function.name, {}};
  size_t needed = 0;  // defaults at the end are left out, so that a call has one spelling
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto& [name, fallback] = function.parameters[i];
    std::optional<Expression>& given = call.arguments[i];
    if (!given && !fallback) {
      const auto builtin = find_builtin(function.name);
      fail_at(last(), fmt::format("{} lacks its {}", function.name, name),
              builtin && i > 0 ? "To learn it, write: " + builtin->formula : call.cure());
    }
    if (!given) given = fallback;
    if (!fallback || print(*given) != print(*fallback)) needed = i + 1;
    result.operands.push_back(std::move(*given));
  }
  result.operands.resize(needed);
  if (!function.is_spelling) return result;

  Expression written_out = function.body();
  substitute(written_out, function, result.operands);
  return written_out;
}

// For "cos 2x" the cure is "cos(2*x)".
void Parser::fail_without_parentheses(const Token& name, const Callable& function) {
  const Token& after = peek();
  std::vector<std::string> factors;
  while (at_unwritten_product()) factors.push_back(print(factor()));
  const std::string arguments = factors.empty() ? function.usage().substr(function.name.size())
                                                : fmt::format("({})", fmt::join(factors, "*"));
  fail_at(after, fmt::format("{} needs parentheses", function.name),
          "Write: " + source_.with(name.end, last().end, arguments));
}

}  // namespace wick::formula
