#include <optional>

#include <wick/core/formula.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/core/formula/syntax.hpp>

// Text becomes tokens (lexer.cpp), then a tree (parser.cpp), then a graph that is simplified and
// differentiated (expression.cpp), and last the programs that kernels run (compiler.cpp).

namespace wick {

struct Formula::Parsed {
  std::string name;
  std::string text;
  std::string definition;
  std::vector<Parameter> parameters;
  std::shared_ptr<const formula::Function> function;
  std::optional<Formula> gate;
};

Formula::Formula(std::string_view text) : Formula(formula::parse_typed(text)) {}

Formula Formula::stored(std::string_view text) { return Formula(formula::parse_definition(text)); }

Formula::Formula(const formula::Definition& typed) {
  auto parsed = std::make_shared<Parsed>();

  parsed->definition = print(typed);
  for (const auto& [name, initial, per_channel] : typed.parameters) {
    parsed->parameters.push_back({name, initial, per_channel});
  }

  const std::string unnamed = shortest_spelling(typed);
  parsed->name = typed.name.empty() ? unnamed : typed.name;
  parsed->text = typed.name.empty() ? unnamed : typed.name + " = " + unnamed;
  // Files store this spelling, so it too must be within the limits.
  formula::parse_definition(parsed->text);

  if (typed.is_gated) {
    formula::Definition gate = typed;
    gate.name.clear();
    gate.is_gated = false;
    parsed->gate = Formula(gate);
  }
  parsed->function = parsed->gate ? parsed->gate->function() : formula::compile(typed);
  parsed_ = std::move(parsed);
}

const std::string& Formula::name() const { return parsed_->name; }
const std::string& Formula::text() const { return parsed_->text; }
const std::string& Formula::definition() const { return parsed_->definition; }
const std::vector<Formula::Parameter>& Formula::parameters() const { return parsed_->parameters; }
bool Formula::is_gated() const { return parsed_->gate.has_value(); }
Formula Formula::gate() const { return parsed_->gate.value_or(*this); }

const std::shared_ptr<const formula::Function>& Formula::function() const {
  return parsed_->function;
}

}  // namespace wick
