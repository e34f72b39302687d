#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/records/tensorboard.hpp>
#include <wick/apps/experiment/run/run.hpp>
#include <wick/apps/experiment/run/timing.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/experiment/study/study.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/models/cost.hpp>

// Several processes may work in one study's folder. Each run has its own lock, and the study's is
// held only for the moment that it takes to read, change and write the files that they share.

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

double work_per_epoch(const RunSettings& settings) {
  return multiply_adds(settings) * static_cast<double>(settings.examples_per_epoch());
}

// What is left of a run, in the multiply-adds of its forward passes.
double work_left(const RunRecord& run) {
  return static_cast<double>(epochs_left(run)) * work_per_epoch(run.settings);
}

// The places of `work`, from the most to the least.
std::vector<size_t> longest_first(const std::vector<double>& work) {
  std::vector<size_t> order(work.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return work[a] > work[b]; });
  return order;
}

// Writing results.csv reads every run. So it is done at most once a second, and only so often that
// it costs a fiftieth of the time.
class ResultsWriter {
 public:
  explicit ResultsWriter(fs::path folder) : folder_(std::move(folder)) {}

  void after_run(Listener& listener) {
    if (cost_ > 0 && since_.seconds() < std::max(1.0, 50 * cost_)) return;
    since_ = Stopwatch();
    write_results(folder_, listener);
    cost_ = since_.seconds();
  }

 private:
  fs::path folder_;
  Stopwatch since_;
  double cost_ = 0;
};

// With several workers, a line for each epoch of any, which ends with the state of the whole study.
class Display {
 public:
  explicit Display(const std::vector<RunRecord>& runs) : runs_(runs) {
    for (const RunRecord& run : runs) {
      left_.push_back(work_left(run));
      total_ += left_.back();
    }
  }

  std::string line(size_t place, const Json& news) {
    const RunSettings& settings = runs_[place].settings;
    const bool has_ended = !news.contains("epoch");
    const double left =
        has_ended ? 0
                  : static_cast<double>(settings.epochs - news.at("epoch").get<int64_t>()) *
                        work_per_epoch(settings);
    finished_ += has_ended ? 1 : 0;
    done_ += std::exchange(left_[place], left) - left;
    const double seconds = stopwatch_.seconds() * (total_ - done_) / std::max(done_, 1.0);
    return fmt::format("{}  {}  [{}/{} runs, {} left]", describe(settings),
                       news.at("event").get<std::string>(), finished_, runs_.size(),
                       format_duration(seconds));
  }

 private:
  const std::vector<RunRecord>& runs_;
  std::vector<double> left_;
  double total_ = 0;
  double done_ = 0;
  size_t finished_ = 0;
  Stopwatch stopwatch_;
};

std::vector<Json> jobs_of(const std::vector<RunRecord>& runs, const StudyPlan& plan,
                          bool is_alone) {
  double work_after = 0;
  for (const RunRecord& run : runs) work_after += work_left(run);
  std::vector<Json> jobs;
  for (const RunRecord& run : runs) {
    work_after -= work_left(run);
    // A command that finds its very first run busy was most likely started twice, and should stop.
    // One that is under way, or that nobody watches, should not give up the rest of its runs.
    const bool waits = !jobs.empty() || !is_alone || plan.options.shard;
    jobs.push_back(Json::object(
        {{"folder", (plan.folder / run.folder).string()},
         {"settings", run.settings},
         {"waits", waits},
         {"examples_after", work_after / std::max(multiply_adds(run.settings), 1.0)}}));
  }
  return jobs;
}

}  // namespace

std::string describe(const RunSettings& settings) {
  std::string varied;
  for (const auto& [name, value] : constants_of(settings.activation))
    varied += fmt::format(", {} {}", name, value);
  for (const auto& [option, value] : settings.variant)
    varied += fmt::format(", {} {}", option, value);
  return printable(fmt::format("{} with {} on {}{}, rate {}, seed {}", settings.model,
                               Formula::stored(settings.function()).name(), settings.data, varied,
                               settings.lr, settings.seed));
}

std::string count_runs(size_t count) {
  return fmt::format("{} run{}", count, count == 1 ? "" : "s");
}

int64_t epochs_left(const RunRecord& run) {
  return run.status == RunStatus::unfinished ? run.settings.epochs - std::ssize(run.metrics) : 0;
}

double multiply_adds(const RunSettings& settings) {
  thread_local std::map<std::pair<std::string, Shape>, double> known;
  const auto [entry, is_new] = known.try_emplace({settings.model, settings.input_shape});
  if (is_new) {
    ModelOptions model = settings.model_options();
    model.activation = Formula("relu");
    entry->second = model_cost(model, 1, Pass::inference).multiply_adds;
  }
  return entry->second;
}

