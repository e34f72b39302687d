#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/layers/weights.hpp>
#include <wick/models/images/weights.hpp>
#include <wick/tests/apps/program.hpp>
#include <wick/wick.hpp>

// Mistakes that must end in the right result or a refusal, and never in lost work.

namespace wick::test {
namespace {

// The smallest network, for what does not depend on one. At a constant rate its runs can be
// extended.
const std::string small = " --data shades --model mlp1x4 --batch-size 8 --schedule constant ";
const std::string small_study_in_s = "study --timing-rounds 0 --out s" + small;

// Twenty pictures of two classes, each of one grey.
void write_pets(const Workplace& place, const std::string& folder, int first_grey = 0) {
  for (int i = 0; i < 20; ++i) {
    place.write(fmt::format("{}/{}/{}.pgm", folder, i % 2 == 0 ? "cat" : "dog", first_grey + i),
                dot(first_grey + i));
  }
}

void remove_metadata(const std::string& from, const std::string& to,
                     const std::vector<std::string>& keys) {
  WeightFile file = load_safetensors(from);
  for (const std::string& key : keys) REQUIRE(file.metadata.erase(key) == 1);
  save_safetensors(to, file.tensors, file.metadata);
}

TEST_CASE("the saved model has the precise score, and metrics.csv the running one") {
  const Workplace place;
  const std::string train = "train --epochs 1 --out r" + tiny;
  const auto eval_loss = [&] {
    return doctest::Approx(
        place.json("eval --data shades --weights r/model.safetensors")["loss"].get<double>());
  };
  const apps::Json running = place.json(train + "--no-precise-norm");
  CHECK(running["test_loss"] == running["running_loss"]);
  CHECK(running["test_loss"].get<double>() == eval_loss());
  const std::string checkpoint = place.read("r/checkpoint.safetensors");

  const apps::Json precise = place.json(train);
  CHECK(precise["running_loss"] == running["running_loss"]);
  CHECK(precise["test_loss"].get<double>() != doctest::Approx(running["test_loss"].get<double>()));
  CHECK(precise["test_loss"].get<double>() == eval_loss());
  CHECK(bool{place.read("r/checkpoint.safetensors") == checkpoint});

  const std::string model = place.read("r/model.safetensors");
  fs::remove(place / "r/model.safetensors");
  CHECK_FALSE(contains(place.run(train).err, "epoch 1/1"));
  CHECK(bool{place.read("r/model.safetensors") == model});
}

TEST_CASE("a finished run is not trained over because its checkpoint is gone, foreign or damaged") {
  const Workplace place;
  const std::string train = "train" + small;
  place.run(train + "--epochs 2 --out r");
  place.run(train + "--epochs 2 --out other --seed 1");
  const std::string metrics = place.read("r/metrics.csv");
  std::string checkpoint = place.read("r/checkpoint.safetensors");
  checkpoint[checkpoint.size() - 5] ^= 1;
  place.write("r/checkpoint.safetensors", checkpoint);
  place.check_refused(train + "--epochs 3 --out r", "it is damaged");
  place.write("r/checkpoint.safetensors", place.read("other/checkpoint.safetensors"));
  place.check_refused(train + "--epochs 3 --out r", "belongs to another run");
  fs::remove(place / "r/checkpoint.safetensors");
  place.check_refused(train + "--epochs 3 --out r", "checkpoint.safetensors is gone");
  CHECK(place.read("r/metrics.csv") == metrics);
  CHECK(contains(place.run(train + "--epochs 2 --out r").err, "finished already"));
}

TEST_CASE("an epoch adds a row to metrics.csv, and a row that was cut short is dropped") {
  const Workplace place;
  place.run("train --epochs 1 --out r" + small);
  apps::RunRecord run = apps::read_run(place / "r").value();
  const std::string blank_line = place.read("r/metrics.csv") + "\n";  // which rewriting would lose
  place.write("r/metrics.csv", blank_line);
  run.metrics.push_back({.epoch = 2});
  apps::write_last_epoch(place / "r", run);
  CHECK(place.read("r/metrics.csv") == blank_line + "2,0,0,0,0,0\n");
  place.write("r/metrics.csv", blank_line + "2,0.5");
  CHECK(contains(place.run("train --epochs 2 --out r" + small).err, "Resuming after epoch 1"));
}

TEST_CASE("a study is had back after a mistyped --epochs, whatever became of its runs later") {
  const Workplace place;
  const apps::Json results = place.json(small_study_in_s + "--epochs 1");
  Process mistyped = place.start(small_study_in_s + "--epochs 1000000");
  REQUIRE(mistyped.wait_for("epoch 3/"));
  mistyped.stop(SIGTERM);

  const std::string first = place / "s/mlp1x4-relu-lr0.001-seed0";
  apps::RunRecord run = apps::read_run(first).value();
  run.metrics.resize(1);
  run.status = apps::RunStatus::diverged;
  run.diverged_step = 5;
  apps::write_run(first, run);
  const apps::Json again = place.json(small_study_in_s + "--epochs 1");
  REQUIRE(again.size() == 2);
  CHECK(again[0]["test_loss"] == results[0]["test_loss"]);

  place.run("study --timing-rounds 0 --epochs 3 --out t" + small);
  place.check_refused("study --epochs 2 --out t", "no precise score at epoch 2");
}

TEST_CASE("adding to a study needs no setting typed again, and it remembers its looks") {
  const Workplace place;
  place.run(small_study_in_s + "--epochs 1 --seeds 2 --optimizer sgd --lr 0.02 --no-augment");
  const std::string more = "study --timing-rounds 0 --out s ";
  CHECK(contains(place.run(more + "--seeds 3").err, "4 finished, 2 to train"));
  CHECK(bool{apps::read_study(place / "s").looks == std::vector<apps::InterimAnalysis>{{4, {1}}}});
  const apps::Json rows = place.json(more + "--activations tanh");
  REQUIRE(rows.size() == 9);
  CHECK(rows[8]["folder"] == "mlp1x4-tanh-lr0.02-seed2");
}

TEST_CASE("a report keeps the user's edits, and impossible records are refused") {
  const Workplace place;
  place.run(small_study_in_s + "--epochs 1");
  const std::string tables = place.read("s/tables.tex");
  place.write("s/figures/depth.svg", "mine");
  for (const char* edit : {"% one", "% two"}) {
    place.write("s/tables.tex", tables + edit);
    CHECK(contains(place.run("report s").err, "tables.tex may hold your edits"));
  }
  fs::rename(place / "s/kept/tables-2.tex", place / "s/tables.tex");
  place.run("report s");
  place.write("s/.generated.json", "<<<<<<<");
  place.run("report s");
  CHECK(place.list("s/kept") == "tables-2.tex tables.tex");
  CHECK(place.read("s/kept/tables.tex") == tables + "% one");
  CHECK(place.read("s/tables.tex") == tables);
  CHECK(place.read("s/figures/depth.svg") == "mine");

  apps::StudyRecord study = apps::read_study(place / "s");
  study.runs[0].metrics[0].test_score = 50;
  apps::write_run(place / "s/" + study.runs[0].folder, study.runs[0]);
  place.check_refused("report s", "impossible value");
  study.runs.push_back(study.runs[1]);
  apps::write_study(place / "s", study);
  place.check_refused("report s", "twice");
}

TEST_CASE("what was typed is refused where it could mean something else") {
  const Workplace place;
  for (const char* rates : {"0,001", "1,5e-3", "0,01,0,001"}) {
    place.check_refused(small_study_in_s + "--lr " + rates, "is ambiguous");
  }
  CHECK(place.json(small_study_in_s + "--lr 0.1,1e-3 --dry-run")["runs"].size() == 4);
  place.check_refused(small_study_in_s + "--activations 'if(a < 0, a*x, x*x) where a=1'", "never");
  place.check_refused("train --data '\x1b[2J'", " [2J");
  place.write("mine/.lock", "mine");
  place.write("mine/metrics.csv", "");
  place.check_refused("train --out mine" + small, "not wick's to replace");
  CHECK(place.list("") == "mine shades stdout");
  CHECK(place.read("mine/.lock") == "mine");
}

TEST_CASE("a last batch of one image is left out, and a user's pictures are mirrored on request") {
  const Workplace place;
  place.run("train --epochs 1 --limit 17 --out r" + tiny);  // the last stage is 1×1
  CHECK(apps::read_run(place / "r")->settings.mirror == false);
  place.run("train --epochs 1 --mirror --out m" + small);
  CHECK(apps::read_run(place / "m")->settings.mirror == true);
}

TEST_CASE("a test image that overflows the activation has no say in training") {
  const Workplace place;
  for (int i = 0; i < 8; ++i) {
    place.write(fmt::format("d/{}/{}/{}.pgm", i < 6 ? "train" : "test", i % 2, i), dot(i));
  }
  place.write("d/test/0/white.pgm", dot(255));
  const apps::Json run = place.json(
      "train --data d --model mlp1x16 --image-size 2 --no-augment --epochs 2 --activation 'exp(x)' "
      "--out r");
  CHECK(run["status"] == "done");
  CHECK(run["test_loss"].is_string());
  CHECK(run["test_accuracy"] < 1);
  CHECK(apps::read_run(place / "r")->metrics.size() == 2);
}

TEST_CASE("what weights leave unsaid is asked for, and save_weights says it") {
  const Workplace place;
  write_pets(place, "pets");
  write_pets(place, "new", 100);
  place.run("train --data pets --model mlp1x4 --activation tanh --image-size 2 --epochs 1 --out r");
  const std::string weights = place / "r/model.safetensors";
  const apps::Json right = place.json("eval --data new --weights " + weights);
  const ImageWeights file{ModelFile(weights)};

  remove_metadata(weights, place / "w", {"activation", "mean", "std"});
  place.check_refused("eval --data new --weights w", "does not name its activation");
  const std::string flags = " --weights w --activation tanh";
  place.check_refused("eval --data new" + flags, "Give --mean and --std");
  place.check_refused("predict new" + flags, "Give --mean and --std");
  CHECK(place.json(fmt::format("eval --data new {} --mean {} --std {}", flags,
                               fmt::join(file.normalization->mean, " "),
                               fmt::join(file.normalization->std, " "))) == right);

  fs::rename(place / "new/cat", place / "new/Kittens");
  fs::rename(place / "new/dog", place / "new/Dogs");
  place.check_refused("eval --data new --weights " + weights, "the class 'Dogs'");

  save_weights(place / "own", ResNet({.depth = 8, .shortcuts = false}, Formula("silu")));
  const ModelFile own(place / "own");
  CHECK(own.options.name == "plain8");
  CHECK(own.options.activation.text() == "silu");
}

TEST_CASE("weights are never scored or tuned on pictures that they were trained on") {
  const Workplace place;
  write_pets(place, "pets");
  const std::string options = " --model mlp1x4 --image-size 2 --epochs 1 ";
  place.run("train --data pets --out r" + options);
  const std::string eval = "eval --weights r/model.safetensors --data ";
  const apps::Json held_out = place.json(eval + "pets");
  CHECK(held_out["images"] == 4);
  for (int i = 0; i < 20; ++i) {
    place.write(fmt::format("copy/{}/x{}.pgm", i % 2 == 0 ? "cat" : "dog", 100 + i), dot(i));
  }
  CHECK(place.json(eval + "copy")["classes"] == held_out["classes"]);

  const std::string tune =
      "train --init r/model.safetensors --validation 4 --data copy --out t" + options;
  place.check_refused(tune, "not trained on");
  write_pets(place, "copy", 50);
  place.run(tune);

  // The same goes for a data set that is not made of picture files.
  const std::string on_shades = "train --epochs 1 --validation 4" + small;
  place.run("train --epochs 1 --out all" + small);
  place.check_refused(on_shades + "--init all/model.safetensors", "not trained on");
  place.run("train --init all/model.safetensors --data pets --epochs 1 --out between");
  place.check_refused(on_shades + "--init between/model.safetensors", "not trained on");
  place.run(on_shades + "--out part");
  place.run(on_shades + "--init part/model.safetensors");
}

TEST_CASE("weights that list no pictures are not scored on a folder that may hold theirs") {
  const Workplace place;
  write_pets(place, "pets");
  write_pets(place, "copy", 2);  // all but two are the same
  place.write("cats/cat/1.pgm", dot(0));
  for (int i = 0; i < 10; ++i) place.write(fmt::format("fish/{}/{}.pgm", i % 2, i), dot(100 + i));
  place.run("train --data pets --model mlp1x4 --image-size 2 --epochs 1 --out r");
  remove_metadata(place / "r/model.safetensors", place / "w", {"trained_pictures"});
  CHECK(place.json("eval --weights w --data pets")["images"] == 4);
  place.run("train --init w --epochs 1 --data pets --out again");
  CHECK(place.json("eval --weights again/model.safetensors --data pets")["images"] == 4);
  place.run("train --init w --epochs 1 --data fish --out tuned");
  for (const char* command : {"eval --weights w --data cats", "train --init w --data copy",
                              "train --init tuned/model.safetensors --data copy"}) {
    place.check_refused(command, "cannot tell which pictures");
  }
  place.check_refused("train --init w --data pets --validation 2", "not trained on");
}

}  // namespace
}  // namespace wick::test
