#include <cmath>
#include <numeric>

#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/data/csv.hpp>
#include <wick/tests/apps/program.hpp>

// What keeps a verdict about the function: its scale, the test set, the rate, and when it is read.

namespace wick::test {
namespace {

const std::string perceptron_study =
    "study --data shades --models mlp2x8 --epochs 1 --batch-size 8 --timing-rounds 0 ";

// The first line that starts so.
std::string line_of(const std::string& text, const std::string& start) {
  const size_t at = text.find(start);
  REQUIRE_MESSAGE(at != std::string::npos, text);
  return text.substr(at, text.find('\n', at) - at);
}

TEST_CASE("the scale gives ReLU's second moment, where there is one") {
  const auto matched = [](const std::string& text) {
    return apps::scaled(text, apps::matching_scale(text).value());
  };
  // The references are SciPy's quad.
  CHECK(apps::matching_scale("silu").value() == doctest::Approx(1.1854875));
  CHECK(apps::matching_scale("exp(x)").value() == doctest::Approx(std::sqrt(0.5 / std::exp(2))));
  CHECK(matched("relu") == "relu");
  CHECK(matched("7*relu(x)") == "1*relu(x)");
  CHECK(matched("mine = a*x where a=2") == "mine = 0.353553*a*x where a=2");
  CHECK(matched("glu(x + 1)") == "glu(0.5*(x + 1))");
  for (const char* text : {"1/x", "1/(x - 0.3)", "log(x)", "exp(x^2/4)"})
    CHECK_FALSE(apps::matching_scale(text).has_value());
}

TEST_CASE("a rescaled ReLU trains as ReLU does, in every family that matches scale") {
  const Workplace place;
  std::string text;
  for (int i = 0; i < 60; ++i) text += fmt::format("line {} of some text\n", i * i);
  place.write("lines.txt", text);
  const apps::Json rows = place.json(
      "study --data shades lines.txt --image-size 32 --context 8 --steps 1 --batch-size 2 --limit "
      "2 "
      "--test-limit 2 --timing-rounds 0 --out s --activations relu '0.3*relu(x)' '7*relu(x)' "
      "--models resnet8 mlp2x8 vit1x32 wrn10-1 gpt1x32 llama1x32 airbench8 mobilenetv2");
  REQUIRE(rows.size() == 24);
  for (size_t i = 0; i < rows.size(); ++i) {
    INFO(rows[i].dump());
    const bool is_as_typed = i % 3 != 0 && rows[i]["model"] == "resnet8";
    CHECK((rows[i]["test_loss"] == rows[i - i % 3]["test_loss"]) != is_as_typed);
  }
  CHECK(rows[4]["activation"] == "0.3*relu(x)");
  CHECK(contains(line_of(place.read("s/report.md"), "| 0.3\\*relu(x) | 0.3"), "| 3.33333 |"));
}

TEST_CASE("a study keeps to the scale that it began with") {
  const Workplace place;
  place.check_refused(perceptron_study + "--activations relu 1/x", "--no-match-scale");
  place.run(perceptron_study + "--activations relu --out matched");
  place.check_refused(perceptron_study + "--no-match-scale --out matched", "started without");
  place.run(perceptron_study + "--activations relu --no-match-scale --out typed");
  CHECK(place.json(perceptron_study + "--activations tanh --out typed")[1]["formula"] == "tanh(x)");
  const apps::Json row = place.json(perceptron_study + "--activations tanh --out matched")[1];
  CHECK(row["formula"] == "1.12609*tanh(x)");
  CHECK(row["folder"] == "mlp2x8-tanh-lr0.001-seed0");
}

TEST_CASE("a search matches scale, unless it began without") {
  const Workplace place;
  const std::string search =
      "search --data shades --model mlp1x4 --epochs 1 --budget 1 --seeds 1 --out ";
  place.run(search + "matched");
  CHECK(contains(place.read("matched/search.json"), "\"1.18"));
  place.check_refused(search + "matched --no-match-scale", "started without");
  place.run(search + "typed --no-match-scale");
  CHECK(contains(place.run(search + "typed").out, " --no-match-scale "));
  CHECK_FALSE(contains(place.read("typed/search.json"), "\"1.18"));
}

TEST_CASE("a run keeps each test example's outcome, and a report says when it lacks them") {
  const Workplace place;
  place.run("study" + tiny + "--epochs 1 --seeds 2 --timing-rounds 0 --out s");
  const apps::RunRecord run = apps::read_study_to_judge(place / "s").runs[0];
  const auto mean = [](const std::vector<float>& each) {
    CHECK(each.size() == 9);
    return std::accumulate(each.begin(), each.end(), 0.0) / 9;
  };
  CHECK(mean(run.outcomes.at(1).scores) == doctest::Approx(run.result()->test_score));
  CHECK(mean(run.outcomes.at(1).losses) == doctest::Approx(run.result()->test_loss));

  CHECK_FALSE(contains(place.run("report s --metric loss --margin 100").out, "no outcome"));
  const auto table = data::parse_csv(place.read("s/comparisons.csv"), ',', true, "");
  REQUIRE(table.size() == 2);
  CHECK(fmt::to_string(fmt::join(table[0], " "))
            .starts_with("activation baseline model data metric seeds difference low high p "
                         "corrected_p verdict"));
  CHECK(fmt::to_string(fmt::join(table[1], " ")).starts_with("silu relu resnet8 shades loss 2 "));
  CHECK(table[1][11] == "same");
  place.check_refused("report s --metric speed", "--metric loss or accuracy");

  fs::remove(place / "s/" + run.folder + "/outcomes.bin");
  CHECK(contains(place.run("report s").out, "no outcome for each test example"));
}

TEST_CASE("--until-settled stops a function whose verdict is in, and the study remembers it") {
  const Workplace place;
  const std::string command =
      perceptron_study + "--activations relu tanh --seeds 6 --metric loss --margin 100 --out s";
  CHECK(place.json(command + " --until-settled").size() == 6);
  CHECK(contains(place.run(command).out, "after 6 of 12 runs"));
  place.check_refused(command + " --shard 0/2", "shards cannot agree");
  CHECK(place.json(command + " --no-until-settled").size() == 12);
  CHECK(apps::read_study(place / "s").looks.empty());
}

TEST_CASE("a study that grows raises the bar, even with a run that was abandoned") {
  const Workplace place;
  place.run(perceptron_study + "--activations relu --seeds 2 --out s");
  fs::remove_all(place / "s/mlp2x8-relu-lr0.001-seed1");
  place.run(perceptron_study + "--activations relu --seed 2 --seeds 1 --out s");
  CHECK(apps::read_study(place / "s").looks.size() == 1);
}

TEST_CASE("--lr-times multiplies each family's rate, and the printed command extends the grid") {
  const Workplace place;
  const Ending first =
      place.run(perceptron_study + "--models wrn10-1 --activations relu --lr-times 1 3 --out s");
  const auto rates = [&](const std::string& model) {
    std::set<double> found;
    for (const apps::RunRecord& run : apps::read_study(place / "s").runs) {
      if (run.settings.model == model) found.insert(run.settings.lr);
    }
    return found;
  };
  CHECK(rates("mlp2x8") == std::set{0.001, 0.003});
  CHECK(rates("wrn10-1") == std::set{0.1, 0.3});
  place.run(line_of(first.out, "study --out s --data shades --models mlp2x8") +
            " --timing-rounds 0");
  CHECK(rates("mlp2x8").size() == 3);
  place.run("study --out s --models vit1x32 --timing-rounds 0");
  CHECK(rates("vit1x32") == std::set{0.001, 0.003});
  place.check_refused("study --lr 1 --lr-times 1", "not both");
}

TEST_CASE("the screen adds its baselines, holds data out, and ends with a command that confirms") {
  const Workplace place;
  const std::string screen =
      "study --preset screen --data shades --image-size 32 --validation 2 --activations tanh "
      "--timing-rounds 0 ";
  const apps::Json runs = place.json(screen + "--dry-run")["runs"];
  REQUIRE(runs.size() == 15);  // there is no text
  CHECK(runs[0]["folder"] == "airbench64-gelu-lr0.24-seed0");
  const std::string out = place.run(screen + "--models mlp1x4 --seeds 1 --out s").out;
  CHECK(
      out.ends_with("wick study --data shades --models mlp1x4 --activations gelu relu tanh "
                    "--baseline gelu relu --seed 1 --seeds 10 --until-settled\n"));
  CHECK(apps::read_study(place / "s").runs[0].hardware[0].precision == Tf32::everywhere);
  place.run(screen + "--models mlp1x4 --seeds 1 --no-tf32 --out exact");
  place.run(screen + "--models mlp1x4 --seeds 2 --out exact");
  CHECK(apps::read_study(place / "exact").runs.back().hardware[0].precision == Tf32::off);

  // The screen of release 0.2.0 goes on as it began.
  fs::copy(WICK_FIXTURES "/release-2/study", place / "old", fs::copy_options::recursive);
  apps::Json file = apps::parse_json(place.read("old/study.json"));
  file["preset"] = "screen";
  place.write("old/study.json", file.dump());
  CHECK(apps::read_study(place / "old").preset == "screen 0.2");
  place.run(
      "study --data shades --epochs 4 --batch-size 64 --schedule cosine --no-augment --limit 10000 "
      "--test-limit 2000 --activations relu --models resnet8 --timing-rounds 0 --out t");
  file = apps::parse_json(place.read("t/study.json"));
  file["preset"] = "screen 0.2";
  place.write("t/study.json", file.dump());
  CHECK(place.json("study --preset screen --data shades --out t --dry-run")["runs"].size() == 54);
}

}  // namespace
}  // namespace wick::test
