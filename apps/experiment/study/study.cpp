#include <algorithm>
#include <map>
#include <set>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/records/tensorboard.hpp>
#include <wick/apps/experiment/run/run.hpp>
#include <wick/apps/experiment/run/timing.hpp>
#include <wick/apps/experiment/study/study.hpp>
#include <wick/core/support/text.hpp>

// Several processes may work in one study's folder. Each run has its own lock, and the study's is
// held only for the moment that it takes to read, change and write the files that they share.

namespace wick::apps {
namespace {

std::vector<RunRecord> with_progress(std::vector<RunRecord> planned, const StudyRecord& study) {
  std::map<RunKey, const RunRecord*> listed;
  for (const RunRecord& run : study.runs) listed[key_of(run.settings)] = &run;
  for (RunRecord& run : planned) run = *listed.at(key_of(run.settings));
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
  train_runs(plan, runs, runner, listener);

  // The last shard to finish does the timing, which should have the machine to itself.
  const size_t left = std::ranges::count(with_progress(plan.runs, read_study(plan.folder)),
                                         RunStatus::unfinished, &RunRecord::status);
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
  for (const RunSettings& recipe : study.recipes()) {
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
