#include <string>

#include <wick/tests/apps/program.hpp>

// What the training commands do with a formula's name and parameters.

namespace wick::test {
namespace {

const std::string tiny_training =
    " --data shades --model mlp1x4 --batch-size 8 --schedule constant ";

}  // namespace

TEST_CASE("a run and a study say what a formula learns") {
  const Workplace place;
  for (const std::string command : {"train --out r", "study --timing-rounds 0 --out s"}) {
    const auto said = place.run(command + tiny_training +
                                "--epochs 1 --activation 'f(x) = xσ(βx) where β = 1.7'");
    CHECK(contains(said.err, "f learns beta in each layer, starting from 1.7"));
  }
}

TEST_CASE("a name that needs quotes is stored without them, and its study and run go on") {
  const Workplace place;
  const std::string activation = R"(--activation '"x*2  # y" = x*x' )";
  place.run("study --timing-rounds 0 --out s --epochs 1" + tiny_training + activation);
  CHECK(contains(place.read("s/study.json"), R"("x*2  # y = x*x")"));
  CHECK(place.json("study --out s --seeds 2").at(0).at("activation") == "x*2  # y");

  place.run("train --out r --epochs 1" + tiny_training + activation);
  place.run("train --out r --epochs 2" + tiny_training + activation);
  CHECK(contains(place.read("r/run.json"), R"("x*2  # y = x*x")"));
  for (const std::string command : {"train --out t", "study --out t"}) {
    place.check_refused(command + tiny_training + "--activation 'x*t, t = exp(x)'",
                        "double quotes");
  }
}

}  // namespace wick::test
