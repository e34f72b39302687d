#include <doctest/doctest.h>

#include <wick/apps/cli/command_line.hpp>
#include <wick/tests/data/samples.hpp>
#include <wick/wick.hpp>

// A task and a family of one's own, in every command that trains: learning y = sin(x).

namespace wick::test {
namespace {

SharedExamples points(int64_t count, double reach) {
  const Tensor x = unsqueeze(linspace(-reach, reach, count), 1);
  return tensor_examples(x, sin(x));
}

Task sine_regression() {
  const auto objective = [](const Recipe&) {
    return Objective{.loss = [](const Tensor& y, const Tensor& t) { return mse_loss(y, t); },
                     .score = [](const Tensor& y, const Tensor& t) { return abs(y - t); }};
  };
  const auto load = [](const DataRequest& request) {
    const int64_t held_out = request.held_out_of(64);
    return TaskData{.train = points(64, 3),
                    .test = points(25, 2.9),
                    .validation = held_out > 0 ? points(held_out, 2.8) : nullptr,
                    .facts = {.data_checksum = "sine", .input_shape = {1}, .outputs = 1}};
  };
  const auto empty_batch = [](const ModelOptions&, int64_t count) {
    return Minibatch{Tensor::empty({count, 1}), Tensor::empty({count, 1})};
  };
  return {.example = "point",
          .metric = {.name = "error", .higher_is_better = false},
          .objective = objective,
          .load = load,
          .empty_batch = empty_batch,
          .noise = [](const ModelOptions&, int64_t count) { return points(count, 1); }};
}

std::unique_ptr<Module> build_curve(const ModelOptions& options) {
  auto network = std::make_unique<Sequential>();
  network->append<Linear>(1, 16);
  network->append<Activation>(options.activation, 16);
  network->append<Linear>(16, 1);
  return network;
}

int wick_says(std::vector<std::string> words) {
  words.insert(words.begin(), "wick");
  std::vector<char*> arguments(words.size());
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  return run_command_line(static_cast<int>(words.size()), arguments.data());
}

TEST_CASE("a regression task of one's own gets a study, a report and a verdict") {
  add_family({.names = "curve",
              .spell = [](const std::string& name) { return name == "curve" ? name : ""; },
              .build = build_curve,
              .recipe = {.epochs = 12, .batch_size = 16},
              .task = sine_regression()});
  const Scratch place;
  REQUIRE(wick_says({"study", "--data", "sine", "--models", "curve", "--activations", "line = x",
                     "tanh", "--baseline", "line", "--seeds", "3", "--lr", "0.001", "0.05",
                     "--timing-rounds", "1", "--out", place / "s"}) == 0);
  fs::remove(place / "s/report.md");
  REQUIRE(wick_says({"report", place / "s"}) == 0);

  // No line fits a sine, and a lower error is the better one.
  const std::string report = contents_of(place / "s/report.md");
  for (const char* part :
       {"**Tanh** is better than line, with a difference of −", "25 test points"}) {
    CHECK_MESSAGE(report.find(part) != std::string::npos, part);
  }
  const std::string results = contents_of(place / "s/results.csv");
  CHECK(results.find(",test_error,") != std::string::npos);
  for (const char* word : {"accuracy", "image"}) {
    CHECK_MESSAGE((report + results).find(word) == std::string::npos, word);
  }
}

}  // namespace
}  // namespace wick::test
