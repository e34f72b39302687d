#include <exception>

#include <wick/apps/common/machine.hpp>
#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/stop.hpp>
#include <wick/apps/search/folder.hpp>
#include <wick/apps/search/journal.hpp>
#include <wick/apps/search/report.hpp>
#include <wick/apps/search/results.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/core/files.hpp>
#include <wick/core/require.hpp>

namespace wick::apps::search {

namespace fs = std::filesystem;

namespace {

struct OutOfTime : std::exception {};

// A search in progress, in a folder that this process has locked.
class FolderSearch {
 public:
  FolderSearch(const fs::path& folder, const Plan& plan, const Inputs& inputs,
               const std::string& data)
      : folder_(folder),
        plan_(plan),
        inputs_(inputs),
        journal_(folder, inputs.recipe, plan, describe_hardware(inputs.device)),
        report_{inputs.recipe, plan, findings_, data} {}

  Findings finish() {
    if (journal_.size() > 0) note(fmt::format("Resuming, with {} runs done.", journal_.size()));
    journal_.save();
    try {
      run_search(
          plan_, [&](const auto& trials, const auto& done) { train_batch(trials, done); },
          findings_);
    } catch (const OutOfTime&) {
      note("The time ran out. To go on, raise --minutes.");
    } catch (const Stopped& stopped) {
      write_results();
      throw Stopped(stopped.signal, "run");
    }
    write_results();
    return findings_;
  }

 private:
  // One trial after another, apart from those that the journal has.
  void train_batch(const std::vector<Trial>& trials, const OnOutcome& done) {
    const size_t recorded = journal_.size();
    for (size_t i = 0; i < trials.size(); ++i) {
      if (journal_.find(trials[i]) == nullptr) train_and_record(trials[i]);
      done(i, *journal_.find(trials[i]));
    }
    if (journal_.size() > recorded) write_results();
  }

  void train_and_record(const Trial& trial) {
    const int64_t batch = inputs_.recipe.images_per_step();
    Progress progress(fmt::format("run {}", journal_.size() + 1), trial.steps * batch);
    Outcome outcome = train_trial(trial, inputs_, [&](int64_t steps) {
      stop_if_asked();
      if (plan_.minutes > 0 && clock() > 60 * plan_.minutes) throw OutOfTime();
      progress.update(steps * batch);
    });

    const std::string result = outcome.diverged()
                                   ? fmt::format("diverged at step {}", outcome.diverged_step)
                                   : fmt::format("{} {:.2f}%", trial.on_test ? "test" : "held out",
                                                 100 * outcome.accuracy);
    const std::string line =
        fmt::format("run {:<4} {:>7}  {} steps  {:<20} {}", journal_.size() + 1,
                    format_duration(clock()), trial.steps, result, trial.formula);
    outcome.elapsed_seconds = since_record_.seconds();
    since_record_ = Stopwatch();
    journal_.add(trial, outcome);
    note(line);
  }

  // The search's seconds so far, which include those before it was resumed.
  double clock() const { return findings_.seconds + since_record_.seconds(); }

  void write_results() const {
    write_file(folder_ / "candidates.csv", candidates_csv(plan_, findings_));
    write_file(folder_ / "finalists.csv", finalists_csv(plan_, findings_));
    write_file(folder_ / "report.html", report_.html());
  }

  fs::path folder_;
  const Plan& plan_;
  const Inputs& inputs_;
  Journal journal_;
  Findings findings_;
  SearchReport report_;
  Stopwatch since_record_;
};

}  // namespace

Findings search_in_folder(const fs::path& folder, const Plan& plan, const Inputs& inputs,
                          const std::string& data) {
  const FolderLock lock(folder, [&] {
    fail("{} is busy: another process is writing to it.\nLet it finish, or choose another --out.",
         folder.string());
  });
  require_not_theirs(folder, "search.json",
                     {"run.json", "study.json", "candidates.csv", "finalists.csv", "report.html"});
  return FolderSearch(folder, plan, inputs, data).finish();
}

}  // namespace wick::apps::search
