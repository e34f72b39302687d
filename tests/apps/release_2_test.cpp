#include <sstream>

#include <wick/tests/apps/program.hpp>

// What release 0.2.0 stored. The losses are those that it gave when it went on with these files,
// so they also show that every run still has its own pictures in each split.

namespace wick::test {
namespace {

class SecondRelease : public Workplace {
 public:
  SecondRelease() { fs::copy(WICK_FIXTURES "/release-2", *this / "", fs::copy_options::recursive); }

  // Trains to the end of the second epoch, and then for a third.
  void check_goes_on(const std::string& command, double second_loss, double third_loss) const {
    const std::string train = "train --batch-size 4 --schedule constant --warmup 0 " + command;
    const Ending resumed = run(train + " --epochs 2 --json");
    CHECK(contains(resumed.err, "Resuming after epoch 1"));
    check_near(apps::parse_json(resumed.out).at("test_loss"), second_loss);
    check_near(json(train + " --epochs 3").at("test_loss"), third_loss);
  }

  // Processors round differently.
  static void check_near(const apps::Json& value, double released) {
    CHECK(value.get<double>() == doctest::Approx(released).epsilon(1e-4));
  }
};

const std::string stored_pictures_run =
    "--data pets --model mlp1x4 --activation lsilu --image-size 6 --validation 3 --out pictures";

TEST_CASE("release 2: a run on a folder of pictures resumes and extends") {
  const SecondRelease place;
  place.check_goes_on(stored_pictures_run, 0.7627618908882141, 0.7579230666160583);
  const apps::Json done = place.json(
      "train --batch-size 4 --schedule constant --warmup 0 --epochs 3 " + stored_pictures_run);
  SecondRelease::check_near(done.at("validation_loss"), 0.4175691604614258);
}

TEST_CASE("release 2: a transformer keeps its patches") {
  const SecondRelease place;
  SecondRelease::check_near(place.json("eval --weights patches --data pets").at("loss"),
                            0.17848291993141174);
  place.check_goes_on("--data pets --model vit1x32 --image-size 19 --out patches",
                      0.056320372968912125, 0.026075517758727074);
}

TEST_CASE("release 2: a fine-tune resumes and extends, and its first weights keep their score") {
  const SecondRelease place;
  place.check_goes_on("--data farm --init first --lr 0.01 --out tuned", 0.9423835873603821,
                      0.8575241565704346);
  SecondRelease::check_near(place.json("eval --weights first --data pets").at("loss"),
                            0.7300079464912415);
}

TEST_CASE("release 2: a study of two data sets and two families takes more seeds and epochs") {
  const SecondRelease place;
  const std::string results = place.read("study/results.csv");
  place.run("report study");
  // Columns are only ever added, at the end.
  std::istringstream rows_now(place.read("study/results.csv"));
  std::istringstream rows_then(results);
  for (std::string now, then; std::getline(rows_then, then);) {
    std::getline(rows_now, now);
    CHECK(now.starts_with(then + ","));
  }

  const auto loss_of = [](const apps::Json& rows, const std::string& folder) {
    for (const apps::Json& row : rows) {
      if (row.at("folder") == folder) return row.at("test_loss");
    }
    return apps::Json();
  };
  const std::string study = "study --out study --timing-rounds 0 --data shades pets ";
  apps::Json rows = place.json(study + "--seeds 3");
  CHECK(rows.size() == 24);
  SecondRelease::check_near(loss_of(rows, "shades-77e749-vit1x32-relu-lr0.001-seed2"), 1.02680499);
  SecondRelease::check_near(loss_of(rows, "pets-2b5508-mlp1x4-lsilu-lr0.001-seed2"), 1.01981068);
  SecondRelease::check_near(loss_of(rows, "pets-2b5508-vit1x32-relu-lr0.001-seed2"), 0.48131841);

  rows = place.json(study + "--models mlp1x4 --epochs 2");
  SecondRelease::check_near(loss_of(rows, "pets-2b5508-mlp1x4-relu-lr0.001-seed0"), 0.97484910);
  SecondRelease::check_near(loss_of(rows, "shades-77e749-mlp1x4-lsilu-lr0.001-seed0"), 1.19072934);
  // It had shown its verdicts once before, and has now done so three times.
  CHECK(apps::parse_json(place.read("study/study.json")).at("looks").size() == 3);
}

TEST_CASE("release 2: a search is complete as it is, and takes more seeds") {
  const SecondRelease place;
  const std::string search =
      "search --out search --data pets --model mlp1x4 --image-size 6 --batch-size 4 --epochs 6 "
      "--budget 2 --finalists 1 --validation 4 ";
  const std::string finalists = place.read("search/finalists.csv");
  CHECK_FALSE(contains(place.run(search + "--seeds 2").err, "run 31"));
  CHECK(place.read("search/finalists.csv") == finalists);
  const std::string log = place.run(search + "--seeds 3").err;
  CHECK(contains(log, "run 33"));
  CHECK_FALSE(contains(log, "run 34"));
  CHECK(contains(place.read("search/finalists.csv"), "relu,relu(x),3,done,0.5,0.715"));
}

}  // namespace
}  // namespace wick::test
