#include <cmath>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <wick/core/formula.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/core/formula/torch.hpp>
#include <wick/core/support/files.hpp>
#include <wick/tests/support/errors.hpp>

// Formulas against what PyTorch and release 0.1.0 made of them.

using namespace wick;

namespace {

nlohmann::json read_fixture(const std::string& name) {
  return nlohmann::json::parse(read_file(WICK_FIXTURES "/" + name, 1 << 24));
}

// In float64: the value at x, and then the gradients for x and each parameter.
std::vector<double> results_at(const Formula& formula, double x) {
  std::vector<double> results;
  for (const auto* program : {&formula.function()->value, &formula.function()->gradients}) {
    std::vector<double> registers = {x};
    for (const auto& parameter : formula.parameters()) registers.push_back(parameter.initial);
    registers.resize(program->registers(), 1);
    program->run<double>(registers);
    for (const int output : program->outputs) results.push_back(registers[output]);
  }
  return results;
}

// A row's "results" has a list for each x. A null is a result that is not finite.
void check_results(const Formula& formula, const nlohmann::json& xs, const nlohmann::json& row) {
  REQUIRE(row.at("results").size() == xs.size());
  for (size_t i = 0; i < xs.size(); ++i) {
    const auto x = xs[i].get<double>();
    const std::vector<double> results = results_at(formula, x);
    const nlohmann::json& wanted = row.at("results")[i];
    REQUIRE(results.size() == wanted.size());
    for (size_t k = 0; k < results.size(); ++k) {
      INFO(formula.text(), ": result ", k, " at ", x);
      if (wanted[k].is_null()) {
        CHECK_FALSE(std::isfinite(results[k]));
      } else {
        CHECK(results[k] == doctest::Approx(wanted[k].get<double>()).epsilon(1e-6));
      }
    }
  }
}

}  // namespace

TEST_CASE("pasted activations have PyTorch's values and gradients") {
  const nlohmann::json fixture = read_fixture("torch_formulas.json");
  CHECK(fixture.at("pasted").size() >= 40);
  for (const nlohmann::json& row : fixture.at("pasted")) {
    const Formula formula(row.at("formula").get<std::string>());
    check_results(formula, fixture.at("x"), row);
    CHECK(Formula(formula.text()).text() == formula.text());
  }
}

TEST_CASE("the generated modules give wick's values and gradients in PyTorch") {
  const nlohmann::json fixture = read_fixture("torch_formulas.json");
  CHECK(fixture.at("generated").size() >= 30);
  for (const nlohmann::json& row : fixture.at("generated")) {
    const Formula formula(row.at("formula").get<std::string>());
    // If the source changes on purpose, run make_torch_formulas.py again.
    CHECK(formula::torch_source(formula) == row.at("source").get<std::string>());
    check_results(formula, fixture.at("x"), row);
  }
}

TEST_CASE("what release 0.1.0 accepted keeps its text, its name and its meaning") {
  const nlohmann::json fixture = read_fixture("release-1/formulas.json");
  CHECK(fixture.at("formulas").size() >= 50);
  int refused = 0;
  for (const nlohmann::json& row : fixture.at("formulas")) {
    const auto text = row.at("text").get<std::string>();
    const Formula formula = Formula::stored(text);
    CHECK(formula.text() == text);
    CHECK(formula.name() == row.at("name").get<std::string>());
    check_results(formula, fixture.at("x"), row);

    // Typed again, it is the same or is refused.
    std::string again = formula.definition();
    const auto type = [&] { again = Formula(row.at("typed").get<std::string>()).definition(); };
    refused += test::error_of(type) == "no error" ? 0 : 1;
    CHECK(again == formula.definition());
  }
  CHECK(refused == 5);
}
