#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/layers/weights.hpp>
#include <wick/tests/apps/program.hpp>

// What release 0.1.0 stored. The numbers and names here are those that it gave.

namespace wick::test {
namespace {

const std::string adam_flags = tiny + "--activation lsilu ";
const std::string sgd_flags = tiny +
                              "--activation silu --optimizer sgd --lr 0.01 --weight-decay 0.0005 "
                              "--schedule cosine --validation 4 --epochs 2 ";

class ReleasedFiles : public Workplace {
 public:
  ReleasedFiles() { fs::copy(WICK_FIXTURES "/release-1", *this / "", fs::copy_options::recursive); }

  double train_loss(const std::string& run, size_t epoch) const {
    return apps::read_run(*this / run).value().metrics.at(epoch - 1).train_loss;
  }
};

// Processors round differently.
doctest::Approx as_released(double value) { return doctest::Approx(value).epsilon(1e-4); }

TEST_CASE("a released run with Adam and learnable parameters resumes and extends") {
  const ReleasedFiles place;
  CHECK(contains(place.run("train --epochs 2 --out adam" + adam_flags).err, "after epoch 1"));
  CHECK(place.train_loss("adam", 2) == as_released(1.5688573360443114));
  CHECK(apps::read_run(place / "adam")->metrics[1].test_loss == as_released(1.0257574783431158));
  CHECK(contains(place.run("train --epochs 3 --out adam" + adam_flags).err, "after epoch 2"));
  CHECK(place.train_loss("adam", 3) < place.train_loss("adam", 2));
}

TEST_CASE("a released run with SGD, a schedule and held-out images resumes") {
  const ReleasedFiles place;
  CHECK(contains(place.run("train --out sgd" + sgd_flags).err, "after epoch 1"));
  const apps::EpochRecord last = apps::read_run(place / "sgd").value().metrics.at(1);
  CHECK(last.train_loss == as_released(1.2592113018035889));
  CHECK(last.validation_loss == as_released(0.9176428318023682));
}

TEST_CASE("a released checkpoint is not taken for that of a new run") {
  const ReleasedFiles place;
  place.run("train --epochs 1 --out new" + adam_flags);
  place.write("new/checkpoint.safetensors", place.read("adam/checkpoint.safetensors"));
  place.check_refused("train --epochs 2 --out new" + adam_flags, "belongs to another run");
}

TEST_CASE("a released model file gives the score that it gave") {
  const ReleasedFiles place;
  const apps::Json score = place.json("eval --weights adam/model.safetensors --data shades");
  CHECK(score.at("loss").get<double>() == as_released(1.062752366065979));
}

TEST_CASE("a released study takes more seeds, and more epochs from a checkpoint") {
  const ReleasedFiles place;
  const std::string study = "study --out study --timing-rounds 0" + tiny;
  place.run("report study");
  CHECK(contains(place.run(study + "--activations relu lsilu --epochs 1 --seeds 3").err,
                 "4 finished, 2 to train"));

  const std::string run = "study/resnet8-lsilu-lr0.001-seed0";
  fs::copy(place / "adam/checkpoint.safetensors", place / run);  // it had these very bits
  CHECK(contains(place.run("train --epochs 2 --out " + run + adam_flags).err, "after epoch 1"));
  CHECK(place.train_loss(run, 2) == as_released(1.5688573360443114));
}

TEST_CASE("a released search is complete as it is, and takes more seeds") {
  const ReleasedFiles place;
  const std::string search =
      "search --out search --epochs 6 --budget 2 --finalists 1 --validation 4" + tiny;
  const std::string finalists = place.read("search/finalists.csv");
  CHECK_FALSE(contains(place.run(search + "--seeds 2").err, "run 31"));
  CHECK(place.read("search/finalists.csv") == finalists);
  const std::string log = place.run(search + "--seeds 3").err;
  CHECK(contains(log, "run 33"));
  CHECK_FALSE(contains(log, "run 34"));
}

TEST_CASE("the same settings get the default folder that the release gave them") {
  const std::pair<std::string, std::string> folders[] = {
      {"train --epochs 1" + tiny, "resnet8-relu-lr0.001-seed0-c1336f"},
      {"train" + sgd_flags, "resnet8-silu-lr0.01-seed0-a8ad65"},
      {"train --epochs 1 --activation 'x*tanh(x)' --no-mirror --seed 3 --limit 16" + tiny,
       "resnet8-x_tanh_x-1c37943fbd-lr0.001-seed3-980ed7"},
      {"train --data shades --epochs 1 --init adam/model.safetensors",
       "resnet8-lsilu-lr0.001-seed0-d1de84"},
      {"study --epochs 1 --timing-rounds 0" + tiny, "study-9fbef6"},
      {"study --epochs 1 --timing-rounds 0 --lr 0.01 0.02" + tiny, "study-a53db1"},
      {"search --epochs 2 --budget 1 --finalists 1 --seeds 1" + tiny,
       "evolution-2units-2epochs-3ed9fb"}};
  const ReleasedFiles place;
  for (const auto& [command, folder] : folders) {
    fs::remove_all(place / "runs");
    // The release mirrored all data by default.
    place.run(command + (contains(command, "--no-mirror") ? "" : " --mirror"));
    CHECK(place.list("runs") == "shades-" + folder);
  }
}

TEST_CASE("--out opens a released run, though pictures are now read otherwise") {
  const ReleasedFiles place;
  for (int i = 0; i < 12; ++i) {
    std::string picture = "P5 7 5 255\n";
    for (int k = 0; k < 35; ++k) picture += static_cast<char>((i * 17 + k * k) % 251);
    place.write(fmt::format("pets/{}/{}.pgm", i % 2 == 0 ? "cat" : "dog", i), picture);
  }
  const std::string command = "train --data pets --model resnet8 --image-size 4 --epochs 1";
  const std::string released = "runs/" + place.list("runs");
  CHECK(contains(place.run(command + " --out " + released).err, "finished already"));
  place.run(command + " --out new");
  CHECK(apps::read_run(place / "new")->settings.data_checksum !=
        apps::read_run(place / released)->settings.data_checksum);

  // Its held-out pictures stay the same through every fine-tuning.
  const auto [mean, deviation] =
      data::load(place / "pets", {.image_size = 4, .framing = {.crop = 1}},
                 {data::conventions_named("0.1.0")})
          .normalization;
  save_weights(place / "first",
               *make_model({.name = "resnet8", .image_shape = {4, 4, 3}, .classes = 2}),
               {{"classes", R"(["cat", "dog"])"},
                {"data", "pets"},
                {"split_seed", "0"},
                {"mean", apps::json_text(mean)},
                {"std", apps::json_text(deviation)}});
  place.run("train --data pets --epochs 1 --out tuned --init first");
  place.run("train --data pets --epochs 1 --out again --init tuned");
  CHECK(apps::read_run(place / "again")->settings.data_checksum ==
        apps::read_run(place / released)->settings.data_checksum);

  fs::rename(place / "sgd", place / "runs/shades-resnet8-silu-lr0.01-seed0-a8ad65");
  CHECK(contains(place.run("train --mirror" + sgd_flags).err, "after epoch 1"));
}

TEST_CASE("a released run gains the precise score if it kept its weights, and is left out if not") {
  const ReleasedFiles place;
  const std::string run = "study/resnet8-lsilu-lr0.001-seed0";
  SUBCASE("from its checkpoint") { fs::copy(place / "adam/checkpoint.safetensors", place / run); }
  SUBCASE("from its model") { fs::copy(place / "adam/model.safetensors", place / run); }
  const apps::Json rows = place.json("study --out study --timing-rounds 0 --activations relu");
  REQUIRE(rows.at(1).at("activation") == "lsilu");
  CHECK(rows[0]["test_loss"] == "nan");
  CHECK(rows[1]["running_loss"].get<double>() == as_released(1.062752405802409));
  const apps::Json fresh = place.json("train --epochs 1 --mirror" + adam_flags);
  CHECK(rows[1]["test_loss"].get<double>() == as_released(fresh["test_loss"].get<double>()));
  CHECK(contains(place.read("study/report.md"), "Left out: 3 runs with no precise score"));
  CHECK(fs::exists(place / run + "/model-running.safetensors") !=
        fs::exists(place / run + "/checkpoint.safetensors"));

  place.run("study --out study --timing-rounds 0 --no-precise-norm");
  CHECK(place.json("study --out study --timing-rounds 0")[0]["test_loss"].is_number());
  CHECK(place.json("study --out study --timing-rounds 0 --precise-norm")[0]["test_loss"] == "nan");
}

}  // namespace
}  // namespace wick::test
