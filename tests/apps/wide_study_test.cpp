#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/apps/experiment/run/diagnostics.hpp>
#include <wick/apps/experiment/run/run.hpp>
#include <wick/layers/weights.hpp>
#include <wick/models/training/trainer.hpp>
#include <wick/tests/apps/program.hpp>

// Studies of several data sets, families and lengths.

namespace wick::test {
namespace {

const std::string study_in_s = "study --timing-rounds 0 --out s ";

// Each recipe of a stored study, as the values of these settings.
std::vector<std::string> recipes_in(const std::string& folder,
                                    const std::vector<std::string>& keys) {
  std::vector<std::string> lines;
  for (const apps::Json recipe : apps::read_study(folder).recipes()) {
    std::string line;
    for (const std::string& key : keys) line += (line.empty() ? "" : " ") + recipe.at(key).dump();
    std::erase(line, '"');
    lines.push_back(line);
  }
  return lines;
}

TEST_CASE("a study has several data sets, and each family its own recipe unless the user chooses") {
  using Lines = std::vector<std::string>;
  const Workplace place;
  place.write_all("more", shades(17));
  place.run(
      study_in_s +
      "--data shades more --models resnet8 vit1x32 --activations relu --epochs 1 --batch-size 8");
  const Lines keys = {"data", "model", "optimizer", "batch_size", "train_images"};
  CHECK(recipes_in(place / "s", keys) ==
        Lines{"shades resnet8 adam 8 20", "shades vit1x32 adamw 8 20", "more resnet8 adam 8 17",
              "more vit1x32 adamw 8 17"});
  place.run("train --data more --model vit1x32 --epochs 1 --batch-size 8 --out alone");
  const std::string last = apps::read_study(place / "s").runs.back().folder;
  CHECK(last.starts_with("more-"));
  CHECK(place.same("s/" + last + "/model.safetensors", "alone/model.safetensors"));

  // A family that comes later gets what was chosen, and more seeds leave the gaps as they are.
  place.run(study_in_s + "--data more --models wrn10-1");
  CHECK(recipes_in(place / "s", keys).back() == "more wrn10-1 sgd 8 17");
  CHECK(place.json(study_in_s + "--seeds 2 --dry-run")["runs"].size() == 10);
  const apps::Json chosen = place.json(
      "study --data more --models wrn10-1 vit1x32 --optimizer adam --batch-size 2 --dry-run");
  for (const apps::Json& run : chosen["runs"]) CHECK(run["settings"]["schedule"] == "constant");
  place.check_refused(study_in_s + "--models resnet14 --batch-size 4", "--batch-size was 8");
}

TEST_CASE("a data set is known by its contents, and never counts twice") {
  const Workplace place;
  const std::string options = "--models mlp1x4 --epochs 1 --activations relu --data ";
  place.run(study_in_s + options + "shades");
  place.write_all("copy", shades());
  place.write_all("other/shades", shades(17));
  place.check_refused(study_in_s + options + "shades copy", "the same images twice");
  place.check_refused(study_in_s + options + "other/shades", "has other contents");
  place.check_refused(study_in_s + "--models resnet8 --data other/shades", "with other contents");
  place.check_refused("study " + options + "shades other/shades",
                      "two data sets are called shades");
  CHECK(contains(place.run(study_in_s + "--data copy").err, "1 finished, 0 to train"));
  CHECK(recipes_in(place / "s", {"data"}) == std::vector<std::string>{"copy"});
}

TEST_CASE("a study of one recipe keeps its runs and looks, and takes another data set and family") {
  const Workplace place;
  fs::copy(WICK_FIXTURES "/release-1/study", place / "s", fs::copy_options::recursive);
  // The second version only added keys. This says that the study finished with one seed.
  apps::Json file = apps::parse_json(place.read("s/study.json"));
  file.update({{"format_version", 2}, {"looks", {1}}});
  place.write("s/study.json", file.dump());
  const apps::StudyRecord stored = apps::read_study(place / "s");
  CHECK(bool{stored.looks == std::vector<apps::InterimAnalysis>{{2, {1}}}});
  const apps::Json rows = place.json("report s");

  place.write_all("more", shades(17));
  place.run(study_in_s + "--data more --models resnet8 vit1x32 --activations relu --seeds 1");
  // Only the data that the release read is mirrored by its default.
  CHECK(recipes_in(place / "s", {"data", "optimizer", "batch_size", "epochs", "mirror"}) ==
        std::vector<std::string>{"shades adam 8 1 true", "more adam 8 1 false",
                                 "more adamw 8 1 false"});
  const apps::Json later = place.json("report s");
  for (size_t i = 0; i < rows.size(); ++i) {
    CHECK(later[i]["folder"] == rows[i]["folder"]);
    CHECK(later[i]["running_loss"] == rows[i]["running_loss"]);
  }
  CHECK(apps::read_study(place / "s").timings.size() == stored.timings.size());
}

TEST_CASE("each activation of a study takes the place of the first weights' own") {
  const Workplace place;
  const std::string options = " --data shades --epochs 1 --batch-size 8 ";
  place.run("train --model mlp1x8 --activation prelu --out first" + options);
  const apps::Json rows = place.json(
      study_in_s +
      "--init first/model.safetensors --activations lsilu prelu --optimizer sgd --lr 0" + options);
  REQUIRE(rows.size() == 2);
  place.write_all("more", shades(17));
  place.check_refused(study_in_s + "--data more", "Give --init again");
  const NamedTensors first = load_safetensors(place / "first/model.safetensors").tensors;
  for (const apps::Json& row : rows) {
    const WeightFile tuned =
        load_safetensors(place / "s/" + row["folder"].get<std::string>() + "/model.safetensors");
    CHECK(row["activation"] == tuned.metadata.at("activation"));
    size_t kept = 0;  // at a rate of 0
    for (const auto& [name, tensor] : tuned.tensors) {
      const auto same = std::ranges::find(first, name, &NamedTensor::name);
      kept += same != first.end() && same->tensor.to_vector<float>() == tensor.to_vector<float>()
                  ? 1
                  : 0;
    }
    CHECK(kept == first.size() - (row["activation"] == "lsilu" ? 1 : 0));
  }
}

TEST_CASE("a study that is extended and taken back mixes no lengths") {
  const Workplace place;
  const std::string options =
      "--data shades --models resnet8 --activations relu lsilu --batch-size 8 ";
  place.run(study_in_s + options + "--seeds 2 --epochs 1");
  place.run(study_in_s + "--epochs 2");
  CHECK(contains(place.read("s/report.md"), "Verdicts by length"));
  // Now two seeds have been trained for longer than the third.
  const apps::Json back = place.json(study_in_s + "--epochs 1 --seeds 3");
  const apps::Json fresh =
      place.json("study --timing-rounds 0 --out t --seeds 3 --epochs 1 " + options);
  REQUIRE(back.size() == 6);
  for (size_t i = 0; i < back.size(); ++i) {
    for (const auto& [key, value] : back[i].items()) {
      if (!key.ends_with("seconds")) CHECK(value == fresh[i][key]);
    }
  }
  CHECK(back[0]["evaluation_seconds"] == "nan");
  for (const std::string file : {"tables/results-resnet8.tex", "figures/figure1-resnet8.svg",
                                 "figures/diagnostics-resnet8.svg"}) {
    CHECK(place.same("s/" + file, "t/" + file));
  }
  CHECK(apps::read_study(place / "s").runs[1].learned.empty());  // they are the second epoch's
}

TEST_CASE("a run with diagnostics ends with the bits of a trainer that has none") {
  const Workplace place;
  for (const std::string model : {"resnet8", "vit1x32"}) {
    apps::Request request;
    // Without a precise score, the running statistics are compared too.
    request.sources.flags = {{"data", place / "shades"},
                             {"model", model},
                             {"activation", "prelu"},
                             {"dropout", model == "resnet8" ? 0 : 0.5},
                             {"epochs", 2},
                             {"batch_size", 8},
                             {"precise_norm", false}};
    const apps::Inputs inputs = apps::load_inputs(request, silent);
    apps::train_run(place / model, inputs.recipe, inputs, silent);
    REQUIRE(apps::read_diagnostics(place / model, 2).back().epoch == 2);

    const auto network = apps::make_network(inputs.recipe, {});
    Trainer trainer(*network, inputs.data.train, inputs.recipe.task().objective, inputs.recipe);
    trainer.train(2 * trainer.steps_per_epoch());
    const NamedTensors saved = load_safetensors(place / model + "/model.safetensors").tensors;
    for (const auto& [name, tensor] : network->state_dict()) {
      const auto found = std::ranges::find(saved, name, &NamedTensor::name);
      REQUIRE(found != saved.end());
      CHECK(bool{found->tensor.to_vector<double>() == tensor.to_vector<double>()});
    }
  }
}

TEST_CASE("diagnostics resume with their run") {
  const Workplace place;
  const std::string train =
      "train --data shades --model mlp2x4 --activation prelu --dropout 0.5 --optimizer adam "
      "--epochs ";
  place.run(train + "3 --out whole");
  place.run(train + "1 --out r");
  // As a kill leaves it: with a row of the next epoch, and a part of another.
  place.write("r/diagnostics.csv",
              place.read("r/diagnostics.csv") + "2,layers.0.act,1,1,1,1,1,1,1\n2,lay");
  place.run(train + "3 --out r");
  CHECK(place.read("r/diagnostics.csv") == place.read("whole/diagnostics.csv"));
  const std::vector<apps::LayerDiagnostics> rows = apps::read_diagnostics(place / "r", 3);
  REQUIRE(rows.size() == 8);
  CHECK(rows[0].parameters == std::vector{0.25});
  CHECK(rows[7].parameters.at(0) ==
        doctest::Approx(apps::read_run(place / "r")->learned.at(1).values.at(0)));
}

}  // namespace
}  // namespace wick::test
