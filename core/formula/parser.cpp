#include <limits>

#include <fmt/format.h>

#include <wick/core/formula/parser.hpp>
#include <wick/core/support/text.hpp>

namespace wick::formula {
namespace {

using Kind = Expression::Kind;

constexpr std::string_view choice_example = "A choice is written like this: if(x > 0, x, 0.1*x)";

bool is_comparison(const Token& token) { return token.is_among("< <= > >="); }

bool is_number(const Expression& e, double value) {
  return e.kind == Kind::number && e.number == value;
}

// One comparison, if(a < b, 1, 0), or several that must all hold: if(a < b, if(c < d, 1, 0), 0).
bool is_condition(const Expression& e) {
  return e.kind == Kind::choice && is_number(e.operands[3], 0) &&
         (is_number(e.operands[2], 1) || is_condition(e.operands[2]));
}

void require_also(Expression& condition, Expression other) {
  if (condition.kind == Kind::choice) return require_also(condition.operands[2], std::move(other));
  condition = std::move(other);
}

Expression compare(const std::string& sign, Expression left, Expression right) {
  Expression result = binary(sign, std::move(left), std::move(right));
  result.kind = Kind::choice;
  result.operands.push_back(number(1));
  result.operands.push_back(number(0));
  return result;
}

Expression choose(Expression condition, Expression yes, Expression no) {
  if (condition.operands[2].kind == Kind::choice) {
    condition = compare(">", std::move(condition), number(0));
  }
  condition.operands[2] = std::move(yes);
  condition.operands[3] = std::move(no);
  return condition;
}

}  // namespace

Expression binary(const std::string& sign, Expression left, Expression right) {
  Expression result{Kind::binary, sign, {}};
  result.operands.push_back(std::move(left));
  result.operands.push_back(std::move(right));
  return result;
}

Expression call_of(const std::string& function, Expression operand) {
  Expression result{Kind::call, function, {}};
  result.operands.push_back(std::move(operand));
  return result;
}

Parser::Parser(std::string_view text, const std::vector<std::string>& variables, bool is_stored)
    : source_(text), tokens_(source_.tokens()), variables_(variables), is_stored_(is_stored) {
  for (const std::string& name : variables) meanings_[name] = {variable(name)};
}

Expression Parser::value() {
  Expression first = sum();
  if (!accept("if")) return first;
  Expression test = required_condition();
  expect("else", choice_example);
  return choose(std::move(test), std::move(first), value());
}

// Without a comparison, this is any value.
Expression Parser::condition() {
  Expression result = value();
  if (is_comparison(peek())) {
    Expression left = std::exchange(result, number(1));
    while (is_comparison(peek())) {
      const Token& sign = take();
      Expression right = sum();
      // The middle of a < b < c is copied, so nested chains would double in size at each level.
      if (is_comparison(peek()) && print(right).size() > max_length / 2) {
        fail_at(sign, "too long for the middle of a comparison", "Name it with where.");
      }
      Expression before = std::exchange(left, right);
      require_also(result, compare(sign.text, std::move(before), std::move(right)));
    }
  }
  if (peek().text == "==" || peek().text == "!=") {
    fail_at(peek(), "expected one of < <= > >=",
            "Write abs(a - b) <= 0 for a == b, and abs(a - b) > 0 for a != b.");
  }
  if (is_condition(result) && (accept("&") || accept("and"))) {
    require_also(result, required_condition());
  }
  return result;
}

Expression Parser::required_condition() {
  Expression result = condition();
  if (!is_condition(result)) fail_at(peek(), "expected one of < <= > >=", choice_example);
  return result;
}

Expression Parser::sum() {
  Expression left = product();
  while (peek().text == "+" || peek().text == "-") {
    const std::string& sign = take().text;
    left = binary(sign, std::move(left), product());
  }
  return left;
}

Expression Parser::product() {
  Expression left = factor();
  while (peek().text == "*" || peek().text == "/" || at_unwritten_product()) {
    if (at_unwritten_product()) check_unwritten_product();
    const std::string sign = at_unwritten_product() ? "*" : take().text;
    const size_t operand = next_;
    left = binary(sign, std::move(left), factor());
    if (sign == "/" && at_unwritten_product()) fail_two_readings(operand);
  }
  return left;
}

// Every way to nest brackets passes through here.
Expression Parser::factor() {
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
    while (peek().is_among(". ⁽") && !peek(1).is_among(R"(\\ \end)")) {
      const Token& sign = take();
      result = sign.text == "." ? method(std::move(result))
                                : binary("^", std::move(result), bracketed(sign));
    }
    if (accept("^")) result = binary("^", std::move(result), exponent());
  }
  --depth_;
  return result;
}

