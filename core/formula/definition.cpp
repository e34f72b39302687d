#include <cctype>
#include <functional>
#include <set>

#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/expression.hpp>
#include <wick/core/formula/parser.hpp>
#include <wick/core/formula/pasted.hpp>
#include <wick/core/require.hpp>

// The parts of a definition around its body: the name before it, and the declarations after it.

namespace wick::formula {
namespace {

constexpr std::string_view declaration_example =
    "Declare names like this: where a=1, b=0.5 per channel, c=2 fixed, t=exp(x)";

// Whether the text is a named formula as files store it. Any # is then part of its name.
bool is_as_stored(std::string_view text) {
  try {
    const Definition found = Parser(text, {"x"}).definition();
    return text == found.name + " = " + (found.builtin.empty() ? print(found) : found.builtin);
  } catch (const Error&) {
    return false;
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

Definition parse_definition(std::string_view text) {
  Parser as_typed(text, {"x"});  // which refuses a text that is too long
  if (text.find('#') != std::string_view::npos && is_as_stored(text)) return as_typed.definition();
  return Parser(without_latex(without_statements(text)), {"x"}).definition();
}

std::string without_comment(std::string_view typed) {
  if (!is_as_stored(typed)) return std::string(typed);
  try {
    std::string code = without_statements(typed);
    parse_definition(code);
    return code;
  } catch (const Error&) {
    return std::string(typed);  // as in "ReLU (new) #2 = relu", where no formula precedes the #
  }
}

Expression parse_expression(std::string_view text, const std::vector<std::string>& variables) {
  return Parser(text, variables).whole_expression();
}

Expression Parser::whole_expression() {
  tokens_ = source_.tokens();
  Expression result = value();
  expect_end();
  return result;
}

Definition Parser::definition() {
  Definition result;
  result.name = take_label();
  require(peek().kind != Token::Kind::end,
          "the activation is empty. Give a name, such as relu, or a formula, such as x*tanh(x).");
  drop_outer_parentheses();
  if (result.name.empty() && peek().kind == Token::Kind::name && peek(1).text == "=") {
    result.name = take().text;
    take();
  }
  body_ = next_;
  if (auto written_out = lone_name()) {
    written_out->name = result.name;
    return *written_out;
  }

  // The declarations are read first, so that the body knows their names.
  next_ = body_;
  while (!at_end_of_body()) take();
  const size_t where = next_;
  const std::vector<Token> names = declared_names(where);
  for (const Token& name : names) variables_.push_back(name.text);
  if (accept("where")) {
    do {
      declaration(result);
    } while (accept(","));
    expect_end();
  }

  next_ = body_;
  if (!is_variable("return")) accept("return");
  if (peek().text == "lambda" && peek(1).text == "x" && peek(2).text == ":") next_ += 3;
  body_ = next_;
  result.body = value();
  if (next_ != where) expect_end();
  put_in_order(result, names);
  return result;
}

// Any text can name an activation, as in "Leaky ReLU-6 = …", so it is set aside before the rest
// becomes tokens. "f(x) = …" is named f. In "a*x, a=1" no activation follows, so that is a slip.
std::string Parser::take_label() {
  if (auto [label, rest] = source_.label(); !label.empty()) {
    tokens_ = source_.tokens(rest);
    const bool reads_x = std::ranges::count(tokens_, "x", &Token::text) > 0;
    const bool names_function = label.ends_with("(x)");
    const bool is_of_other = label.size() > 3 && label.ends_with(')') && label.end()[-3] == '(';
    if (!names_function &&
        (reads_x || is_of_other || find_builtin(peek().text) || peek(1).text == ".")) {
      return label;
    }
    if (label.find('=') != std::string::npos && label.find("(x)") != std::string::npos) {
      source_.fail_at(rest - 1, "a second equation",
                      "Keep one, and declare its parts like this: x*t where t=tanh(a*x), a=1");
    }
    if (names_function) {
      label.erase(label.find("(x)"));
      return label.erase(label.find_last_not_of(' ') + 1);
    }
  }
  tokens_ = source_.tokens();
  return "";
}

// A command line needs them around "(-a*x where a=1)".
void Parser::drop_outer_parentheses() {
  if (peek().text != "(") return;
  int open = 0;
  for (size_t i = 0; i + 1 < tokens_.size(); ++i) {
    if (tokens_[i].text == "(" || tokens_[i].text == "⁽") ++open;
    if (tokens_[i].text == ")") --open;
    if ((open == 0) != (i + 2 == tokens_.size())) return;
  }
  tokens_.erase(tokens_.end() - 2);
  tokens_.erase(tokens_.begin());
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
  Definition result = parse_definition(builtin ? builtin->formula : function->name + "(x)");
  if (!function->is_spelling) result.builtin = function->name;
  return result;
}

// The names before each "=" outside parentheses. A declaration may use one that comes later.
std::vector<Token> Parser::declared_names(size_t where) const {
  std::vector<Token> names;
  int open = 0;
  for (size_t i = where + 1; i + 1 < tokens_.size(); ++i) {
    const Token& name = tokens_[i];
    if (name.text == "(" || name.text == "⁽") ++open;
    if (name.text == ")") --open;
    if (open != 0 || name.kind != Token::Kind::name || tokens_[i + 1].text != "=") continue;

    // A function's name is allowed, so that a new function cannot change a stored formula.
    const std::string& word = name.text;
    if (is_variable(word) || word == "if" || word == "where" || word == "per" ||
        word.find('.') != std::string::npos || std::ranges::count(names, word, &Token::text) > 0) {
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
    if (peek().text == "per" || peek().text == "fixed") {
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
