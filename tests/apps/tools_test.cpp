#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/run/timing.hpp>
#include <wick/tests/apps/program.hpp>

// wick bench and wick formula, and the commands on a model that is no ResNet.

namespace wick::test {
namespace {

TEST_CASE("wick bench gives a rate that fits its time, and a profile that adds up") {
  const Workplace place;
  const std::string bench = "bench --model resnet8 --batch-size 2 --steps 2 ";
  const apps::Json result = place.json(bench + "--profile");
  CHECK(result.at("images_per_second").get<double>() * result.at("ms_per_step").get<double>() ==
        doctest::Approx(2000));
  double share = 0;
  for (const apps::Json& row : result.at("profile")) share += row.at("share").get<double>();
  CHECK(share == doctest::Approx(1));
  CHECK(contains(result.at("profile").dump(), R"("adam","calls_per_step":1,)"));

  const std::string inference = place.run(bench + "--eval --profile").out;
  CHECK(inference.starts_with("Evaluating resnet8 with relu at batch 2"));
  CHECK_FALSE(contains(inference, "adam"));
  place.check_refused(bench + "--profile --kernels reference", "needs --device cpu");
}

TEST_CASE("wick formula gives values and derivatives") {
  const Workplace place;
  CHECK(place.json("formula 'a*x^2 where a=3' --at -1 2").dump() ==
        R"([{"x":-1.0,"value":3.0,"derivative":-6.0},{"x":2.0,"value":12.0,"derivative":12.0}])");
  CHECK(place.json("formula 'log(x)' --at -1").at(0).at("value") == "nan");
  CHECK(place.run("formula swish").out.starts_with("silu = x*sigmoid(x)\n"));
  place.check_refused("formula 'x +'", "^");
}

TEST_CASE("an equation in a typed comment does not replace the formula") {
  const Workplace place;
  CHECK(place.run("formula 'x*2  # y = x'").out.starts_with("x*2\n"));
  CHECK(place.run("formula 'F.silu(x)  # not = relu'").out == place.run("formula 'F.silu(x)'").out);
  CHECK(place.run("formula 'ReLU #2 = x*2'").out.starts_with("ReLU #2 = x*2\n"));
  CHECK(place.run("formula 'ReLU (new) #2 = x*2'").out.starts_with("ReLU (new) #2 = x*2\n"));
  for (const std::string command : {"graph --model resnet8", "gradcheck"}) {
    CHECK(place.run(command + " --activation 'x*2  # y = x'").out ==
          place.run(command + " --activation 'x*2'").out);
  }
}

// ASan keeps freed memory, and more around each block.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("the memory estimate is above a real step's peak, and by less than a half") {
  const Workplace place;
  const auto peak = [&](const std::string& model, int64_t batch) {
    const auto command = fmt::format("bench --steps 1 --model {} --batch-size {}", model, batch);
    return place.json(command).at("peak_memory_mib").get<double>() * (1 << 20);
  };
  const double program_itself = peak("mlp1x1", 1);
  for (const std::string model : {"resnet20", "mlp16x128"}) {
    apps::RunSettings settings;
    settings.model = model;
    settings.batch_size = settings.train_examples = model[0] == 'r' ? 96 : 2048;
    settings.input_shape = {32, 32, 3};
    settings.outputs = 10;
    const double ratio =
        apps::training_memory(settings, {}) / (peak(model, settings.batch_size) - program_itself);
    CHECK_MESSAGE((ratio > 1 && ratio < 1.5), model, " ", ratio);
  }
}
#endif

// This comes after the test above, since a child process starts with its parent's peak memory.
TEST_CASE("inference is timed on values of the size that a trained network has") {
  apps::RunSettings settings;
  settings.model = "resnet56";
  settings.activation = "cosx";
  settings.input_shape = {32, 32, 3};
  settings.outputs = 10;
  settings.batch_size = settings.train_examples = 2;
  apps::TimedSteps steps(settings, Device::cpu(), false, Pass::inference);
  CHECK(max(abs(steps.trainer().network()(Tensor::randn({2, 32, 32, 3})))).item() < 1000);
}

TEST_CASE("every command takes a multilayer perceptron") {
  const Workplace place;
  const std::string model = " --model mlp2x8 ";
  const std::string run = model + "--data shades --batch-size 8 --epochs 2 ";
  const apps::Json trained = place.json("train --activation prelu --out r" + run);
  CHECK(place.json("eval --data shades --weights r/model.safetensors").at("loss").get<double>() ==
        doctest::Approx(trained.at("test_loss").get<double>()));
  place.write("dot.pgm", dot(9));
  CHECK(place.json("predict dot.pgm --weights r/model.safetensors")[0]["probabilities"].size() ==
        3);
  CHECK(contains(place.read("r/run.json"), "layers.1.act"));

  CHECK(place.json("study --timing-rounds 1" + run).size() == 2);
  CHECK(place.json("search --budget 1 --finalists 1 --seeds 1" + run).at("status") == "done");
  CHECK(contains(place.run("trace" + run).out, "layers.1.fc"));
  CHECK(contains(place.run("graph" + model).out, "layers.0.fc.weight"));
  CHECK(place.json("bench --steps 1" + model).at("images_per_second") > 0);
  CHECK(place.json("summary --model mlp4x512").at("parameters") == 2'366'474);
}

}  // namespace
}  // namespace wick::test
