#include <wick/tests/apps/program.hpp>

// What the user gave is used, or refused with the cause.

namespace wick::test {
namespace {

const std::string perceptron = " --data shades --model mlp1x4 --batch-size 8 ";

TEST_CASE("a warm-up longer than the run is refused, and the cure works") {
  const Workplace place;
  for (const std::string command : {"train", "study", "search"}) {
    place.check_refused(command + perceptron + "--epochs 2 --warmup 500", "such as --warmup 5%.");
  }
  CHECK_FALSE(fs::exists(place / "runs"));
  place.run("train" + perceptron + "--epochs 2 --warmup 5%");
  place.run("train" + perceptron + "--epochs 2 --warmup 2");
}

TEST_CASE(
    "a study takes no second version of a data set, even for a family that reads it otherwise") {
  const Workplace place;
  fs::copy(WICK_FIXTURES "/release-2", place / "", fs::copy_options::recursive);
  const std::string study = "study --data pets --activations relu --epochs 1 --timing-rounds 0 ";
  place.run(study + "--models mlp1x4 --image-size 6 --out new");
  place.run(study + "--models vit1x32 --image-size 8 --out new");
  place.run(study + "--models resnet8 --image-size 8 --seeds 1 --out study --dry-run");

  fs::remove(place / "pets/cat/5.ppm");
  for (const std::string folder : {"new", "study"}) {
    place.check_refused(study + "--models resnet8 --image-size 12 --out " + folder,
                        "has a data set called pets already, with other contents");
  }
}

TEST_CASE("a run keeps which picture went where, and a study keeps that once for all its runs") {
  const Workplace place;
  fs::copy(WICK_FIXTURES "/release-2/farm", place / "farm", fs::copy_options::recursive);
  const std::string flags = " --data farm --model mlp1x4 --image-size 6 --epochs 1";
  place.run("train --out run" + flags);
  place.run("study --out study --timing-rounds 0" + flags);
  CHECK(contains(place.list("run"), "manifest-"));
  CHECK(contains(place.list("study"), "manifest-"));
  CHECK_FALSE(contains(place.list("study/mlp1x4-relu-lr0.001-seed0"), "manifest-"));
}

TEST_CASE("a family that joins a frozen study needs weights, and is not frozen at random ones") {
  const Workplace place;
  place.run("train --epochs 1 --out first" + perceptron);
  place.run("study --init first --freeze --epochs 1 --timing-rounds 0 --out s" + perceptron);
  place.check_refused("study --models resnet8 --out s", "need --init");
}

TEST_CASE("a warm-up that is a share of the run gives each length a folder of its own") {
  const Workplace place;
  for (const std::string epochs : {"2", "4"}) {
    place.run("train --schedule constant --warmup 50% --epochs " + epochs + perceptron);
  }
  CHECK(std::ranges::count(place.list("runs"), ' ') == 1);
}

TEST_CASE("report --json reads a study that cannot be written to") {
  const Workplace place;
  const apps::Json rows = place.json("study --out s --epochs 1 --timing-rounds 0" + perceptron);
  fs::remove(place / "s/report.md");
  fs::permissions(place / "s", fs::perms::owner_read | fs::perms::owner_exec);
  // Root may write anywhere, unless it gives that power up.
  const std::string launcher = geteuid() == 0 ? "setpriv --bounding-set -dac_override" : "";
  const Ending ending = Process(place / "", "report s --json", "", launcher).finish();
  fs::permissions(place / "s", fs::perms::owner_all);
  REQUIRE_MESSAGE(ending.status == 0, ending.err);
  CHECK(apps::parse_json(ending.out) == rows);
  CHECK_FALSE(fs::exists(place / "s/report.md"));
}

TEST_CASE("a stored activation whose name could be part of an equation keeps its meaning") {
  const Workplace place;
  const std::string study = "study --out s --timing-rounds 0";
  place.run(study + " --epochs 1 --no-match-scale --activations relu 'odd = sigmoid(x)'" +
            perceptron);
  for (const auto& file : fs::recursive_directory_iterator(place / "s")) {
    if (file.path().extension() != ".json") continue;
    std::string text = contents_of(file.path());
    for (size_t at = 0; (at = text.find("odd =")) != std::string::npos;) text.replace(at, 3, "x *");
    write_file(file.path(), text);
  }
  const apps::Json rows = place.json(study + " --seeds 2");
  REQUIRE(rows.size() == 4);
  CHECK(rows[3].at("activation") == "x *");
  CHECK(rows[3].at("formula") == "sigmoid(x)");
}

}  // namespace
}  // namespace wick::test
