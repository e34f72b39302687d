#include <algorithm>
#include <set>
#include <utility>

#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/expression.hpp>
#include <wick/core/formula/lexer.hpp>
#include <wick/core/formula/syntax.hpp>
#include <wick/core/require.hpp>

// Recursive descent, with one function for each line of the grammar:
//
//   definition  = [text "="] (builtin | sum ["where" declaration {"," declaration}])
//   declaration = name "=" sum ["per" "channel"]
//   sum         = product {("+" | "-") product}
//   product     = factor {("*" | "/") factor}
//   factor      = ("+" | "-") factor | atom ["^" factor]
//   atom        = number | variable | "(" sum ")" | call | choice
//   call        = name "(" sum {"," sum} ")"
//   choice      = "if" "(" sum ("<" | "<=" | ">" | ">=") sum "," sum "," sum ")"

namespace wick::formula {
namespace {

using Kind = Expression::Kind;

constexpr std::string_view choice_example = "A choice is written like this: if(x > 0, x, 0.1*x)";

Expression binary(const std::string& sign, Expression left, Expression right) {
  Expression result{Kind::binary, sign, {}};
  result.operands.push_back(std::move(left));
  result.operands.push_back(std::move(right));
  return result;
}

bool is_keyword(const std::string& word) { return word == "where" || word == "per"; }

class Parser {
 public:
  Parser(std::string_view text, std::vector<std::string> variables)
      : source_(text), variables_(std::move(variables)) {
    variables_.emplace_back("pi");
  }

  Expression whole_expression() {
    tokens_ = source_.tokens();
    Expression result = sum();
    expect_end();
    return result;
  }

  Definition definition() {
    Definition result;
    result.name = take_label();
    require(peek().kind != Token::Kind::end,
            "the activation is empty. Give a name, such as relu, or a formula, such as x*tanh(x).");
    drop_outer_parentheses();
    if (result.name.empty() && peek().kind == Token::Kind::name && peek(1).text == "=") {
      result.name = take().text;
      take();
    }
    const bool one_word = peek().kind == Token::Kind::name && peek(1).kind == Token::Kind::end;
    if (const auto builtin = find_builtin(peek().text); builtin && one_word) {
      Definition written_out = parse_definition(builtin->formula);
      written_out.name = result.name;
      written_out.builtin = builtin->name;
      return written_out;
    }

    // The parameters are read first, so that the body knows their names.
    const size_t body = next_;
    while (peek().kind != Token::Kind::end && peek().text != "where") take();
    const size_t where = next_;
    std::vector<Token> names;
    if (accept("where")) {
      do {
        names.push_back(peek());
        result.parameters.push_back(declaration(result.parameters));
      } while (accept(","));
      expect_end();
    }

    next_ = body;
    variables_.emplace_back("x");
    for (const Token& name : names) variables_.push_back(name.text);
    result.body = sum();
    if (next_ != where) expect_end();
    for (const Token& name : names) {
      if (used_.contains(name.text)) continue;
      fail_at(name, fmt::format("unused parameter '{}'", name.text), "Use it or remove it.");
    }
    return result;
  }

 private:
  // Any text can name an activation, as in "Leaky ReLU-6 = …", so it is set aside before the rest
  // becomes tokens. In "a*x, a=1" no activation follows, and "f(x) = …" is no name: both are slips.
  std::string take_label() {
    if (auto [label, rest] = source_.label(); !label.empty() && !label.ends_with("(x)")) {
      tokens_ = source_.tokens(rest);
      if (std::ranges::count(tokens_, "x", &Token::text) > 0 || find_builtin(peek().text)) {
        return label;
      }
    }
    tokens_ = source_.tokens();
    return "";
  }

