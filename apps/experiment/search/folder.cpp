#include <algorithm>
#include <cmath>
#include <exception>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/search/folder.hpp>
#include <wick/apps/experiment/search/journal.hpp>
#include <wick/apps/experiment/search/results.hpp>
#include <wick/apps/experiment/search/search.hpp>
#include <wick/core/require.hpp>
#include <wick/models/training/trainer.hpp>

namespace wick::apps::search {

namespace fs = std::filesystem;

namespace {

// `on_step` hears how many steps are done, and may throw.
Outcome train_trial(const Trial& trial, const Inputs& inputs,
                    const std::function<void(int64_t)>& on_step) {
  RunSettings settings = inputs.recipe;
  settings.activation = trial.formula;
  settings.seed = trial.seed;
  const std::unique_ptr<Module> network = make_network(settings, inputs.execution.device);
  Trainer trainer(*network, inputs.data.train, settings.task().objective, settings,
                  inputs.execution.replay);
  trainer.end_schedule_at(trial.steps);

  Outcome outcome;
  const int64_t parts = std::min<int64_t>(trial.steps, 10);
  for (int64_t part = 1; part <= parts; ++part) {
    const Training training = trainer.train(trial.steps * part / parts - trainer.step(),
                                            [&] { on_step(trainer.step()); });
    outcome.train_seconds += training.seconds;
    if (training.diverged_step > 0) {
      return {.diverged_step = training.diverged_step, .train_seconds = outcome.train_seconds};
    }
    outcome.train_losses.push_back(training.loss);
  }

  trainer.finish([&] { on_step(trainer.step()); });
  const Evaluation score =
      trainer.evaluate(trial.on_test ? inputs.data.test : inputs.data.validation);
  // The test images have no say in which functions count as healthy.
  if (!trial.on_test && !std::isfinite(score.loss)) {
    return {.diverged_step = trial.steps, .train_seconds = outcome.train_seconds};
  }
  outcome.score = score.accuracy;
  outcome.loss = score.loss;
  return outcome;
}

struct OutOfTime : std::exception {};

struct Deadline {
  double seconds;
  Stopwatch since = {};
};

void train_and_send(const Trial& trial, const Inputs& inputs, Runner& runner, Listener& listener,
                    const std::function<void(int64_t)>& on_step) {
  const Outcome outcome = train_trial(trial, inputs, [&](int64_t steps) {
    listener.stop_if_asked();
    runner.tick();
    on_step(steps);
  });
  Json news = trial_record(trial, outcome, inputs.recipe.metric);
  news["hardware"] = Hardware::of(inputs.execution.device);
  news["host"] = runner.host();
  runner.send(news);
}

// A search in progress, in a folder that this process has locked.
class FolderSearch {
 public:
  FolderSearch(const fs::path& folder, const Plan& plan, const Inputs& inputs, Runner& runner,
               Listener& listener, const MakePage& make_page)
      : folder_(folder),
        plan_(plan),
        inputs_(inputs),
        runner_(runner),
        listener_(listener),
        make_page_(make_page),
        journal_(folder, inputs.recipe, plan) {}

  Findings finish() {
    if (journal_.size() > 0)
      listener_.note(fmt::format("Resuming, with {} runs done.", journal_.size()));
    journal_.save();
    try {
      run_search(
          plan_, [&](const auto& trials, const auto& done) { train_batch(trials, done); },
          findings_);
    } catch (const OutOfTime&) {
      listener_.note("The time ran out. To go on, raise --minutes.");
    } catch (const Stopped& stopped) {
      write_results();
      throw Stopped(stopped.signal, "run");
    }
    write_results();
    return findings_;
  }

 private:
  // Those that the journal lacks are shared among the workers.
  void train_batch(const std::vector<Trial>& trials, const OnOutcome& done) {
    std::vector<size_t> places;
    std::vector<Json> jobs;
    for (size_t i = 0; i < trials.size(); ++i) {
      if (const Outcome* outcome = journal_.find(trials[i])) {
        done(i, *outcome);
      } else {
        places.push_back(i);
        jobs.emplace_back(trials[i]);
      }
    }
    if (jobs.empty()) return;
    // Trials may train on several threads, so they read nothing that recording an outcome changes.
    const size_t first_number = journal_.size() + 1;
    const Deadline deadline{plan_.minutes > 0 ? 60 * plan_.minutes - clock() : HUGE_VAL};
    runner_.share(
        jobs, [&](size_t job) { train_here(trials[places[job]], first_number + job, deadline); },
        [&](size_t job, int, const Json& news) { done(places[job], record(news)); });
    write_results();
  }