Expression Parser::exponent() {
  const size_t first = next_;
  Expression result = factor();
  if (at_unwritten_product() &&
      !(last().closes() && (tokens_[first].opens() || tokens_[first].text == "\\frac"))) {
    fail_two_readings(first);
  }
  return result;
}

Expression Parser::atom() {
  if (!at_operand()) fail_at(peek(), "a value is missing", "Put x, a number or a call there.");
  if (peek().kind == Token::Kind::name) return named();
  const Token& token = take();
  if (token.kind == Token::Kind::number) return literal(token);
  if (token.text == "\\begin") return cases();
  if (token.text == "\\frac") {
    constexpr std::string_view cure = R"(Write both parts in braces: \frac{a}{b})";
    Expression above = braced(cure);
    return binary("/", std::move(above), braced(cure));
  }
  if (token.text == "|") return absolute(token);
  return token.text == "√" ? root(token) : bracketed(token);
}

Expression Parser::literal(const Token& token) const {
  if (peek().text.starts_with('.') && peek().begin == token.end) {
    fail_at(peek(), "a stray '.'", "A number is written like 2, 0.5 or 1e-3.");
  }
  const std::string& text = token.text;
  const double value = parse_double(text).value_or(0);
  const bool vanishes = value == 0 && text.find_first_of("123456789") < text.find('e');
  if (vanishes || value > std::numeric_limits<float>::max()) {
    fail_at(token, fmt::format("the number {} is out of range", text),
            "Formulas run in float32, which ends at 3.4e38.");
  }
  return number(value);
}

Expression Parser::braced(std::string_view cure) {
  expect("{", cure);
  return bracketed(last());
}

// LaTeX's rows of "value & condition". The last one holds wherever no other does.
Expression Parser::cases() {
  const std::string cure = fmt::format(
      R"(Of LaTeX's environments only cases is read, with two rows or more like x & x > 0 \\. {})",
      choice_example);
  for (const char* word : {"{", "cases", "}"}) expect(word, cure);
  std::vector<std::pair<Expression, Expression>> rows;
  for (bool has_more = true; has_more;) {
    Expression result = value();
    accept(",");
    expect("&", cure);
    if (peek().is_among("if for")) take();
    const bool is_rest = accept("otherwise") || accept("else");
    rows.emplace_back(is_rest ? number(1) : required_condition(), std::move(result));
    if (peek().is_among(", . ;")) take();
    has_more = accept(R"(\\)") && !is_rest && peek().text != "\\end";
  }
  if (rows.size() < 2) fail_at(peek(), "a row is missing", cure);
  for (const char* word : {"\\end", "{", "cases", "}"}) expect(word, cure);

  Expression result = std::move(rows.back().second);
  for (rows.pop_back(); !rows.empty(); rows.pop_back()) {
    result = choose(std::move(rows.back().first), std::move(rows.back().second), std::move(result));
  }
  return result;
}

Expression Parser::bracketed(const Token& opening) {
  const bool outer = std::exchange(inside_bars_, false);
  Expression inner = condition();
  inside_bars_ = outer;
  const char* closing = opening.text == "{" ? "}" : ")";
  expect(opening.text == "[" ? "]" : closing,
         fmt::format("The '{}' at column {} is still open.", opening.text, opening.begin + 1));
  return inner;
}

Expression Parser::absolute(const Token& opening) {
  const bool outer = std::exchange(inside_bars_, true);
  Expression inner = sum();
  inside_bars_ = outer;
  if (is_condition(inner)) {  // as in PyTorch's (x < -1) | (x > 1)
    fail_at(opening, "'|' cannot join comparisons",
            "Write if(a < b, yes, if(c < d, yes, no)) for (a < b) | (c < d).");
  }
  expect("|", fmt::format("The '|' at column {} is still open.", opening.begin + 1));
  if (at_unwritten_product() && holds("|", next_)) {
    fail_at(last(), "this '|' could open or close", "Write abs(…) in place of each pair.");
  }
  return call_of("abs", std::move(inner));
}