  Declaration declaration(const std::vector<Declaration>& earlier) {
    const Token& name = take();
    const std::string& word = name.text;
    const char* example = "Declare parameters like this: where a=1, b=0.5 per channel";
    if (name.kind != Token::Kind::name) fail_at(name, "expected a parameter's name", example);
    if (word == "x" || word == "pi" || word == "if" || is_keyword(word) || find_function(word) ||
        find_builtin(word) || word.find('.') != std::string::npos ||
        std::ranges::count(earlier, word, &Declaration::name) > 0) {
      fail_at(name, fmt::format("'{}' cannot name a new parameter", word), "Choose another name.");
    }
    if (earlier.size() == max_parameters) {
      fail_at(name, "too many parameters", fmt::format("The limit is {}.", max_parameters));
    }
    expect("=", example);

    const Token& start = peek();
    Graph graph;
    const auto initial = graph.constant_value(graph.add(sum(), {}));
    if (!initial) fail_at(start, "the initial value is not finite", example);
    const bool per_channel = accept("per");
    if (per_channel) expect("channel", example);
    return {word, *initial, per_channel};
  }

  Expression sum() {
    Expression left = product();
    while (peek().text == "+" || peek().text == "-") {
      const std::string& sign = take().text;
      left = binary(sign, std::move(left), product());
    }
    return left;
  }

  Expression product() {
    Expression left = factor();
    while (peek().text == "*" || peek().text == "/") {
      const std::string& sign = take().text;
      left = binary(sign, std::move(left), factor());
    }
    if (peek().text == "if" && peek(1).text != "(") {  // as in Python's "x if x > 0 else 0"
      fail_at(peek(), "unexpected 'if'", choice_example);
    }
    if (at_operand()) {
      const std::string fixed = source_.with(tokens_[next_ - 1].end, peek().begin, "*");
      fail_at(peek(), "a '*' is missing", "Write: " + fixed);
    }
    return left;
  }

  // Every way to nest passes through here.
  Expression factor() {
    if (depth_++ > max_nesting) {
      fail_at(peek(), "too deeply nested", fmt::format("The limit is {} levels.", max_nesting));
    }
    Expression result;
    if (accept("-")) {
      result = {Kind::negation, "-", {factor()}};
    } else if (accept("+")) {
      result = factor();
    } else {
      result = atom();
      if (accept("^")) result = binary("^", std::move(result), factor());
    }
    --depth_;
    return result;
  }

  Expression atom() {
    if (!at_operand()) fail_at(peek(), "a value is missing", "Put x, a number or a call there.");
    const Token& token = take();
    if (token.kind == Token::Kind::number) return {Kind::number, "", {}, token.number};
    if (token.text == "(") {
      Expression inner = sum();
      expect(")", fmt::format("The '(' at column {} is still open.", token.begin + 1));
      return inner;
    }
    if (std::ranges::count(variables_, token.text) > 0) {
      used_.insert(token.text);
      return {Kind::variable, token.text, {}};
    }
    return token.text == "if" ? choice() : call(token);
  }

  Expression choice() {
    expect("(", choice_example);
    Expression result{Kind::choice, "", {sum()}};
    if (!peek().text.starts_with('<') && !peek().text.starts_with('>')) {
      fail_at(peek(), "expected one of < <= > >=", choice_example);
    }
    result.name = take().text;
    for (const char* separator : {",", ",", ")"}) {
      result.operands.push_back(sum());
      expect(separator, choice_example);
    }
    return result;
  }

  Expression call(const Token& name) {
    Expression result{Kind::call, "", {}};
    int operands = 1;
    if (const auto function = find_function(name.text)) {
      result.name = rule_of(*function).name;
      operands = rule_of(*function).operands;
    } else if (const auto builtin = find_builtin(name.text)) {
      result.name = builtin->name;
      if (!parse_definition(builtin->formula).parameters.empty()) {
        fail_at(name, fmt::format("{}, which has parameters, is part of a formula", result.name),
                "Write it out: " + builtin->formula);
      }
    } else {
      fail_unknown(name);
    }

    const std::string usage = result.name + (operands == 1 ? "(x)" : "(x, 0)");
    if (!accept("(")) fail_without_parentheses(name, result.name, usage);
    for (int i = 1; i <= operands; ++i) {
      result.operands.push_back(sum());
      expect(i < operands ? "," : ")", "It is called like this: " + usage);
    }
    return result;
  }

