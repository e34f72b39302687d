#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/report/sections.hpp>
#include <wick/core/formula/syntax.hpp>

// Formulas as LaTeX.

namespace wick::apps::report {
namespace {

using formula::Expression;

// "alpha_p" is α with the index p, and "p1" is p with the index 1.
std::string typeset_variable(const std::string& name) {
  static const std::set<std::string> greek = {"alpha", "beta",  "gamma",  "delta", "epsilon", "eta",
                                              "theta", "kappa", "lambda", "mu",    "nu",      "pi",
                                              "rho",   "sigma", "tau",    "phi",   "omega"};
  const auto word = [](const std::string& text) {
    if (greek.contains(text)) return "{\\" + text + "}";
    if (text.size() == 1 && std::isalnum(static_cast<unsigned char>(text[0])) != 0) return text;
    return "\\mbox{\\textit{" + escape_latex(text) + "}}";
  };
  const size_t split = name.find_first_of("_0123456789", 1);
  if (split == std::string::npos) return word(name);
  const std::string index = name.substr(name[split] == '_' ? split + 1 : split);
  const bool is_number = index.find_first_not_of("0123456789") == std::string::npos;
  return fmt::format("{}_{{{}}}", word(name.substr(0, split)), is_number ? index : word(index));
}

// To six digits, where the table of a paper has no use for more.
std::string typeset_number(double value) {
  std::string digits = fmt::format("{:.6g}", value);
  const size_t e = digits.find('e');
  if (e == std::string::npos) return digits;
  return fmt::format("{{{}\\times10^{{{}}}}}", digits.substr(0, e),
                     std::stoi(digits.substr(e + 1)));
}

std::string typeset(const Expression& e);

// How tightly an expression holds together as it is typeset, loosest first.
enum class Binding { cases, sum, product, atom };

Binding binding_of(const Expression& e) {
  using enum Expression::Kind;
  if (e.kind == choice) return Binding::cases;
  if (e.kind == negation || (e.kind == number && e.number < 0)) return Binding::sum;
  if (e.kind == binary) return e.name == "+" || e.name == "-" ? Binding::sum : Binding::product;
  const bool has_exponent = (e.kind == call && e.name == "exp") ||
                            (e.kind == number && typeset_number(e.number).starts_with('{'));
  return has_exponent ? Binding::product : Binding::atom;
}

std::string typeset_at_least(Binding least, const Expression& e) {
  return binding_of(e) >= least ? typeset(e) : "\\left(" + typeset(e) + "\\right)";
}

std::string typeset_binary(const std::string& sign, const Expression& a, const Expression& b) {
  if (sign == "/") return fmt::format("\\frac{{{}}}{{{}}}", typeset(a), typeset(b));
  if (sign == "^") return fmt::format("{}^{{{}}}", typeset_at_least(Binding::atom, a), typeset(b));
  const std::string right = typeset_at_least(Binding::product, b);
  if (sign != "*") return typeset_at_least(Binding::sum, a) + sign + right;
  // Side by side, a number and a fraction would read as one number.
  const bool needs_dot = right.starts_with("\\frac") ||
                         right.find_first_of("0123456789") == right.find_first_not_of('{');
  return typeset_at_least(Binding::product, a) + (needs_dot ? "\\cdot " : "\\,") + right;
}

std::string typeset_call(const std::string& name, const std::vector<Expression>& operands) {
  std::vector<std::string> texts;
  texts.reserve(operands.size());
  for (const Expression& operand : operands) texts.push_back(typeset(operand));
  if (name == "sqrt") return "\\sqrt{" + texts[0] + "}";
  if (name == "abs") return "\\left|" + texts[0] + "\\right|";
  if (name == "relu") return "\\mathrm{max}{\\left(" + texts[0] + ",\\,0\\right)}";
  if (name == "exp") return "e^{" + texts[0] + "}";
  if (name == "expm1") return "\\left(e^{" + texts[0] + "}-1\\right)";
  const std::string function =
      name == "sigmoid" ? "\\sigma" : "\\mathrm{" + escape_latex(name) + "}";
  return fmt::format("{}{{\\left({}\\right)}}", function, fmt::join(texts, ",\\,"));
}

// A choice in the last branch of another goes on in the same list of cases.
std::string typeset_cases(const Expression& first) {
  static const std::map<std::string, std::string> relations = {
      {"<=", "\\le "}, {">=", "\\ge "}, {"==", "="}, {"!=", "\\ne "}};
  std::string rows;
  const Expression* e = &first;
  for (; e->kind == Expression::Kind::choice; e = &e->operands[3]) {
    rows += fmt::format(
        R"({} & \mbox{{if }}{}{}{}\\ )", typeset(e->operands[2]), typeset(e->operands[0]),
        relations.contains(e->name) ? relations.at(e->name) : e->name, typeset(e->operands[1]));
  }
  return R"(\left\{\begin{array}{@{}l@{\quad}l@{}})" + rows + typeset(*e) +
         R"( & \mbox{otherwise}\end{array}\right.)";
}

std::string typeset(const Expression& e) {
  using enum Expression::Kind;
  if (e.kind == number) return typeset_number(e.number);
  if (e.kind == variable) return typeset_variable(e.name);
  if (e.kind == negation) return "-" + typeset_at_least(Binding::product, e.operands[0]);
  if (e.kind == binary) return typeset_binary(e.name, e.operands[0], e.operands[1]);
  return e.kind == call ? typeset_call(e.name, e.operands) : typeset_cases(e);
}

}  // namespace

std::string typeset(const Formula& formula) {
  if (formula.definition().size() > 240) return "";
  const formula::Definition definition = formula::parse_definition(formula.definition());
  std::vector<std::string> declared;
  const auto declare = [&](const std::string& name, const std::string& value, const char* note) {
    declared.push_back(fmt::format("${}={}${}", typeset_variable(name), value, note));
  };
  for (const auto& [name, initial, per_channel] : definition.parameters) {
    declare(name, typeset_number(initial), per_channel ? " per channel" : "");
  }
  for (const formula::Declaration& constant : definition.constants) {
    declare(constant.name, typeset_number(constant.initial), " fixed");
  }
  for (const auto& [name, value] : definition.subexpressions) declare(name, typeset(value), "");
  const std::string gate = typeset(definition.body);
  const std::string body =
      definition.is_gated ? R"($\mathrm{glu}\left()" + gate + R"(\right)$)" : "$" + gate + "$";
  return declared.empty() ? body : fmt::format("{} where {}", body, fmt::join(declared, ", "));
}

}  // namespace wick::apps::report
