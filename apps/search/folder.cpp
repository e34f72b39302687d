#include <exception>

#include <wick/apps/cluster/host.hpp>
#include <wick/apps/common/machine.hpp>
#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/stop.hpp>
#include <wick/apps/search/folder.hpp>
#include <wick/apps/search/journal.hpp>
#include <wick/apps/search/report.hpp>
#include <wick/apps/search/results.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>

namespace wick::apps::search {

namespace fs = std::filesystem;

namespace {

struct OutOfTime : std::exception {};

void train_and_tell(Cluster& cluster, const Trial& trial, const Inputs& inputs,
                    const std::function<void(int64_t)>& on_step) {
  const Outcome outcome = train_trial(trial, inputs, [&](int64_t steps) {
    stop_if_asked();
    cluster.tick();
    on_step(steps);
  });
  Json::Members news = to_members(trial, outcome);
  news.emplace_back("hardware", describe_hardware(inputs.device));
  news.emplace_back("host", cluster.size() > 1 ? host_name() : "");
  cluster.tell(Json::object(news));
}

// A search in progress, in a folder that this process has locked.
class FolderSearch {
 public:
  FolderSearch(const fs::path& folder, const Plan& plan, const Inputs& inputs,
               const std::string& data, Cluster& cluster)
      : folder_(folder),
        plan_(plan),
        inputs_(inputs),
        cluster_(cluster),
        journal_(folder, inputs.recipe, plan),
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
  // Those that the journal lacks are shared among the ranks.
  void train_batch(const std::vector<Trial>& trials, const OnOutcome& done) {
    std::vector<size_t> places;
    std::vector<Json> jobs;
    for (size_t i = 0; i < trials.size(); ++i) {
      if (const Outcome* outcome = journal_.find(trials[i])) {
        done(i, *outcome);
      } else {
        places.push_back(i);
        jobs.push_back(Json::object(to_members(trials[i])));
      }
    }
    if (jobs.empty()) return;
    cluster_.share(
        jobs, [&](size_t job) { train_here(trials[places[job]]); },
        [&](size_t job, int, const Json& news) { done(places[job], record(news)); });
    write_results();
  }

  void train_here(const Trial& trial) {
    const int64_t batch = inputs_.recipe.images_per_step();
    Progress progress(fmt::format("run {}", journal_.size() + 1), trial.steps * batch);
    train_and_tell(cluster_, trial, inputs_, [&](int64_t steps) {
      if (plan_.minutes > 0 && clock() > 60 * plan_.minutes) throw OutOfTime();
      progress.update(steps * batch);
    });
  }

  Outcome record(const Json& news) {
    const Trial trial = read_trial(news);
    Outcome outcome = read_outcome(news);
    const std::string result = outcome.diverged()
                                   ? fmt::format("diverged at step {}", outcome.diverged_step)
                                   : fmt::format("{} {:.2f}%", trial.on_test ? "test" : "held out",
                                                 100 * outcome.accuracy);
    const std::string line =
        fmt::format("run {:<4} {:>7}  {} steps  {:<20} {}", journal_.size() + 1,
                    format_duration(clock()), trial.steps, result, trial.formula);
    outcome.elapsed_seconds = since_record_.seconds();
    outcome.ranks = cluster_.size();
    since_record_ = Stopwatch();
    journal_.add(trial, outcome, news.at("hardware").string(), news.at("host").string());
    note(line);
    return outcome;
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
  Cluster& cluster_;
  Journal journal_;
  Findings findings_;
  SearchReport report_;
  Stopwatch since_record_;
};

}  // namespace

Findings search_in_folder(const fs::path& folder, const Plan& plan, const Inputs& inputs,
                          const std::string& data, Cluster& cluster) {
  const FolderLock lock(folder, [&] {
    fail("{} is busy: another process is writing to it.\nLet it finish, or choose another --out.",
         folder.string());
  });
  require_not_theirs(folder, "search.json",
                     {"run.json", "study.json", "candidates.csv", "finalists.csv", "report.html"});
  cluster.enlist(folder, inputs.recipe);
  return FolderSearch(folder, plan, inputs, data, cluster).finish();
}

void trial_job(Cluster& cluster, const Json& job, const Inputs& inputs) {
  train_and_tell(cluster, read_trial(job), inputs, [](int64_t) {});
}

}  // namespace wick::apps::search
