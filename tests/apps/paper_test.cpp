#include <wick/apps/experiment/records/run_table.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/csv.hpp>
#include <wick/tests/apps/program.hpp>
#include <wick/tests/support/errors.hpp>

// What a paper needs of a study: ablations, runs from elsewhere, names, and a copy to share.

namespace wick::test {
namespace {

const std::string ablation_study =
    "study --data shades --models mlp1x8 --epochs 1 --batch-size 8 --timing-rounds 0 ";
const std::string with_constant = "'mine = x*sigmoid(b*x) where b=1 fixed' ";

// The cells of a CSV file's column, with spaces between them.
std::string column_of(const std::string& csv, const std::string& name) {
  const std::vector<data::CsvRow> rows = data::parse_csv(csv, ',', true, "");
  const auto column = std::ranges::find(rows[0], name) - rows[0].begin();
  std::string cells;
  for (size_t i = 1; i < rows.size(); ++i) cells += (i > 1 ? " " : "") + rows[i].at(column);
  return cells;
}

TEST_CASE("--vary tries a constant's values, and held-out examples choose one") {
  const Workplace place;
  const apps::Json rows = place.json(ablation_study + "--activations relu " + with_constant +
                                     "--vary b=-1,1,4 --metric loss --out s");
  REQUIRE(rows.size() == 4);
  CHECK(column_of(place.read("s/results.csv"), "fixed_b") == "nan -1 1 4");
  const auto best = std::min_element(
      rows.begin() + 1, rows.end(),
      [](const auto& a, const auto& b) { return a["validation_loss"] < b["validation_loss"]; });
  for (auto row = rows.begin() + 1; row != rows.end(); ++row)
    CHECK((*row)["chosen"] == (row == best ? 1 : 0));
  CHECK(fs::exists(place / "s/figures/constant-b-mlp1x8.svg"));
  CHECK(column_of(place.read("s/curves.csv"), "chosen") ==
        column_of(place.read("s/results.csv"), "chosen"));

  // The study knows the function by its name, and keeps its values.
  CHECK(place.json("study --timing-rounds 0 --activations mine --seeds 2 --out s").size() == 7);
  place.run(ablation_study + "--activations " + with_constant + "--out t");
  place.check_refused("study --vary b=1,2 --out t", "no held-out images");
  place.check_refused("study --vary b=1,x --out s", "is no number");
  place.check_refused("study --vary c=1 --out s", "weight-decay");
}

TEST_CASE("--vary gives each value of an option a column, and reuses the runs that have it") {
  const Workplace place;
  place.run(ablation_study + "--activations relu tanh --out s");
  const std::string more = "study --timing-rounds 0 --out s ";
  CHECK(contains(place.run(more + "--vary weight-decay=0.05,5e-1").err, "2 finished, 2 to train"));
  CHECK(column_of(place.read("s/comparisons.csv"), "weight_decay") == "0.05 0.5 nan");
  CHECK(fs::exists(place / "s/figures/vary-weight-decay.svg"));
  CHECK(contains(place.run(more + "--seeds 2").err, "4 finished, 4 to train"));
  place.run(
      "train --data shades --model mlp1x8 --epochs 1 --batch-size 8 --weight-decay 0.5 --out "
      "alone");
  CHECK(place.same("alone/model.safetensors",
                   "s/mlp1x8-relu-weight_decay0.5-lr0.001-seed0/model.safetensors"));
  place.check_refused(more + "--weight-decay 0", "--vary weight_decay=");
  place.check_refused(more + "--vary dropout=2", "cannot be \"2\"");

  // Each optimizer has its own rate, also when the study grows.
  place.run(ablation_study + "--activations relu --vary optimizer=adam,sgd --out t");
  place.run("study --timing-rounds 0 --activations tanh --out t");
  CHECK(column_of(place.read("t/results.csv"), "lr") == "0.001 0.1 0.001 0.1");
}

TEST_CASE("study.json alone repeats a study, which need keep no weights") {
  const Workplace place;
  place.run(ablation_study + "--activations relu " + with_constant +
            "--seeds 2 --vary b=1,2 dropout=0,0.5 --no-weights --out s");
  CHECK(place.list("s/mlp1x8-relu-dropout0-lr0.001-seed0") ==
        "diagnostics.csv metrics.csv outcomes.bin run.json");
  place.write("copy/study.json", place.read("s/study.json"));
  place.run("study --timing-rounds 0 --out copy");
  for (const std::string file : {"curves.csv", "comparisons.csv"})
    CHECK(place.same("s/" + file, "copy/" + file));
}

TEST_CASE("a report takes other names, another baseline and a prefix, and trains nothing") {
  const Workplace place;
  const Ending first =
      place.run(ablation_study + "--lr 0.01 0.02 --activations relu 'a*x where a=2' --out s");
  CHECK_FALSE(contains(first.err, "0.001"));  // the family's rate
  fs::remove_all(place / "shades");
  place.run(
      "report s --baseline 'a*x where a=2' --rename 'a*x where a=2=Ours' ReLU=Plain mlp1x8=Net "
      "--prefix p-");
  place.run("report s");
  const std::string table = place.read("s/tables/p-answer.tex");
  for (const char* part : {"\\label{tab:p-answer}", "Against Ours", "Plain &"})
    CHECK(contains(table, part));
#ifndef WICK_HEADER_ONLY_DEPENDENCIES  // which draws no PDF
  CHECK(contains(place.read("s/p-figures.tex"), "{figures/p-rates-mlp1x8.pdf}"));
#endif
  CHECK(contains(place.read("s/report.md"), "Activations in Net"));
  CHECK_FALSE(contains(place.read("s/report.md"), "norms’"));
  CHECK_FALSE(fs::exists(place / "s/tables/answer.tex"));
  place.check_refused("report s --rename gelu=x", "OLD=NEW");
  place.check_refused("report s --rename relu=Ours", "is taken");
  place.check_refused("report s --prefix ../a", "letters, digits");
}

TEST_CASE("families that augment differently do not share their examples") {
  const Workplace place;
  const std::string options =
      " --data shades --image-size 32 --epochs 1 --batch-size 8 --activation relu ";
  place.run("study --models airbench8 mlp1x4 --timing-rounds 0 --out s" + options);
  place.run("train --model mlp1x4 --out alone" + options);
  CHECK(place.same("alone/model.safetensors", "s/mlp1x4-relu-lr0.001-seed0/model.safetensors"));
}

const std::string runs_table =
    "activation,seed,test_accuracy\nrelu,0,0.808\nrelu,1,0.807\nrelu,2,0.7931\n"
    "mine,0,0.8037\nmine,1,0.8086\nmine,2,0.788\n";

TEST_CASE("a table of runs gets SciPy's p, however it was saved") {
  const Workplace place;
  for (const std::string& table : std::vector<std::string>{
           runs_table,
           "\xEF\xBB\xBFMy runs;;\r\n\r\nSeed;Activation;Test Accuracy "
           "(%);note\r\n0;ReLU;80,8;\"a\r\nb\"\r\n1;ReLU;80,7\r\n"
           "2;ReLU;79,31\r\n;;\r\n2;mine;78,8\r\n1;mine;80,86\r\n0;mine;80,37",
           "activation\tseed\ttest_accuracy\nmine\t0.0\t80.37%\nmine\t1.0\t80.86%\nmine\t2.0\t78.8 "
           "%\nrelu\t0\t80.8\nrelu\t1\t80.7\nrelu\t2\t79.31\n"}) {
    place.write("runs.csv", table);
#ifdef WICK_HEADER_ONLY_DEPENDENCIES
    if (contains(table, "\"")) {
      place.check_refused("report runs.csv --out r", "has quotes");
      continue;
    }
#endif
    place.run("report runs.csv --out r");
    const std::string comparisons = place.read("r/comparisons.csv");
    CHECK(column_of(comparisons, "activation") == "mine");
    CHECK(parse_double(column_of(comparisons, "p")).value() == doctest::Approx(0.3435403847003621));
    CHECK(parse_double(column_of(comparisons, "low")).value() ==
          doctest::Approx(-0.01169004339312463));
  }
}

TEST_CASE("a table's doubtful row is named") {
  const Workplace place;
  const std::pair<const char*, const char*> faults[] = {
      {"\nmine,2,0.7\n", "row 9: it repeats the run of row 7"},
      {"relu,3,\n", "row 8: test_accuracy is missing"},
      {"relu,3,0.8\n", "row 8: relu has seed 3, and that run of mine is missing"},
      {"relu,3,81\n", "row 8: test_accuracy is 81 here and 0.808 in row 2"},
      {"relu,3,0,8\n", "row 8 has more cells"},
      {"relu,3,nan\n", "row 8: test_accuracy is \"nan\""},
      {"relu,3.5,0.8\n", "row 8: a seed is a whole number"}};
  for (const auto& [row, message] : faults) {
    place.write("runs.csv", runs_table + row);
    CHECK_ERROR(message, apps::read_run_table(place / "runs.csv", ""));
  }
  place.write("runs.csv", runs_table);
  place.check_refused("report runs.csv", "give --out");
  place.write("paper/tables.tex", "precious");
  place.check_refused("report runs.csv --out paper", "not wick's to replace");
}

TEST_CASE("a table's rates are chosen on held-out scores or not at all, and its text stays text") {
  const Workplace place;
  const auto table = [](const std::string& last) {
    return "activation,model,seed,lr,test_loss," + last +
           "\nrelu,<m>_1,0,0.1,2,1\nrelu,<m>_1,0,0.2,1,2\n=<b>&%,<m>_1,0,0.1,4,2\n=<b>&%,<m>_1,0,0."
           "2,3,1\n";
  };
  place.write("runs.csv", table("validation_loss"));
  place.run("report runs.csv --out r");
  CHECK(column_of(place.read("r/results.csv"), "chosen") == "1 0 0 1");
  CHECK(column_of(place.read("r/comparisons.csv"), "activation") == "'=<b>&%");
  for (const char* page :
       {"r/report.html", "r/report.md", "r/tables.tex", "r/figures/differences.svg"}) {
    CHECK_FALSE(contains(place.read(page), "<b>&"));
    CHECK_FALSE(contains(place.read(page), "<m>"));
  }
  place.write("runs.csv", table("other"));
  place.run("report runs.csv --out r");
  CHECK(column_of(place.read("r/comparisons.csv"), "lr") == "0.1 0.2 nan");
}

}  // namespace
}  // namespace wick::test
