#include <algorithm>
#include <map>
#include <set>

#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/run.hpp>
#include <wick/apps/experiment/study.hpp>
#include <wick/apps/experiment/study_runs.hpp>
#include <wick/apps/experiment/timing.hpp>

// Several processes may work in one study's folder. Each run has its own lock, and the study's is
// held only for the moment that it takes to read, change and write the files that they share.

namespace wick::apps {
namespace {

std::vector<RunRecord> with_progress(std::vector<RunRecord> planned, const StudyRecord& study) {
  std::map<std::string, const RunRecord*> by_folder;
  for (const RunRecord& run : study.runs) by_folder[run.folder] = &run;
  for (RunRecord& run : planned) run = *by_folder.at(run.folder);
  return planned;
}

}  // namespace

size_t run_study(const StudyPlan& plan, Runner& runner, Listener& listener) {
  if (!holds_study(plan.folder)) plan.extended();  // before the folder is made, as it may refuse
  StudyRecord study;
  {
    const FolderLock lock(plan.folder, listener);
    study = plan.extended();
    write_study(plan.folder, study);
    runner.enlist(plan.folder, plan.inputs.recipe);
  }
  // The study's other runs need the same kind of score as these, or no verdict could use them.
  std::vector<RunRecord> runs = own_runs(plan, study);
  std::set<std::string> planned;
  for (const RunRecord& run : plan.runs) planned.insert(run.folder);
  for (const RunRecord& run : study.runs) {
    if (planned.contains(run.folder) || run.status != RunStatus::done) continue;
    if (can_be_completed(plan.folder / run.folder, run.settings)) runs.push_back(run);
  }
  train_runs(plan, runs, runner, listener);

  // The last shard to finish does the timing, which should have the machine to itself.
  const size_t left = std::ranges::count(with_progress(plan.runs, read_study(plan.folder)),
                                         RunStatus::unfinished, &RunRecord::status);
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
  const StudyRecord study = read_study(folder);
  std::map<std::string, std::vector<std::string>> activations_by_model;
  for (const RunRecord& run : study.runs) {
    std::vector<std::string>& activations = activations_by_model[run.settings.model];
    if (std::ranges::count(activations, run.settings.activation) == 0) {
      activations.push_back(run.settings.activation);
    }
  }
  for (const ModelTiming& timing : study.timings) {
    const bool complete = timing.activations.size() == activations_by_model[timing.model].size();
    if (complete && !again) activations_by_model.erase(timing.model);
  }

  RunSettings settings = study.recipe;
  for (const auto& [model, activations] : activations_by_model) {
    listener.note(fmt::format("\nTiming the activations of {} in turns.", model));
    settings.model = model;
    const ModelTiming timing =
        time_activations(settings, activations, options.timing_rounds, options.request.device,
                         options.request.replay, listener);

    const FolderLock lock(folder, listener);
    StudyRecord latest = read_study(folder);
    std::erase_if(latest.timings,
                  [&](const ModelTiming& old) { return old.model == timing.model; });
    latest.timings.push_back(timing);
    latest.add_command(options.command_line);
    write_study(folder, latest);
  }
}

}  // namespace wick::apps
