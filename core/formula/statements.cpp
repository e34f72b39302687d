#include <wick/core/formula/parser.hpp>
#include <wick/core/require.hpp>

// A body as Python has it. Each name that a statement assigns is replaced by its value wherever it
// is read, so the statements become one expression.

namespace wick::formula {

bool Parser::at_header(size_t ahead) const {
  return peek(ahead).is_among("def lambda") && peek(ahead + 1).kind == Token::Kind::name &&
         holds(":", next_ + ahead);
}

// "def f(self, x: Tensor, a=0.5) -> Tensor:" or "lambda x:". A default is a constant, unless
// `where` declares that name. The input is the parameter called x, or else the only one without a
// value.
void Parser::header() {
  const Token& start = take();
  if (start.text == "def") next_ += 2;
  const std::string closing = start.text == "def" ? ")" : ":";
  meanings_.erase("x");
  meanings_.erase("input");
  std::vector<std::string> inputs;
  do {
    const std::string& name = take().text;
    for (int open = 0; !at_end_of_body() && (open > 0 || !peek().is_among(", = " + closing));) {
      open += int{peek().opens()} - int{peek().closes()};  // a type
      take();
    }
    Meaning meaning{variable(name)};
    meaning.fault = fmt::format("Give it a default. To learn it, add: where {}=1", name);
    if (!accept("=")) {
      if (name != "self" && name != "ctx" && (name == "x" || !is_variable(name)))
        inputs.push_back(name);
    } else if (peek().kind == Token::Kind::quoted || peek().is_among("True False None")) {
      take();
      meaning.fault = "Write its value in its place.";
    } else {
      meaning = {value()};
    }
    meanings_.emplace(name, std::move(meaning));
  } while (accept(",") && peek().text != closing);
  expect(closing, "A function starts like this: def f(x):");
  while (last().text != ":" && !at_end_of_body()) take();

  const auto named =
      std::ranges::find_if(inputs, [](auto& name) { return name == "x" || name == "input"; });
  if (named == inputs.end() && inputs.size() != 1) {
    fail_at(start, "it is unclear which parameter is the input", "Call it x.");
  }
  meanings_[named == inputs.end() ? inputs[0] : *named] = {variable("x")};
}

Expression Parser::body() {
  if (at_header()) header();
  bool has_statements = false;
  while (peek().kind == Token::Kind::name && peek(1).is_among("= += -= *= /= ^=")) {
    const Token& name = peek();
    Expression result = assignment();
    if (!accept("\n") && !accept(";")) return result;
    meanings_[name.text] = {std::move(result)};
    meanings_[name.text].assignment = &name;
    unread_.insert(&name);
    subexpressions_.push_back(name.text);
    reads_.clear();
    has_statements = true;
  }
  const bool returns = !is_variable("return") && accept("return");
  if (!returns && (has_statements || holds("\n", next_) || holds(";", next_))) {
    fail_at(peek(), "cannot read the line",
            "Paste one formula, or assignments to plain names and then a return. For a branch, use "
            "torch.where.");
  }
  body_ = next_;
  return value();
}

Expression Parser::assignment() {
  const Token& name = take();
  const Token& sign = take();
  if (sign.text == "=") return condition();
  if (!meanings_.contains(name.text)) fail_unknown(name);
  Expression before = read(name);
  Expression operand = condition();
  overwrite(before,
            "An assignment such as += has changed it under another name. Write y = y + (…).");
  return binary(sign.text.substr(0, 1), std::move(before), std::move(operand));
}

Expression Parser::read(const Token& name) {
  const Meaning& meaning = meanings_.at(name.text);
  if (!meaning.fault.empty()) {
    fail_at(name, fmt::format("the value of '{}' is unclear", name.text), meaning.fault);
  }
  unread_.erase(meaning.assignment);
  reads_.push_back(meaning.text);
  size_t length = 0;
  for (const std::string& text : reads_) length += text.size();
  require(length <= 2 * max_length,
          "written as one expression, these statements have over {} characters", max_length);
  return meaning.value;
}

// Python changes a tensor under all its names, and an expression cannot, so they may not be read.
void Parser::overwrite(const Expression& value, std::string_view fault) {
  const std::string text =
      print(value.name == "detach" && !value.operands.empty() ? value.operands[0] : value);
  for (auto& [name, meaning] : meanings_) {
    if (meaning.text == text || meaning.text == "detach(" + text + ")") meaning.fault = fault;
  }
}

}  // namespace wick::formula