std::vector<RunRecord> runs_of_shard(const std::vector<RunRecord>& runs, Place shard) {
  std::vector<double> work(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    work[i] = static_cast<double>(runs[i].settings.epochs) * work_per_epoch(runs[i].settings);
  }

  std::set<std::pair<double, int>> loads;
  for (int i = 0; i < shard.count && i < std::ssize(runs); ++i) loads.emplace(0, i);
  std::set<size_t> places;
  for (const size_t place : longest_first(work)) {
    const auto [load, lightest] = loads.extract(loads.begin()).value();
    loads.emplace(load + work[place], lightest);
    if (lightest == shard.index) places.insert(place);
  }

  std::vector<RunRecord> own;
  own.reserve(places.size());
  for (const size_t place : places) own.push_back(runs[place]);
  return own;
}

void train_runs(const StudyPlan& plan, std::vector<RunRecord> runs, Runner& runner,
                Listener& listener) {
  const fs::path& folder = plan.folder;
  const bool is_shard = plan.options.shard.has_value();
  const size_t finished = std::erase_if(runs, [&](const RunRecord& run) {
    return run.status != RunStatus::unfinished &&
           !can_be_completed(folder / run.folder, run.settings);
  });
  listener.note(fmt::format(
      "{} in {}{}: {} finished, {} to train{}.", count_runs(finished + runs.size()),
      is_shard ? "this shard of " : "", folder.string(), finished, runs.size(),
      runner.workers() > 1 ? fmt::format(" on {} {}s", runner.workers(), runner.worker_name())
                           : ""));

  const bool is_alone = runner.workers() == 1;
  if (!is_alone) std::ranges::stable_sort(runs, std::greater(), work_left);
  const std::vector<Json> jobs = jobs_of(runs, plan, is_alone);
  Display display(runs);
  ResultsWriter results(folder);
  const auto work = [&](size_t job) {
    const std::string run = describe(runs[job].settings);
    if (is_alone) listener.note(fmt::format("\nRun {} of {}: {}", job + 1, runs.size(), run));
    train_job(jobs[job], plan, runner, listener);
  };
  runner.share(jobs, work, [&](size_t job, int worker, const Json& news) {
    if (!is_alone) {
      listener.note(
          fmt::format("{} {}: {}", runner.worker_name(), worker, display.line(job, news)));
    } else if (const int64_t step = news.at("diverged_step"); step > 0) {
      listener.note(fmt::format("Diverged: the loss stopped being finite at step {}.", step));
    }
    if (!news.contains("epoch")) results.after_run(listener);
  });
}

void train_job(const Json& job, const StudyPlan& plan, Runner& runner, Listener& listener) {
  const auto settings = job.at("settings").get<RunSettings>();
  const Inputs* inputs = plan.inputs_of(settings);
  require(inputs != nullptr && inputs->recipe.data_checksum == settings.data_checksum,
          "its {} differs from that of rank 0.\nEvery rank needs the same files.", settings.data);
  RunOptions options{.wait = job.at("waits"),
                     .examples_after = job.at("examples_after"),
                     .host = runner.host(),
                     .on_step = [&] { runner.tick(); }};
  if (runner.workers() > 1) {
    options.on_epoch = [&](const EpochRecord& row) {
      const std::string event =
          fmt::format("{}  {} {}", progress_label(settings, row.epoch), settings.metric.name,
                      score_text(settings.metric, row.test_score));
      runner.send({{"epoch", row.epoch}, {"event", event}});
    };
  }
  const RunRecord run =
      train_run(job.at("folder").get<std::string>(), settings, *inputs, listener, options);
  if (!plan.options.keep_weights) remove_weights(job.at("folder").get<std::string>(), listener);
  runner.send({{"event", to_string(run.status)}, {"diverged_step", run.diverged_step}});
}

namespace {

std::vector<RunRecord> with_progress(std::vector<RunRecord> planned, const StudyRecord& study) {
  std::map<RunKey, const RunRecord*> listed;
  for (const RunRecord& run : study.runs) listed[key_of(run.settings)] = &run;
  for (RunRecord& run : planned) run = *listed.at(key_of(run.settings));
  return planned;
}

// Those of the runs that the study in the folder has yet to train.
std::vector<RunRecord> still_wanted(const std::vector<RunRecord>& runs, const fs::path& folder) {
  const StudyRecord study = read_study_to_judge(folder);
  std::set<RunKey> wanted;
  for (const RunRecord* run : verdict::analyse(study).runs_to_train())
    wanted.insert(key_of(run->settings));
  std::vector<RunRecord> left = with_progress(runs, study);
  std::erase_if(left, [&](const RunRecord& run) { return !wanted.contains(key_of(run.settings)); });
  return left;
}

// A run's threads must not depend on the study's progress. Until it is settled, it trains a seed at
// a time.
void prepare_runner(const StudyPlan& plan, const std::vector<RunRecord>& runs, bool by_seed,
                    Runner& runner) {
  std::vector<RunSettings> settings;
  for (const RunRecord& run : runs) {
    if (!by_seed || run.settings.seed == runs[0].settings.seed) settings.push_back(run.settings);
  }
  runner.prepare(settings, plan.options.request.execution.device);
}

// A seed at a time, of the activations whose verdicts are not in yet.
void train_until_settled(const StudyPlan& plan, const std::vector<RunRecord>& runs, Runner& runner,
                         Listener& listener) {
  std::vector<RunRecord> next = runs;  // at first also finished runs, which may lack a score
  std::erase_if(next, [](const RunRecord& run) { return run.status == RunStatus::unfinished; });
  for (;; next.clear()) {
    const std::vector<RunRecord> left = still_wanted(runs, plan.folder);
    std::ranges::copy_if(left, std::back_inserter(next), [&](const RunRecord& run) {
      return run.settings.seed == left[0].settings.seed;
    });
    if (next.empty()) return;
    train_runs(plan, next, runner, listener);
  }
}

}  // namespace