  void train_here(const Trial& trial, size_t number, const Deadline& deadline) {
    const int64_t batch = inputs_.recipe.examples_per_step();
    Progress progress(listener_, fmt::format("run {}", number),
                      runner_.workers() > 1 ? 0 : trial.steps * batch,
                      inputs_.recipe.example + "s");
    train_and_send(trial, inputs_, runner_, listener_, [&](int64_t steps) {
      if (deadline.since.seconds() > deadline.seconds) throw OutOfTime();
      progress.update(steps * batch);
    });
  }

  Outcome record(const Json& news) {
    const auto trial = news.get<Trial>();
    Outcome outcome = outcome_in(news, plan_.metric);
    const std::string result = outcome.diverged()
                                   ? fmt::format("diverged at step {}", outcome.diverged_step)
                                   : fmt::format("{} {}", trial.on_test ? "test" : "held out",
                                                 score_text(plan_.metric, outcome.score));
    const std::string line =
        fmt::format("run {:<4} {:>7}  {} steps  {:<20} {}", journal_.size() + 1,
                    format_duration(clock()), trial.steps, result, trial.formula);
    outcome.elapsed_seconds = since_record_.seconds();
    outcome.ranks = runner_.workers();
    since_record_ = Stopwatch();
    journal_.add(trial, outcome, news.at("hardware").get<Hardware>(),
                 news.at("host").get<std::string>());
    listener_.note(line);
    return outcome;
  }

  // The search's seconds so far, which include those before it was resumed.
  double clock() const { return findings_.seconds + since_record_.seconds(); }

  void write_results() const {
    std::map<std::string, std::string> files = {
        {"candidates.csv", candidates_csv(plan_, findings_)},
        {"finalists.csv", finalists_csv(plan_, findings_)}};
    if (make_page_) files["report.html"] = make_page_(findings_);
    write_generated(folder_, files, listener_);
  }

  fs::path folder_;
  const Plan& plan_;
  const Inputs& inputs_;
  Runner& runner_;
  Listener& listener_;
  const MakePage& make_page_;
  Journal journal_;
  Findings findings_;
  Stopwatch since_record_;
};

}  // namespace

Inputs load_child_inputs(Request request, Listener& listener) {
  SettingSources& sources = request.sources;
  require(!sources.chose("init"),
          "a search takes no --init: those weights suit one activation, and it tries many");
  require(sources.flags.value("validation", 1) > 0,
          "a search chooses on held-out examples, so --validation must be at least 1");
  request.most_held_out = 5000;
  // A search keeps no weights to score again, so one that began without precise scores stays so.
  if (request.stored) sources.stored["precise_norm"] = request.stored->precise_norm;
  Inputs inputs = load_inputs(request, listener);
  require_training_memory(inputs.recipe, inputs.execution.device);
  return inputs;
}

Findings search_in_folder(const fs::path& folder, const Plan& plan, const Inputs& inputs,
                          Runner& runner, Listener& listener, const MakePage& make_page) {
  const FolderLock lock(folder, listener, [&] {
    fail("{} is busy: another process is writing to it.\nLet it finish, or choose another --out.",
         folder.string());
  });
  require_wick_folder(folder, "search.json",
                      {"run.json", "study.json", "candidates.csv", "finalists.csv", "report.html"});
  runner.prepare(std::vector(proposals_per_batch, inputs.recipe), inputs.execution.device);
  runner.join(folder, inputs.recipe);
  keep_manifest(folder, inputs.recipe, inputs.data.manifest);
  return FolderSearch(folder, plan, inputs, runner, listener, make_page).finish();
}

void trial_job(const Json& job, const Inputs& inputs, Runner& runner, Listener& listener) {
  train_and_send(job.get<Trial>(), inputs, runner, listener, [](int64_t) {});
}

}  // namespace wick::apps::search