  // For "cos 2x" the cure is "cos(2*x)".
  [[noreturn]] void fail_without_parentheses(const Token& name, const std::string& function,
                                             const std::string& usage) {
    const Token& after = peek();
    std::vector<std::string> factors;
    while (at_operand()) factors.push_back(print(factor()));
    const std::string call =
        factors.empty() ? usage : fmt::format("{}({})", function, fmt::join(factors, "*"));
    fail_at(after, fmt::format("{} needs parentheses", function),
            "Write: " + source_.with(name.begin, tokens_[next_ - 1].end, call));
  }

  [[noreturn]] void fail_unknown(const Token& name) const {
    const std::string& word = name.text;
    const std::string cause = fmt::format("unknown name '{}'", word);
    const bool alone = next_ == 1 && peek().kind == Token::Kind::end;
    if (word == "e") fail_at(name, cause, "Write exp(x) for e^x.");
    if (word == "ln") fail_at(name, cause, "The natural logarithm is log.");
    if (word == "pow") fail_at(name, cause, "A power is written like this: x^2");
    if (word == "leaky" || word == "Leaky") fail_at(name, cause, "Did you mean leaky_relu?");
    if (next_ == 1 && peek(1).text == "x" && peek(3).text == "=") {
      fail_at(name, cause, "Write: " + source_.with(name.end, peek(2).end, ""));  // for "f(x) = …"
    }
    if (const std::string stem = word.substr(0, word.size() - 1);
        word.ends_with('x') && find_function(stem) && peek().text != "(") {
      fail_at(name, cause, "Write: " + source_.with(name.begin, name.end, stem + "(x)"));
    }

    std::vector<std::string> known = alone ? builtin_names() : variables_;
    for (const auto& names : {function_names(), builtin_names()}) {
      if (peek().text == "(") known.insert(known.end(), names.begin(), names.end());
    }
    if (const auto nearest = nearest_name(word, known)) {
      fail_at(name, cause, fmt::format("Did you mean {}?", *nearest));
    }
    if (alone) fail_at(name, cause, fmt::format("The built-ins are {}.", fmt::join(known, ", ")));
    if (peek().text == "(") {
      fail_at(name, cause, fmt::format("The functions are {}.", fmt::join(function_names(), ", ")));
    }
    fail_at(name, cause, fmt::format("To learn it as a parameter, add: where {}=1", word));
  }

  // A command line needs them around "(-a*x where a=1)".
  void drop_outer_parentheses() {
    if (peek().text != "(") return;
    int open = 0;
    for (size_t i = 0; i + 1 < tokens_.size(); ++i) {
      if (tokens_[i].text == "(") ++open;
      if (tokens_[i].text == ")") --open;
      if ((open == 0) != (i + 2 == tokens_.size())) return;
    }
    tokens_.erase(tokens_.end() - 2);
    tokens_.erase(tokens_.begin());
  }

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }

  const Token& take() {
    const Token& token = peek();
    ++next_;
    return token;
  }

  bool accept(std::string_view text) {
    const bool found = peek().text == text;
    if (found) take();
    return found;
  }

  void expect(std::string_view text, std::string_view cure) {
    if (!accept(text)) fail_at(peek(), fmt::format("expected '{}'", text), cure);
  }

  void expect_end() const {
    if (peek().kind == Token::Kind::end) return;
    fail_at(peek(), fmt::format("unexpected '{}'", peek().text),
            peek().text == ")" ? "It closes nothing."
                               : "A whole formula looks like this: mine = x*tanh(a*x) where a=1");
  }

  bool at_operand() const {
    return peek().kind == Token::Kind::number || peek().text == "(" ||
           (peek().kind == Token::Kind::name && !is_keyword(peek().text));
  }

  [[noreturn]] void fail_at(const Token& token, std::string_view cause,
                            std::string_view cure) const {
    source_.fail_at(token.begin, cause, cure);
  }

  Source source_;
  std::vector<Token> tokens_;
  std::vector<std::string> variables_;
  std::set<std::string> used_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace

Definition parse_definition(std::string_view text) { return Parser(text, {}).definition(); }

Expression parse_expression(std::string_view text, const std::vector<std::string>& variables) {
  return Parser(text, variables).whole_expression();
}

}  // namespace wick::formula