size_t run_study(const StudyPlan& plan, Runner& runner, Listener& listener) {
  if (!holds_study(plan.folder)) plan.extended();  // before the folder is made, as it may refuse
  StudyRecord study;
  {
    const FolderLock lock(plan.folder, listener);
    study = plan.extended();
    write_study(plan.folder, study);
    for (const StudyPart& part : plan.parts) {
      keep_manifest(plan.folder, part.inputs.recipe, part.inputs.data.manifest);
    }
    runner.join(plan.folder, plan.parts[0].inputs.recipe);
  }
  // The study's other runs need the same kind of score as these, or no verdict could use them.
  std::vector<RunRecord> runs = own_runs(plan, study);
  std::set<RunKey> planned;
  for (const RunRecord& run : plan.runs) planned.insert(key_of(run.settings));
  for (const RunRecord& run : study.runs) {
    if (planned.contains(key_of(run.settings)) || run.status != RunStatus::done) continue;
    if (plan.inputs_of(run.settings) == nullptr) continue;
    if (can_be_completed(plan.folder / run.folder, run.settings)) runs.push_back(run);
  }
  for (const RunRecord& run : runs) {
    if (!plan.options.request.execution.tensorboard || run.status == RunStatus::unfinished)
      continue;
    const FolderLock lock(plan.folder / run.folder, listener);
    EventFile(plan.folder / run.folder, true, plan.inputs_of(run.settings)->steps_per_epoch())
        .write(run);
  }
  prepare_runner(plan, runs, study.until_settled, runner);
  study.until_settled ? train_until_settled(plan, runs, runner, listener)
                      : train_runs(plan, runs, runner, listener);

  for (const RunRecord& run : runs) {
    if (!plan.options.keep_weights && run.status != RunStatus::unfinished)
      remove_weights(plan.folder / run.folder, listener);
  }

  // The last shard to finish does the timing, which should have the machine to itself.
  const size_t left = still_wanted(plan.runs, plan.folder).size();
  if (left > 0) write_results(plan.folder, listener);
  if (left == 0 && plan.options.timing_rounds > 0) {
    time_study(plan.folder, plan.options, false, listener);
  }
  return left;
}

std::vector<RunRecord> own_runs(const StudyPlan& plan, const StudyRecord& study) {
  const std::optional<Place>& shard = plan.options.shard;
  return with_progress(shard ? runs_of_shard(plan.runs, *shard) : plan.runs, study);
}

void time_study(const std::filesystem::path& folder, const StudyOptions& options, bool again,
                Listener& listener) {
  const StudyRecord study = read_study_file(folder);
  std::set<std::pair<std::string, std::string>> seen;  // a model's first variant stands for all
  for (const RunSettings& recipe : study.recipes()) {
    if (!seen.emplace(recipe.data, recipe.model).second) continue;
    std::vector<std::string> activations;
    for (const RunRecord& run : study.runs) {
      if (run.settings.data == recipe.data && run.settings.model == recipe.model) {
        activations.push_back(run.settings.activation);
      }
    }
    remove_repeats(activations);
    const auto is_its = [&](const ModelTiming& timing) {
      return timing.data == recipe.data && timing.model == recipe.model;
    };
    const auto old = std::ranges::find_if(study.timings, is_its);
    if (!again && old != study.timings.end() && old->activations.size() == activations.size()) {
      continue;
    }

    listener.note(fmt::format("\nTiming the activations of {} on {} in turns.", recipe.model,
                              printable(recipe.data)));
    const ModelTiming timing = time_activations(recipe, activations, options.timing_rounds,
                                                options.request.execution, listener);

    const FolderLock lock(folder, listener);
    StudyRecord latest = read_study_file(folder);
    std::erase_if(latest.timings, is_its);
    latest.timings.push_back(timing);
    latest.add_command(options.command_line);
    write_study(folder, latest);
  }
}

}  // namespace wick::apps
