#include <chrono>
#include <thread>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/random.hpp>
#include <wick/core/support/stopwatch.hpp>
#include <wick/tests/apps/program.hpp>

namespace wick::test {
namespace {

using apps::RunStatus;

const std::string study = "study" + tiny + "--timing-rounds 0 ";

// Each run of a dry run, as the values of these settings.
std::vector<std::string> planned(const Workplace& place, const std::string& arguments,
                                 const std::vector<std::string>& settings) {
  std::vector<std::string> runs;
  const apps::Json plan = place.json("study --data shades --dry-run " + arguments);
  for (const apps::Json& run : plan.at("runs")) {
    std::string text;
    for (const std::string& key : settings) text += run.at("settings").at(key).dump() + " ";
    std::erase(text, '"');
    runs.push_back(text.substr(0, text.size() - 1));
  }
  return runs;
}

TEST_CASE("a study killed at random moments ends with the same weights") {
  const Workplace place;
  const std::string command =
      study + "--activations relu lsilu --seeds 2 --epochs 3 " + "--schedule cosine --out ";
  const Stopwatch stopwatch;
  place.run(command + "whole");
  const double seconds_per_epoch = stopwatch.seconds() / 12;

  Random random(1);
  for (int kills = 0; kills < 10; fs::remove_all(place / "killed")) {
    for (int status = -SIGKILL; status != 0;) {
      Process process = place.start(command + "killed");
      if (process.wait_for("images/s")) {
        std::this_thread::sleep_for(
            std::chrono::duration<double>(random.uniform() * seconds_per_epoch));
        status = process.stop(SIGKILL).status;
      } else {
        status = process.finish().status;
      }
      REQUIRE((status == 0 || status == -SIGKILL));
      if (status != 0) ++kills;
    }
    CHECK(place.list("killed") == place.list("whole"));
    for (const apps::RunRecord& run : apps::read_study(place / "killed").runs) {
      CHECK(run.status == RunStatus::done);
      const std::string weights = run.folder + "/model.safetensors";
      CHECK(place.same("killed/" + weights, "whole/" + weights));
    }
  }
}

TEST_CASE("a diverging formula is recorded with its step, and the study goes on") {
  const Workplace place;
  const std::string command = study + "--activations 'log(x)' relu --epochs 2 --out s";
  const apps::Json rows = place.json(command);
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].at("status").get<std::string>() == "diverged");
  CHECK(rows[0].at("diverged_step").get<int64_t>() == 1);
  CHECK(rows[0].at("test_accuracy").get<std::string>() == "nan");
  CHECK(rows[1].at("status").get<std::string>() == "done");
  CHECK(contains(place.read("s/results.csv"), "\nlog(x),resnet8,8,shades,0,0.001,diverged,nan,"));
  CHECK(contains(place.run(command).err, "2 finished, 0 to train"));
}

TEST_CASE("a study is the union of its commands, wherever it is and without its weights") {
  const Workplace place;
  place.run(study + "--activations relu --epochs 1 --out '" + place / "first" + "'");
  CHECK(!contains(place.read("first/study.json"), place / ""));
  fs::rename(place / "first", place / "s");
  const std::string first_run = "s/resnet8-relu-lr0.001-seed0";
  fs::remove(place / first_run + "/model.safetensors");
  fs::remove(place / first_run + "/checkpoint.safetensors");

  const std::string wider = study + "--activations ReLU swish --seeds 2 --epochs 1 --out s ";
  CHECK(contains(place.run(wider).err, "1 finished, 3 to train"));
  CHECK(place.list(first_run) == "diagnostics.csv metrics.csv outcomes.bin run.json");
  CHECK(place.json(study + "--activations gelu --epochs 1 --out s").size() == 6);
  CHECK(apps::read_study(place / "s").commands.size() == 3);

  const std::string record = place.read("s/study.json");
  place.check_refused(wider + "--batch-size 4", "--batch-size was 8, and now is 4");
  place.check_refused(wider + "--lr 0.01", "no held-out images");
  place.check_refused(wider + "--baseline mish", "not among the study's activations");
  place.check_refused(wider + "--activations 'a = x' 'a = 2*x'", "are called a");
  place.check_refused("train" + tiny + "--out s", "holds a study");
  place.check_refused(study + "--out " + first_run, "holds a single run");
  CHECK(place.read("s/study.json") == record);
}

