#include <algorithm>

#include <wick/tests/apps/program.hpp>

namespace wick::test {
namespace {

TEST_CASE("wick graph writes a model's graph, unfused unless asked") {
  const Workplace place;
  const std::string model = "graph --model resnet8 --activation 'if(x < 0, a*x, x) where a=0.1' ";
  place.run(model + "--out graph.dot");
  const std::string dot = place.read("graph.dot");
  CHECK(dot == place.run(model).out);
  for (const char* part : {R"(images\n[1, 32, 32, 3])", R"(batch_norm\n[1, 8, 8, 64])",
                           R"(layer3.0.act2.a\n[1])", "loss of resnet8 with if(x < 0"}) {
    CHECK_MESSAGE(contains(dot, part), part);
  }
  CHECK_FALSE(contains(dot, "conv_norm_activate"));
  CHECK(contains(place.run(model + "--fused").out, "conv_norm_activate"));

  place.check_refused("graph --out graph.png", "writes a .dot file");
  place.check_refused("graph --model resnet9", "The nearest are 8 and 14");
  place.check_refused("graph --image-size 1000000", "memory");
}

TEST_CASE("wick summary gives the parameters and FLOPs that PyTorch counts") {
  const Workplace place;
  const apps::Json summary = place.json("summary --model resnet20");
  CHECK(summary.at("parameters").get<int64_t>() == 269722);
  CHECK(summary.at("flops").get<int64_t>() == 81102080);
  const std::string table = place.run("summary --image-size 1 --channels 1 --classes 7").out;
  CHECK(contains(table, "[1, 7]"));
}

TEST_CASE("wick trace shows the step that wick train takes, and writes nothing") {
  const Workplace place;
  const std::string run = " --data shades --model resnet8 --batch-size 20 --epochs 2 --seed 3";
  const auto rows = place.json("trace --step 2" + run).get<std::vector<apps::Json>>();
  CHECK(place.list("") == "shades stdout");

  const auto loss = std::ranges::find_if(rows, [](const apps::Json& row) {
    return row.at("operation").get<std::string>() == "cross_entropy";
  });
  REQUIRE(loss != rows.end());
  CHECK(loss->at("norm").get<double>() ==
        doctest::Approx(place.json("train" + run).at("train_loss").get<double>()).epsilon(1e-4));
  CHECK(rows[2].at("layer").get<std::string>() == "act1");
  CHECK(rows[2].at("flat").get<double>() == doctest::Approx(0.5).epsilon(0.1));
  CHECK(rows.back().at("to_parameters").get<double>() > 0);

  CHECK(contains(place.run("trace" + run).out, "to parameters"));
  place.check_refused("trace --step 3" + run, "past the run's last step, 2");
}

TEST_CASE("wick trace --detect-anomaly names the step and the operation of the first NaN") {
  const Workplace place;
  const std::string command = "trace --detect-anomaly --epochs 2" + tiny;
  CHECK(place.json(command).at("steps").get<int64_t>() == 6);
  CHECK(contains(place.run(command + "--step 2").out, "up to step 2."));
  place.check_refused(command + "--activation 'sqrt(x)'",
                      "step 1: activation in act1 produced NaN");
  place.check_refused(command + "--optimizer sgd --lr 1e30", "step 2: ");
}

}  // namespace
}  // namespace wick::test
