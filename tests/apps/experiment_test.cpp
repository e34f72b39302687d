#include <cstdio>

#include <fcntl.h>

#include <wick/apps/experiment/study.hpp>
#include <wick/tests/apps/program.hpp>

namespace wick::test {
namespace {

// What `work` writes to standard output and standard error.
std::string printed_by(const std::string& file, const std::function<void()>& work) {
  struct Diversion {
    int stream, kept = dup(stream);
    ~Diversion() {
      std::fflush(nullptr);
      dup2(kept, stream);
      close(kept);
    }
  };
  std::fflush(nullptr);
  {
    const Diversion out{STDOUT_FILENO};
    const Diversion err{STDERR_FILENO};
    const int sink = open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(sink, STDOUT_FILENO);
    dup2(sink, STDERR_FILENO);
    close(sink);
    work();
  }
  return contents_of(file);
}

struct Diary : apps::Listener {
  void note(const std::string& line) override { notes += line + '\n'; }
  void stop_if_asked() override {
    if (--steps_left == 0) throw apps::Stopped(0);
  }
  std::string notes;
  int steps_left = 4;
};

TEST_CASE("a study runs without a command, prints nothing, and stops when its listener says") {
  const Workplace place;
  CHECK(printed_by(place / "log", [] { std::fputs("seen", stderr); }) == "seen");

  apps::StudyOptions options{.out = place / "s", .models = {"mlp1x8"}, .timing_rounds = 1};
  options.request.settings.data = place / "shades";
  options.request.settings.epochs = 2;
  options.request.settings.batch_size = 8;
  Diary diary;
  apps::Runner runner;
  const auto run = [&] { apps::run_study(apps::StudyPlan(options, diary), runner, diary); };
  CHECK_THROWS_AS(printed_by(place / "log", run), apps::Stopped);
  CHECK(place.read("log").empty());
  CHECK(printed_by(place / "log", run).empty());

  CHECK(contains(diary.notes, "Resuming after epoch 1"));
  const apps::StudyRecord record = apps::read_study(place / "s");
  CHECK(std::ranges::count(record.runs, apps::RunStatus::done, &apps::RunRecord::status) == 2);
  CHECK(record.timings.size() == 1);
}

TEST_CASE("a JSON value of the wrong type is named by its key") {
  const apps::Json json = apps::parse_json(R"({"epochs": 1.5, "losses": [1, "nan", true]})");
  int64_t epochs = 0;
  std::vector<double> losses;
  CHECK_ERROR("\"epochs\": expected a whole number", apps::read_field(json, "epochs", epochs));
  CHECK_ERROR("\"losses\": expected a number", apps::read_field(json, "losses", losses));
  CHECK_ERROR("\"seed\" is missing", apps::read_field(json, "seed", epochs));
  CHECK(apps::json_text({0.5, NAN, -INFINITY}) == R"([0.5,"nan","-inf"])");
}

}  // namespace
}  // namespace wick::test