TEST_CASE("a run trained elsewhere counts as done, unless its settings differ") {
  const Workplace place;
  const std::string command = study + "--activations relu --epochs 1 --out s ";
  const std::string train = "train" + tiny + "--epochs 1 --out s/resnet8-relu-lr0.001-seed";
  place.run(command);
  place.run(train + "1 --seed 1");
  const apps::Json plan = place.json(command + "--seeds 2 --dry-run");
  CHECK(plan.at("runs").at(1).at("status").get<std::string>() == "done");
  CHECK(contains(place.run(command + "--seeds 2").err, "2 finished, 0 to train"));

  place.run(train + "2 --seed 2 --no-augment");
  const std::string record = place.read("s/study.json");
  place.check_refused(command + "--seeds 3 --dry-run", "augment");
  place.check_refused(command + "--seeds 3", "augment");
  CHECK(place.read("s/study.json") == record);
}

TEST_CASE("a study leaves a folder of someone's own tables alone") {
  const Workplace place;
  place.write("paper/tables.tex", "precious");
  place.check_refused(study + "--out paper", "not wick's to replace");
  CHECK(place.list("paper") == "tables.tex");
}

TEST_CASE("a study goes on after a failed write, and can be reported on meanwhile") {
  const Workplace place;
  place.run(study + "--epochs 1 --out whole");
  place.run(study + "--epochs 1 --activations relu --out s");
  const Ending failed =
      place.start(study + "--epochs 1 --activations relu silu --out s", "ulimit -f 100;").finish();
  CHECK(failed.status == 1);
  CHECK(contains(failed.err, "cannot write"));
  CHECK(contains(place.run("report s").out, "this covers 1 of its 2 runs"));

  CHECK(contains(place.run(study + "--epochs 1 --out s").err, "1 finished, 1 to train"));
  const std::string weights = "/resnet8-silu-lr0.001-seed0/model.safetensors";
  CHECK(place.same("s" + weights, "whole" + weights));
}

TEST_CASE("more epochs extend a study's runs") {
  const Workplace place;
  place.run(study + "--epochs 1 --out extended");
  place.run(study + "--epochs 1");
  place.check_refused(study + "--activations gelu", "was started with --epochs 1");
  CHECK(contains(place.run(study + "--epochs 2 --out extended").err, "Resuming after epoch 1"));
  place.run("train" + tiny + "--activation silu --epochs 2 --out alone");
  CHECK(place.same("extended/resnet8-silu-lr0.001-seed0/model.safetensors",
                   "alone/model.safetensors"));
}

TEST_CASE("a study stops at a busy first run, and waits for a later one") {
  const Workplace place;
  const std::string command = study + "--epochs 1 --out s";
  std::optional<apps::FolderLock> lock(std::in_place, place / "s/resnet8-relu-lr0.001-seed0",
                                       silent);
  place.check_refused(command, "is busy");

  lock.emplace(place / "s/resnet8-silu-lr0.001-seed0", silent);
  Process process = place.start(command);
  CHECK(process.wait_for("Waiting for it."));
  lock.reset();
  CHECK(process.finish().status == 0);
  CHECK(apps::read_study(place / "s").runs.at(1).status == RunStatus::done);
}

TEST_CASE("several rates hold training images out") {
  const Workplace place;
  place.run(study + "--activations relu --lr 0.01 0.001 --epochs 1 --out s");
  const apps::StudyRecord record = apps::read_study(place / "s");
  CHECK(record.runs.size() == 2);
  CHECK(record.runs[0].settings.validation == 2);
  CHECK(record.runs[0].settings.train_examples == 18);
  CHECK(record.runs[0].metrics.at(0).validation_loss > 0);
  place.check_refused(study + "--lr 0.01 0.001 --validation 0", "no held-out images");

  const Ending added = place.run(study + "--activations silu --lr 0.001 --epochs 1 --out s");
  CHECK(contains(added.out, "no verdict against relu (other rates)"));
}

TEST_CASE("timing covers every activation, and can be taken again without the data") {
  const Workplace place;
  place.run(study + "--activations relu --epochs 1 --timing-rounds 1 --out s");
  place.run(study + "--activations silu --epochs 1 --timing-rounds 1 --out s");
  const auto timed = [&] { return apps::read_study(place / "s").timings.at(0).activations; };
  CHECK(timed().at(1).seconds_per_step.size() == 1);

  fs::remove_all(place / "shades");
  place.run("study --retime --timing-rounds 2 --out s");
  CHECK(timed().at(0).seconds_per_step.size() == 2);
  CHECK(timed().at(1).seconds_per_step.at(1) > 0);
  CHECK(apps::read_study(place / "s").commands.back() ==
        "wick study --retime --timing-rounds 2 --out s");
  place.check_refused("study --retime --out nowhere", "holds no study");
}

