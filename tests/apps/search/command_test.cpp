#include <algorithm>

#include <wick/apps/experiment/json.hpp>
#include <wick/tests/apps/program.hpp>

namespace wick::test {
namespace {

// A full run is 16 steps.
const std::string tiny_search =
    "search --data shades --model resnet8 --batch-size 8 --validation 12 --epochs 16 "
    "--finalists 2 --seeds 2 ";

// The lines of a CSV file without their last column, which holds seconds.
std::string untimed(const std::string& csv) {
  std::string rest;
  for (size_t start = 0, end = 0; (end = csv.find('\n', start)) != std::string::npos;) {
    rest += csv.substr(start, csv.rfind(',', end) - start) + '\n';
    start = end + 1;
  }
  return rest;
}

// What was trained, in order.
std::string trials_in(const Workplace& place, const std::string& folder) {
  std::string trials;
  const apps::Json journal = apps::parse_json(place.read(folder + "/search.json"));
  for (const apps::Json& trial : journal.at("trials")) {
    for (const char* key : {"formula", "seed", "steps"}) trials += trial.at(key).dump() + " ";
    trials += '\n';
  }
  return trials;
}

TEST_CASE("a search leaves its results, and a study command that runs") {
  const Workplace place;
  const apps::Json result = place.json(tiny_search + "--strategy random --budget 3 --out out");
  CHECK(place.list("out") ==
        ".generated.json candidates.csv finalists.csv report.html search.json");
  CHECK(result.at("status").get<std::string>() == "done");
  CHECK(result.at("candidates").get<int64_t>() >= 16);
  CHECK(result.at("full_runs").get<double>() <= 3);
  CHECK(place.read("out/candidates.csv").starts_with("name,formula,status,validation_accuracy,"));
  CHECK(std::ranges::count(place.read("out/finalists.csv"), '\n') == 1 + 4 * 2);
  for (const char* part : {"Finalists", "id=\"functions\"", "id=\"losses\"", "id=\"best\"",
                           "Components", "wick study --data shades"}) {
    CHECK_MESSAGE(contains(place.read("out/report.html"), part), part);
  }

  const std::string study =
      result.at("study").get<std::string>().substr(std::string("wick").size());
  const auto runs = place.json(study + " --seeds 1 --epochs 1 --timing-rounds 0");
  const auto& finalists = result.at("finalists");
  REQUIRE(runs.size() == finalists.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    CHECK(runs[i].at("formula").get<std::string>() ==
          finalists[i].at("formula").get<std::string>());
    CHECK(runs[i].at("seed").get<int64_t>() == 3);
  }
}

TEST_CASE("a final is the run that wick train makes") {
  const Workplace place;
  const std::string recipe = tiny + "--validation 2 --epochs 4 --schedule cosine ";
  place.run("search --budget 1 --finalists 1 --seeds 1 --out out" + recipe);
  CHECK(contains(place.read("out/search.json"), "everywhere"));
  const apps::Json run = place.json("train --tf32 --activation silu --seed 1" + recipe);
  CHECK(contains(place.read("out/finalists.csv"), fmt::format("silu,x*sigmoid(x),1,done,{},{},",
                                                              run.at("test_accuracy").get<double>(),
                                                              run.at("test_loss").get<double>())));
}

TEST_CASE("a search's page names no absolute path") {
  const Workplace place;
  place.run("search --model mlp1x4 --epochs 1 --budget 1 --seeds 1 --out out --data " +
            place / "shades");
  CHECK(contains(place.read("out/report.html"), "wick study --data shades "));
}

TEST_CASE("changing the test labels changes no choice") {
  const Workplace place;
  const std::string command = tiny_search + "--budget 5 --out ";
  place.run(command + "true");
  place.write("shades/t10k-labels-idx1-ubyte", idx({9}, {2, 0, 1, 2, 0, 1, 2, 0, 1}));
  place.run(command + "false");
  CHECK(trials_in(place, "true") == trials_in(place, "false"));
  CHECK(untimed(place.read("true/candidates.csv")) == untimed(place.read("false/candidates.csv")));
  CHECK(untimed(place.read("true/finalists.csv")) != untimed(place.read("false/finalists.csv")));
}

TEST_CASE("a search that is killed resumes to the same result, and trains nothing twice") {
  for (const std::string strategy : {"controller", "evolution"}) {
    INFO(strategy);
    const Workplace place;
    const std::string command = tiny_search + "--budget 8 --strategy " + strategy + " --out ";
    place.run(command + "alone");
    for (const auto& [after, signal] : {std::pair{"run 20 ", SIGKILL}, {"run 50 ", SIGTERM}}) {
      Process process = place.start(command + "killed");
      REQUIRE(process.wait_for(after));
      CHECK(process.stop(signal).status == -signal);
    }
    CHECK(contains(place.read("killed/report.html"), "has not finished"));
    CHECK(!contains(place.run(command + "killed").err, "run 50 "));

    CHECK(trials_in(place, "alone") == trials_in(place, "killed"));
    for (const std::string file : {"/candidates.csv", "/finalists.csv"}) {
      CHECK(untimed(place.read("alone" + file)) == untimed(place.read("killed" + file)));
    }
  }
}

TEST_CASE("a higher budget extends a search to what it would have been") {
  const Workplace place;
  place.run(tiny_search + "--budget 1 --out raised");
  CHECK(!contains(place.run(tiny_search + "--budget 3 --out raised").err, "run 1 "));
  place.run(tiny_search + "--budget 3 --out whole");
  CHECK(untimed(place.read("raised/candidates.csv")) ==
        untimed(place.read("whole/candidates.csv")));
}

TEST_CASE("--minutes stops even a run that is under way") {
  const Workplace place;
  const apps::Json result = place.json(tiny_search + "--epochs 1000000 --minutes 0.002 --out out");
  CHECK(result.at("status").get<std::string>() == "unfinished");
  CHECK(contains(place.read("out/report.html"), "has not finished"));
}

TEST_CASE("candidates that diverge are recorded") {
  const Workplace place;
  const apps::Json result =
      place.json(tiny_search + "--optimizer sgd --lr 1e300 --budget 1 --out out");
  CHECK(result.at("finalists").empty());
  CHECK(contains(place.read("out/candidates.csv"), "relu,relu(x),diverged,nan,"));
  CHECK(contains(place.read("out/report.html"), "there are no finalists"));
}

TEST_CASE("a search refuses what it cannot honour, and loses nothing") {
  const Workplace place;
  const std::string command = tiny_search + "--budget 1 --out out ";
  place.check_refused(command + "--validation 0", "held-out");
  place.check_refused(command + "--init weights", "--init");
  place.check_refused(command + "--minutes 0", "above 0");
  place.check_refused(command + "--units 3", "at most 2");

  place.write("theirs/candidates.csv", "mine");
  place.check_refused(command + "--out theirs", "not wick's to replace");
  CHECK(place.read("theirs/candidates.csv") == "mine");

  place.run(command);
  const std::string journal = place.read("out/search.json");
  for (const std::string flag : {"--units", "--epochs", "--seed", "--lr"}) {
    place.check_refused(command + flag + " 1", flag);
  }
  place.check_refused("train --out out" + tiny, "holds a search");
  place.check_refused(command + "--strategy random", "--strategy evolution");
  CHECK(place.read("out/search.json") == journal);

  place.write("out/search.json", R"({"format_version": 99})");
  place.check_refused(command, "needs a later wick");
  place.write("out/search.json", journal.substr(0, journal.size() / 2));
  place.check_refused(command, "search.json");
}

}  // namespace
}  // namespace wick::test
