#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <wick/core/formula/functions.hpp>
#include <wick/core/formula/lexer.hpp>
#include <wick/core/formula/syntax.hpp>

// Recursive descent, with one function for each line of the grammar. The other notations, such as
// Python's and LaTeX's, become the same few kinds of Expression, so a formula is printed in wick's.
//
//   definition  = [text "="] (function | "glu" "(" function ")" | gated unit)
//   function    = builtin | body ["where" declaration {"," declaration}]
//   body        = [header] {assignment (";" | line break)} (assignment | ["return"] value)
//   header      = ("def" name "(" parameters ")" | "lambda" parameters) ":"
//   assignment  = name ("=" | "+=" | "-=" | "*=" | "/=" | "**=") condition
//   declaration = name "=" value ["per" "channel" | "fixed"]
//
//   value       = sum ["if" condition "else" value]
//   condition   = value {("<" | "<=" | ">" | ">=") sum} [("&" | "and") condition]
//   sum         = product {("+" | "-") product}
//   product     = factor {["*" | "/"] factor}
//   factor      = ("+" | "-") factor | atom {superscript | "." call} ["^" factor]
//   atom        = number | "(" condition ")" | "|" sum "|" | "√" atom | named
//               | "\frac" "{" condition "}" "{" condition "}" | "\begin{cases}" rows "\end{cases}"
//
//   named       = {library "."} (variable | "e" "^" factor | choice | call)
//   choice      = ("if" | "where") "(" condition "," value "," value ")"
//   call        = name "(" argument {"," argument} ")"
//   argument    = [name "="] condition
//
// A comparison is the choice between 1 and 0.

namespace wick::formula {

class Parser {
 public:
  Parser(std::string_view text, const std::vector<std::string>& variables, bool is_stored = false);

  Definition definition();
  Expression whole_expression();

 private:
  // definition.cpp: what surrounds the body
  std::string take_label();
  size_t label_end() const;
  bool is_part_of_equation(size_t end) const;
  size_t drop_outer_parentheses();
  bool take_gate();
  std::optional<Definition> lone_name();
  std::vector<Token> declared_names(size_t where) const;
  void declaration(Definition& result);
  void put_in_order(Definition& result, const std::vector<Token>& names) const;

  // statements.cpp: a body as Python has it
  bool at_header(size_t ahead = 0) const;
  void header();
  Expression body();
  Expression assignment();
  Expression read(const Token& name);
  void overwrite(const Expression& value, std::string_view fault);

  // parser.cpp: operators
  Expression value();
  Expression condition();
  Expression required_condition();
  Expression sum();
  Expression product();
  Expression factor();
  Expression exponent();
  Expression atom();
  Expression bracketed(const Token& opening);
  Expression literal(const Token& token) const;
  Expression braced(std::string_view cure);
  Expression cases();
  Expression absolute(const Token& opening);
  Expression root(const Token& sign);
  Expression choice();
  bool at_operand() const;
  bool at_unwritten_product() const;
  void check_unwritten_product() const;
  [[noreturn]] void fail_two_readings(size_t operand);

  // calls.cpp: names
  struct Call;
  std::string take_library();
  Expression named();
  Expression layer(Call& called, bool starts_body);
  Expression euler(const Token& e, bool from_library);
  Expression method(Expression receiver);
  Expression call(Call& call);
  Expression power_of_function(const Token& name);
  void argument(Call& call);
  bool take_setting(Call& call, const std::string& keyword);
  Expression bind(Call& call) const;
  void check_meaning(const Call& call);
  void check_overwriting(const Token& name, const Expression& input);
  [[noreturn]] void fail_without_parentheses(const Token& name, const Callable& function);

  // hints.cpp
  [[noreturn]] void fail_unknown(const Token& name) const;
  std::optional<std::string> as_product(const Token& name) const;

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  const Token& last() const { return tokens_[std::min(next_, tokens_.size()) - 1]; }
  const Token& take() {
    ++next_;
    return last();
  }
  bool accept(std::string_view text);
  void expect(std::string_view text, std::string_view cure);
  void expect_end() const;
  [[noreturn]] void fail_at(const Token& token, std::string_view cause,
                            std::string_view cure) const {
    source_.fail_at(token.begin, cause, cure);
  }

  bool is_variable(const std::string& name) const {
    return name == "pi" || std::ranges::count(variables_, name) > 0;
  }
  // A "(" makes it NumPy's function instead.
  bool at_where() const { return peek().text == "where" && peek(1).text != "("; }
  bool at_end_of_body() const { return peek().kind == Token::Kind::end || at_where(); }
  bool holds(std::string_view text, size_t from = 0) const {
    return std::ranges::count(&tokens_[std::min(from, tokens_.size() - 1)], &tokens_.back(), text,
                              &Token::text) > 0;
  }
  bool has_input() const { return holds("x") || holds("input") || holds(":"); }

  // What a name stands for: a variable for itself, and an assigned name for its value.
  struct Meaning {
    Expression value;
    std::string text = print(value);  // by which two names for one tensor are known
    const Token* assignment = nullptr;
    std::string fault = {};  // why it cannot be used, if so
  };

  Source source_;
  std::vector<Token> tokens_;
  std::vector<std::string> variables_;
  std::map<std::string, Meaning> meanings_;
  std::vector<std::string> subexpressions_;  // the names that `where` or a statement gives to one
  std::vector<std::string> reads_;           // the text of each name that this statement has used
  std::set<const Token*> unread_;            // the assignments that nothing has used yet
  bool is_stored_;                           // and so written by wick, which means what it says
  size_t next_ = 0;
  size_t body_ = 0;  // the body's first token
  int depth_ = 0;
  bool inside_bars_ = false;  // so that a "|" after an operand closes an absolute value
};

inline Expression number(double value) { return {Expression::Kind::number, "", {}, value}; }
inline Expression variable(const std::string& name) {
  return {Expression::Kind::variable, name, {}};
}
Expression binary(const std::string& sign, Expression left, Expression right);
Expression call_of(const std::string& function, Expression operand);

// Each variable in the expression, as often as it occurs. pi is none.
std::vector<std::string> variables_in(const Expression& expression);

}  // namespace wick::formula
