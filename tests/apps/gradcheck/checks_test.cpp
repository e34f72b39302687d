#include <algorithm>

#include <wick/apps/cli/gradcheck/checks.hpp>
#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

TEST_CASE("every operation, layer and built-in activation passes the gradient check") {
  const auto checks = apps::library_checks(device);
  CHECK(checks.size() > 60);
  for (const apps::Check& check : checks) {
    CAPTURE(check.name);
    const GradcheckResult result = check.run();
    CHECK_MESSAGE(result.passed, result.message);
    CHECK(result.checked > 0);
  }
}

TEST_CASE("an activation is checked away from its kinks") {
  const Values samples = apps::smooth_samples(Formula("maxsig"), {}, 5000);
  REQUIRE(samples.size() == 5000);
  const auto within = [&](double distance) {
    return std::ranges::count_if(samples,
                                 [&](double x) { return std::abs(x - 0.659046) < distance; });
  };
  CHECK(within(0.009) == 0);
  CHECK(within(0.03) > 0);

  for (const char* text : {"log(x)", "1/x", "abs(x)^0.5", "abs(a)*x where a=0", "max(x, x)",
                           "a*relu(x - b) where a=1 per channel, b=0"}) {
    CHECK_MESSAGE(apps::activation_check(Formula(text), device).run().passed, text);
  }
  CHECK_ERROR("not finite", apps::activation_check(Formula("log(-1 - x^2)"), device).run());
}