// Pasted text has lost the line that showed how far a root reaches.
Expression Parser::root(const Token& sign) {
  const Token& first = peek();
  if (first.text == "√") fail_at(first, "a root of a root needs parentheses", "Write √(√x).");
  if (first.text == "[" && sign.end > sign.begin + 1) {  // \sqrt[3]{x}
    fail_at(first, "only the square root is known", "Write x^(1/3) for a cube root.");
  }
  Expression operand = atom();
  const bool goes_on = peek().is_among("+ - / ^ ⁽") || at_unwritten_product();
  if (first.opens() || !goes_on) return call_of("sqrt", std::move(operand));

  const auto up_to_here = [&] {
    return source_.with(sign.end, last().end, "(" + source_.slice(sign.end, last().end) + ")");
  };
  const std::string short_reading = up_to_here();
  for (int open = 0; !at_end_of_body(); take()) {
    if (open == 0 && (peek().closes() || peek().is_among(", ; \n"))) break;
    if (peek().opens()) ++open;
    if (peek().closes()) --open;
  }
  fail_at(sign, "it is unclear where the root ends",
          fmt::format("Put parentheses around all that it covers, as in {} or {}", short_reading,
                      up_to_here()));
}

Expression Parser::choice() {
  expect("(", choice_example);
  const bool outer = std::exchange(inside_bars_, false);
  Expression test = required_condition();
  expect(",", choice_example);
  Expression yes = value();
  expect(",", choice_example);
  Expression no = value();
  expect(")", choice_example);
  inside_bars_ = outer;
  return choose(std::move(test), std::move(yes), std::move(no));
}

bool Parser::at_operand() const {
  const Token& token = peek();
  if (token.kind == Token::Kind::name) return !at_where() && token.text != "per";
  return token.kind == Token::Kind::number || token.is_among("( [ { | √ \\frac \\begin");
}

// Whether the operand just read has another right after it, as in 2x or x(1 + x).
bool Parser::at_unwritten_product() const {
  if (peek().is_among("if else and fixed")) return false;
  return at_operand() && !(peek().text == "|" && inside_bars_);
}

// Refuses what may as well be something other than a product.
void Parser::check_unwritten_product() const {
  const auto refuse = [&](std::string_view other_reading) {
    fail_at(peek(), "an operator is missing",
            fmt::format("{} For a product, write: {}", other_reading,
                        source_.with(last().end, peek().begin, "*")));
  };
  if (peek().kind == Token::Kind::number) refuse("A power needs its ^.");
  if (last().kind == Token::Kind::number && last().text.find('e') != std::string::npos) {
    refuse("A power of e is written like this: 2*e^(-2*x).");
  }
  const size_t index = peek(1).text == "-" ? 2 : 1;
  if (peek().text == "[" && peek(index).kind == Token::Kind::number &&
      peek(index + 1).text == "]") {
    refuse("A formula works on one element, so it has no indices.");
  }
  if (peek().text == "(" && peek(1).kind == Token::Kind::number && peek(2).text == ")" &&
      (peek(3).kind == Token::Kind::end || peek(3).is_among("where , \n"))) {
    refuse("If this is the equation's number, leave it out.");
  }
  if (peek().text == "(" && std::ranges::count(subexpressions_, last().text) > 0) {
    refuse(fmt::format("{} is a value, and takes no argument.", last().text));
  }
}

// For 1/2x and e^2x. The divisor or exponent starts at the token `operand`, and has just been read.
void Parser::fail_two_readings(size_t operand) {
  const size_t begin = tokens_[operand].begin;
  const size_t end = last().end;
  const Token& next = peek();
  factor();
  const std::string both =
      fmt::format("({}*{})", source_.slice(begin, end), source_.slice(next.begin, last().end));
  fail_at(next, "there are two readings",
          fmt::format("Write {} or {}", source_.with(end, next.begin, "*"),
                      source_.with(begin, last().end, both)));
}

bool Parser::accept(std::string_view text) {
  const bool found = peek().text == text;
  if (found) take();
  return found;
}

void Parser::expect(std::string_view text, std::string_view cure) {
  if (!accept(text)) fail_at(peek(), fmt::format("expected '{}'", text), cure);
}

void Parser::expect_end() const {
  if (peek().kind == Token::Kind::end) return;
  std::string_view cure = "A whole formula looks like this: mine = x*tanh(a*x) where a=1";
  if (peek().closes()) cure = "It closes nothing.";
  if (is_comparison(peek())) cure = "A comparison goes in parentheses, like this: x*(x > 0)";
  const bool is_break = peek().text == "\n";
  fail_at(
      peek(),
      is_break ? "another line follows the result" : fmt::format("unexpected '{}'", peek().text),
      cure);
}

}  // namespace wick::formula
