#include <cctype>
#include <functional>
#include <set>
#include <span>

#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/expression.hpp>
#include <wick/core/formula/parser.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

// The parts of a definition around its body: the name before it, and the declarations after it.

namespace wick::formula {
namespace {

constexpr std::string_view declaration_example =
    "Declare names like this: where a=1, b=0.5 per channel, c=2 fixed, t=exp(x)";

std::optional<Definition> if_valid(std::string_view text, bool is_stored) {
  try {
    return Parser(text, {"x"}, is_stored).definition();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<std::string> variables_in(const Expression& expression) {
  std::vector<std::string> names;
  const std::function<void(const Expression&)> visit = [&](const Expression& e) {
    if (e.kind == Expression::Kind::variable && e.name != "pi") names.push_back(e.name);
    for (const Expression& operand : e.operands) visit(operand);
  };
  visit(expression);
  return names;
}

// Quotes make a name of what would not be one. Around any other name, they are part of it.
Definition parse_typed(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  const bool is_class = (text.starts_with("class ") || has("\nclass ")) && has("def ");
  const bool is_file = (text.ends_with(".py") || has(".py:")) && !has("#");
  require(!is_class && !is_file,
          "a class or a .py file needs wick's Python package: run `pip install .` in wick's "
          "source.\nThe wick command that this installs takes FILE.py:NAME, and Python can call "
          "wick.study([\"gelu\", MyActivation()]).");
  Parser parser(text, {"x"});
  const size_t quote = text.rfind("\" = ");
  if (!text.starts_with('"') || quote < 2 || quote > text.size()) return parser.definition();
  const std::string name = printable(text.substr(1, quote - 1));
  const auto unquoted = if_valid(name + std::string(text.substr(quote + 1)), false);
  if (unquoted && unquoted->name == name) return parser.definition();
  Definition found = Parser(text.substr(quote + 4), {"x"}).definition();
  found.name = name;
  return found;
}

// Files hold "name = formula", where the formula is as wick prints it, and so has no " = ".
Definition parse_definition(std::string_view text) {
  const size_t sign = text.rfind(" = ");
  const std::string_view formula = sign == std::string_view::npos ? text : text.substr(sign + 3);
  std::optional<Definition> found = if_valid(formula, true);
  const bool is_printed =
      found && (formula == shortest_spelling(*found) || formula == print(*found));
  if (!is_printed || printable(text) != text) return parse_typed(text);
  if (sign != std::string_view::npos) found->name = text.substr(0, sign);
  return *found;
}

Expression parse_expression(std::string_view text, const std::vector<std::string>& variables) {
  return Parser(text, variables, true).whole_expression();
}

Expression Parser::whole_expression() {
  Expression result = value();
  expect_end();
  return result;
}

Definition Parser::definition() {
  Definition result;
  result.name = take_label();
  require(peek().kind != Token::Kind::end,
          "the activation is empty. Give a name, such as relu, or a formula, such as x*tanh(x).");
  const auto foreign = std::ranges::find(tokens_, Token::Kind::foreign, &Token::kind);
  if (foreign != tokens_.end()) {
    fail_at(*foreign, fmt::format("unexpected '{}'", foreign->text),
            "A formula has x, numbers, + - * / ^, parentheses, and calls such as abs(x).");
  }
  drop_outer_parentheses();
  result.is_gated = take_gate();
  if (auto written_out = lone_name()) {
    written_out->is_gated = result.is_gated;
    written_out->name = result.name;
    return *written_out;
  }

  // The declarations are read first, so that the body knows their names.
  next_ = 0;
  while (!at_end_of_body()) take();
  const size_t where = next_;
  const std::vector<Token> names = declared_names(where);
  meanings_["input"] = {variable("x")};
  for (const Token& name : names) {
    variables_.push_back(name.text);
    meanings_[name.text] = {variable(name.text)};
  }
  if (accept("where")) {
    do {
      declaration(result);
    } while (accept(","));
    expect_end();
  }

  next_ = 0;
  result.body = body();
  if (next_ + 1 == where) accept(",");
  if (next_ != where) expect_end();
  if (!unread_.empty()) {
    const Token& name = **unread_.begin();
    fail_at(name, fmt::format("'{}' is assigned and never used", name.text),
            "Use it or remove it.");
  }
  put_in_order(result, names);
  // As in "leaky_relu, slope=0.1"
  require(
      result.name.empty() || has_input() || std::ranges::count(variables_in(result.body), "x") > 0,
      "'{}' would name a formula without x. {}", result.name, declaration_example);
  return result;
}

// The "=" that ends the name, or 0. It is the last one that is not part of a statement.
size_t Parser::label_end() const {
  std::vector<size_t> signs = {0};
  int open = 0;
  for (size_t i = 0; i < tokens_.size() && !at_header(i); ++i) {
    const Token& token = tokens_[i];
    open += int{token.is_among("( ⁽")} - int{token.text == ")"};
    if (open > 0) continue;
    if (token.text == "where" && peek(i + 1).text != "(") break;
    if (token.text == "=") signs.push_back(i);
    if (token.is_among("+= -= *= /= ^=") && i > 0) break;
    if (token.is_among("\n ;") && signs.size() > 1) return signs.end()[-2];
    if (token.text == "\n") break;
  }
  return signs.back();
}

// Whether the tokens before `end` could be mathematics, as "x*2, t", "t*t, t" and "2y" could.
bool Parser::is_part_of_equation(size_t end) const {
  const auto label = std::span(tokens_).first(end);
  if (end < 2) return peek(end + 2).text == "=" && holds(label[0].text, end + 1);  // x = y = 2*x
  const bool assigns_own = label.back().kind == Token::Kind::name &&
                           std::ranges::count(label, label.back().text, &Token::text) > 1;
  const bool starts_as_text =
      label[0].kind == Token::Kind::sign && !label[0].is_among("( [ { - + | √ \\frac");
  if (assigns_own || starts_as_text) return assigns_own;
  bool has_letter = false;
  bool has_word = false;
  bool has_sign = label[0].kind == Token::Kind::number;
  for (const Token& token : label) {
    if (token.kind == Token::Kind::foreign) return false;
    if (token.text == "x") return true;
    const bool is_letter = token.text.size() == 1 && std::islower(token.text[0]) != 0;
    has_letter |= is_letter;
    has_sign |= token.kind == Token::Kind::sign;
    has_word |= token.text == "=" || (token.kind == Token::Kind::name && !is_letter);
  }
  return has_letter && has_sign && !has_word;
}

// Takes off a name, such as "Leaky ReLU-6 =". That of "f(x) =" is f, and "f(x, a) =" is kept whole.
std::string Parser::take_label() {
  const size_t start = drop_outer_parentheses();
  const size_t sign = label_end();
  if (sign == 0) return "";
  size_t bracket = sign - 1;
  const auto is_parameter = [](const Token& token) {
    return token.kind == Token::Kind::name || token.is_among(", ;");
  };
  while (bracket > 0 && (bracket + 1 == sign || is_parameter(tokens_[bracket]))) --bracket;
  const bool is_function =
      bracket > 0 && tokens_[bracket].text == "(" && tokens_[sign - 1].text == ")";
  if (is_part_of_equation(is_function ? bracket : sign)) {
    fail_at(tokens_[sign], "a second equation",
            "Write one, like this: mine = x*t where t=tanh(a*x), a=1. If what stands before this "
            "sign is a name, put it in double quotes.");
  }
  const bool is_of_x = is_function && bracket + 3 == sign && tokens_[bracket + 1].text == "x";
  const size_t end = is_of_x ? bracket : sign;

  std::string name = source_.slice(start, tokens_[end].begin);
  if (source_.slice(is_of_x ? 0 : tokens_[sign].end).find_first_of("\\$") != std::string::npos) {
    name.clear();  // of LaTeX, only the words
    for (size_t i = 0; i < end; ++i)
      name += (i > 0 && source_.slice(tokens_[i].begin - 1, tokens_[i].begin) == " " ? " " : "") +
              tokens_[i].text;
  }
  tokens_.erase(tokens_.begin(), tokens_.begin() + static_cast<ptrdiff_t>(sign) + 1);
  name.erase(name.find_last_not_of(" \n") + 1);
  return name.substr(name.find_first_not_of(' ', name.rfind('\n') + 1));
}

// A command line needs them around "(-a*x where a=1)". Returns where the text inside them starts.
size_t Parser::drop_outer_parentheses() {
  if (peek().text != "(") return 0;
  int open = 0;
  for (size_t i = 0; i + 1 < tokens_.size(); ++i) {
    open += int{tokens_[i].opens()} - int{tokens_[i].closes()};
    if ((open == 0) != (i + 2 == tokens_.size())) return 0;
  }
  const size_t inside = peek().end;
  tokens_.erase(tokens_.end() - 2);
  tokens_.erase(tokens_.begin());
  return inside;
}

// Leaves F of "glu(F)" or of a name such as "swiglu". A `where` may also follow the parentheses.
bool Parser::take_gate() {
  const std::string word = lower_case(peek().text);
  for (const GatedUnit& unit : gated_units) {
    if (word != unit.name || peek(1).kind != Token::Kind::end) continue;
    tokens_[0].text = unit.gate;
    return true;
  }
  if (word != "glu" || peek(1).text != "(" || peek(2).text == ")") return false;
  size_t after = 2;
  for (int open = 1; open > 0 && after < tokens_.size(); ++after) {
    open += int{peek(after).opens()} - int{peek(after).closes()};
  }
  if (peek(after).kind != Token::Kind::end && peek(after).text != "where") return false;
  tokens_.erase(tokens_.begin());
  drop_outer_parentheses();
  return true;
}

// A whole formula that only names a function of x: "silu", "Leaky ReLU", "ACON-C" or "nn.ReLU6()".
std::optional<Definition> Parser::lone_name() {
  const std::string library = take_library();
  std::string word;
  while (peek().kind == Token::Kind::name && peek().text != "x") {  // "cos x" is not cosx
    word += take().text;
    if (peek(1).kind == Token::Kind::name) accept("-");
  }
  std::string rest;
  while (peek().kind != Token::Kind::end) rest += take().text;
  const bool is_layer = rest == "()" || rest == "(inplace=True)" || rest == "(inplace=False)";
  if (word.empty() || (!rest.empty() && !is_layer)) return std::nullopt;
  if (library == "self" || (library == "nn" && std::isupper(word[0]) == 0)) return std::nullopt;

  const auto function =
      find_callable(word == "sinc" && !library.empty() ? "normalized_sinc" : word);
  if (!function) return std::nullopt;
  const auto builtin = find_builtin(function->name);
  if (!builtin && function->parameters.size() > 1 && !function->parameters[1].fallback) {
    return std::nullopt;
  }
  Definition result = parse_typed(builtin ? builtin->formula : function->name + "(x)");
  if (!function->is_spelling) result.builtin = function->name;
  return result;
}

// The names before each "=" outside parentheses. A declaration may use one that comes later.
std::vector<Token> Parser::declared_names(size_t where) const {
  std::vector<Token> names;
  int open = 0;
  for (size_t i = where + 1; i + 1 < tokens_.size(); ++i) {
    const Token& name = tokens_[i];
    open += int{name.opens()} - int{name.closes()};
    if (open != 0 || name.kind != Token::Kind::name || tokens_[i + 1].text != "=") continue;

    // A function's name is allowed, so that a new function cannot change a stored formula.
    const std::string& word = name.text;
    if (is_variable(word) || name.is_among("if where per") || word.find('.') != std::string::npos ||
        std::ranges::count(names, word, &Token::text) > 0) {
      fail_at(name, fmt::format("'{}' cannot name a new parameter", word), "Choose another name.");
    }
    names.push_back(name);
  }
  return names;
}

void Parser::declaration(Definition& result) {
  const Token& name = take();
  if (name.kind != Token::Kind::name) {
    fail_at(name, "expected a parameter's name", declaration_example);
  }
  expect("=", declaration_example);
  const Token& start = peek();
  Expression given = value();

  if (const auto used = variables_in(given); !used.empty()) {
    if (peek().is_among("per fixed")) {
      fail_at(peek(), fmt::format("unexpected '{}'", peek().text),
              fmt::format("{} is computed from {}, so it has no value of its own.", name.text,
                          used[0]));
    }
    result.subexpressions.push_back({name.text, std::move(given)});
    subexpressions_.push_back(name.text);
    return;
  }

  Graph graph;
  const auto initial = graph.constant_value(graph.add(given, {}));
  if (!initial) fail_at(start, "the initial value is not finite", declaration_example);
  if (accept("fixed")) return result.constants.push_back({name.text, *initial});
  if (result.parameters.size() == max_parameters) {
    fail_at(name, "too many parameters", fmt::format("The limit is {}.", max_parameters));
  }
  const bool per_channel = accept("per");
  if (per_channel) expect("channel", declaration_example);
  result.parameters.push_back({name.text, *initial, per_channel});
}

// Puts each subexpression after those that it uses, and refuses a name that the body never reaches.
void Parser::put_in_order(Definition& result, const std::vector<Token>& names) const {
  const std::vector<Subexpression> typed = std::exchange(result.subexpressions, {});
  std::set<std::string> started;
  std::set<std::string> finished;
  const std::function<void(const Expression&)> visit = [&](const Expression& expression) {
    for (const std::string& name : variables_in(expression)) {
      if (finished.contains(name)) continue;
      if (!started.insert(name).second) {
        fail_at(*std::ranges::find(names, name, &Token::text),
                fmt::format("'{}' is defined by itself", name), declaration_example);
      }
      const auto found = std::ranges::find(typed, name, &Subexpression::name);
      if (found != typed.end()) {
        visit(found->value);
        result.subexpressions.push_back(*found);
      }
      finished.insert(name);
    }
  };
  visit(result.body);
  for (const Token& name : names) {
    if (finished.contains(name.text)) continue;
    fail_at(name, fmt::format("unused parameter '{}'", name.text), "Use it or remove it.");
  }
}

}  // namespace wick::formula