TEST_CASE("a dry run lists the runs seed by seed, and writes nothing") {
  const Workplace place;
  using Lines = std::vector<std::string>;
  CHECK(planned(place, "--depths 8 --seeds 2 --seed 5", {"seed", "activation"}) ==
        Lines{"5 relu", "5 silu", "6 relu", "6 silu"});
  CHECK(planned(place, "--preset converged --batch-size 2",
                {"activation", "optimizer", "lr", "weight_decay", "schedule", "epochs"}) ==
        Lines{"relu sgd 0.1 0.0005 cosine 30", "silu sgd 0.1 0.0005 cosine 30"});
  CHECK(planned(place, "--preset quick --epochs 7", {"model", "epochs"}) == Lines(7, "resnet8 7"));

  CHECK(planned(place, "--depths 8 --activations 'relu,max(x, 0),' 'a*x + b where a=1, b=0'",
                {"activation"}) == Lines{"relu", "max(x, 0)", "a*x + b where a=1, b=0"});

  // Saved studies know their runs by these spellings.
  const Lines paper = planned(place, "--preset paper --batch-size 2", {"model", "activation"});
  REQUIRE(paper.size() == 32);
  CHECK(paper[8] == "resnet20 silu0.5");
  CHECK(paper[10] == "resnet20 silu2.0");
  CHECK(paper[31] == "resnet56 softplus");
  CHECK(place.list("") == "shades stdout");
}

TEST_CASE("hostile names stay text in results.csv, and make safe folders of their own") {
  apps::StudyRecord record;
  std::set<std::string> folders;
  for (const std::string& activation : std::vector<std::string>{
           "x+1", "x-1", "x/2", "-x", "if(x<0, 0, x)", "my_x = x", "My_x = x", "my_x = 2*x",
           "β = x", std::string(40, 'n') + " = x", std::string(41, 'n') + " = x"}) {
    apps::RunRecord run;
    run.status = RunStatus::diverged;
    run.settings.activation = Formula(activation).text();
    run.settings.data = R"(=a<b&"c",5%)";
    run.folder = apps::run_folder_name(run.settings);
    CHECK(run.folder.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
          std::string::npos);
    CHECK(run.folder.size() < 100);
    CHECK(folders.insert(run.folder).second);
    record.runs.push_back(run);
  }
  const std::string csv = apps::results_csv(record);
  CHECK(contains(csv, "\n\"if(x < 0, 0, x)\",resnet20,20,"));
  CHECK(contains(csv, "\n(-x),resnet20,20,"));
  CHECK(contains(csv, R"(,20,"'=a<b&""c"",5%",0,)"));
  const std::string folder = apps::default_folder("study", record.runs[0].settings).string();
  CHECK(folder.starts_with("runs/a_b_c_5-study-"));
}

TEST_CASE("a hostile name goes through a whole study as text") {
  const Workplace place;
  const std::string name = R"(=<b>a_1 & 5%, "c"/..)";
  const std::string command = study + "--epochs 1 --out s --activations 'relu," + name + " = x*x'";
  CHECK(place.json(command).at(1).at("activation").get<std::string>() == name);
  CHECK(contains(place.run(command).err, "2 finished, 0 to train"));
  CHECK(contains(place.list("s"), " resnet8-b_a_1_5_c-"));
  CHECK(contains(place.read("s/results.csv"), R"("'=<b>a_1 & 5%, ""c""/..",resnet8)"));
  CHECK(contains(place.read("s/tables.tex"), R"(a\_1 \& 5\%,)"));
  for (const char* page : {"s/report.html", "s/figures/functions.svg"}) {
    CHECK(contains(place.read(page), "=&lt;b&gt;a_1 &amp; 5%, &quot;c&quot;/.."));
  }
}

// The fixture is never made again: each later wick must read it as it is.
TEST_CASE("a study in the first version of the formats still opens, and counts as done") {
  const Workplace place;
  fs::copy(WICK_FIXTURES "/release-1/diverged-study", place / "s", fs::copy_options::recursive);
  const apps::StudyRecord record = apps::read_study(place / "s");
  REQUIRE(record.runs.size() == 2);
  CHECK(record.runs[0].metrics.at(1).train_loss == 1.4248853127161663);
  CHECK(record.runs[0].learned.at(6).site == "layer3.0.act2");
  CHECK(record.runs[1].status == RunStatus::diverged);
  CHECK(record.timings.at(0).activations.size() == 2);

  // As Windows would save it.
  const std::string run = "s/" + record.runs[0].folder;
  std::string metrics = "\xEF\xBB\xBF";
  for (const char c : place.read(run + "/metrics.csv")) {
    metrics += c == '\n' ? "\r\n" : std::string(1, c);
  }
  place.write(run + "/metrics.csv", metrics);

  const std::string options = "--epochs 2 --validation 2 --activation lsilu ";
  CHECK(contains(place.run(study + options + "'log(x)' --out s").err, "2 finished, 0 to train"));
  CHECK(contains(place.run("train" + tiny + options + "--out " + run).err, "finished already"));
}

}  // namespace
}  // namespace wick::test
