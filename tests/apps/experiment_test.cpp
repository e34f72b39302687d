#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <new>

#include <fcntl.h>

#include <wick/apps/experiment/study/study.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/tests/apps/program.hpp>
#include <wick/tests/support/sanitized.hpp>

// Nearly all of a study's own work allocates, so this counts it, the same on any machine.
namespace {
std::atomic<int64_t> allocations = 0;
}

// A sanitizer has operators of its own, and checks that they are paired.
#ifndef __SANITIZE_ADDRESS__
void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
#endif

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
  options.request.sources.flags["data"] = place / "shades";
  options.request.sources.flags["epochs"] = 2;
  options.request.sources.flags["batch_size"] = 8;
  Diary diary;
  apps::Jobs runner({.count = 1});
  const auto run = [&] { apps::run_study(apps::StudyPlan(options, diary), runner, diary); };
  CHECK_THROWS_AS(printed_by(place / "log", run), apps::Stopped);
  CHECK(place.read("log").empty());
  CHECK(printed_by(place / "log", run).empty());

  CHECK(contains(diary.notes, "Resuming after epoch 1"));
  const apps::StudyRecord record = apps::read_study(place / "s");
  CHECK(std::ranges::count(record.runs, apps::RunStatus::done, &apps::RunRecord::status) == 2);
  CHECK(record.timings.size() == 1);
}

TEST_CASE("a study that is killed at any batch of its precise score loses nothing") {
  const Workplace place;
  // A copy of the folder is what a kill at that moment would leave.
  struct Copier : apps::Listener {
    void note(const std::string& line) override { is_scoring |= line.starts_with("epoch 2/2"); }
    void stop_if_asked() override {
      if (is_scoring)
        fs::copy(folder, folder + std::to_string(copies++), fs::copy_options::recursive);
    }
    std::string folder;
    bool is_scoring = false;
    int copies = 0;
  } copier;
  copier.folder = place / "s";
  apps::StudyOptions options{.out = place / "s",
                             .data = {place / "shades"},
                             .activations = {"relu"},
                             .models = {"resnet8"},
                             .timing_rounds = 0};
  options.request.sources.flags["epochs"] = 2;
  options.request.sources.flags["batch_size"] = 8;
  apps::Jobs runner({.count = 1});
  apps::run_study(apps::StudyPlan(options, silent), runner, copier);
  const apps::RunRecord whole = apps::read_study(place / "s").runs.at(0);

  REQUIRE(copier.copies == 3);
  for (const std::string killed : {"s0", "s1", "s2"}) {
    CHECK(apps::read_study(place / killed).runs[0].result() == nullptr);
    options.out = place / killed;
    Diary diary;
    apps::run_study(apps::StudyPlan(options, silent), runner, diary);
    CHECK_FALSE(contains(diary.notes, "images/s"));
    CHECK(apps::read_study(place / killed).runs[0].precise.at(0).test_loss ==
          whole.precise[0].test_loss);
    for (const std::string file :
         {"/model.safetensors", "/checkpoint.safetensors", "/metrics.csv", "/diagnostics.csv"}) {
      CHECK(place.same(killed + "/" + whole.folder + file, "s/" + whole.folder + file));
    }
  }
}

TEST_CASE("a study's work grows no faster than its activations" * doctest::skip(is_sanitized)) {
  const Workplace place;
  const auto work = [&](int activations) {
    apps::StudyOptions options{.out = place / std::to_string(activations),
                               .data = {place / "shades"},
                               .models = {"mlp1x4"},
                               .timing_rounds = 1};
    options.request.sources.flags["epochs"] = 1;
    for (int i = 0; i < activations; ++i)
      options.activations.push_back(fmt::format("x*{}", 100 * activations + i));
    const int64_t before = allocations;
    apps::Jobs runner({.count = 1});
    apps::run_study(apps::StudyPlan(options, silent), runner, silent);
    apps::ranking_text(apps::write_results_and_report(options.out, silent));
    return allocations - before;
  };
  work(1);  // fills the caches
  const int64_t few = work(5);
  const int64_t many = work(50);
  CHECK(many > 2 * few);
  CHECK(many <= 10 * few);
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
