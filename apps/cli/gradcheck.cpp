#include <stdexcept>

#include <fmt/format.h>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/gradcheck/checks.hpp>
#include <wick/apps/cli/output.hpp>

namespace wick::apps {
namespace {

void run_checks(const std::vector<Check>& checks, bool json) {
  std::vector<Json> rows;
  int failures = 0;
  for (const Check& check : checks) {
    const GradcheckResult result = check.run();
    if (!result) ++failures;
    rows.push_back(Json::object({{"name", check.name},
                                 {"passed", result.passed},
                                 {"checked", result.checked},
                                 {"largest_error", result.largest_error},
                                 {"message", result.message}}));
    if (json) continue;
    if (result) {
      fmt::print("ok      {:<26} {:>4} derivatives, largest relative error {:.1e}\n", check.name,
                 result.checked, result.largest_error);
    } else {
      fmt::print("FAILED  {:<26} {}\n", check.name, result.message);
    }
  }

  if (json) print_json(rows);
  if (failures > 0) {
    throw std::runtime_error(
        fmt::format("{} of {} gradient checks failed", failures, checks.size()));
  }
  if (!json && checks.size() > 1) fmt::print("All {} gradient checks passed.\n", checks.size());
}

}  // namespace

void declare_gradcheck(Command& command) {
  command.describe("Compare gradients with finite differences, in float64",
                   "wick gradcheck\nwick gradcheck --activation 'x*tanh(a*x) where a=1'");
  auto& activation = command.keep<std::string>();
  command
      .flag("--activation", &activation, "Check this alone, instead of every operation and layer")
      .takes_formulas();
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] {
    run_checks(command.given("--activation")
                   ? std::vector{activation_check(Formula::stored(activation), command.device())}
                   : library_checks(command.device()),
               command.json());
  });
}

}  // namespace wick::apps
