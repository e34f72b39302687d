#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

// A run that was trained further counts as far as `epochs`, whatever became of it later.
void cut_to(RunRecord& run, int64_t epochs) {
  if (std::ssize(run.metrics) >= epochs && run.settings.epochs > epochs) {
    run.metrics.resize(epochs);
    run.status = RunStatus::done;
    run.diverged_step = 0;
    run.learned.clear();
    run.evaluation_seconds = NAN;  // only its total is recorded
    run.train_seconds = 0;
    for (const EpochRecord& row : run.metrics) run.train_seconds += row.seconds;
  }
}

}  // namespace

RunKey key_of(const RunSettings& settings) {
  return {settings.data, settings.model, settings.activation, settings.lr, settings.seed};
}

std::string family_key(const std::string& model) {
  try {
    return fmt::format("{} at {}", family_of(model).names, default_image_size(model));
  } catch (const Error&) {
    return model;  // of a family that another program added, whose report this one can still write
  }
}

void read_progress(const fs::path& folder, RunRecord& planned) {
  std::optional<RunRecord> run = read_run(folder);
  if (!run) return;
  cut_to(*run, planned.settings.epochs);
  require_same_settings(run->settings, planned.settings, 0, folder.string());
  if (run->status == RunStatus::done && std::ssize(run->metrics) < planned.settings.epochs) {
    run->status = RunStatus::unfinished;
  }
  run->settings = planned.settings;
  planned = std::move(*run);
}

std::vector<RunSettings> StudyRecord::recipes() const {
  std::vector<RunSettings> found;
  std::set<std::pair<std::string, std::string>> seen;
  for (const RunRecord& run : runs) {
    if (seen.emplace(run.settings.data, run.settings.model).second) found.push_back(run.settings);
  }
  return found;
}

InterimAnalysis StudyRecord::look() const {
  InterimAnalysis now{std::ssize(runs), {}};
  for (const RunSettings& recipe : recipes()) now.epochs.push_back(recipe.epochs);
  return now;
}

StudyRecord StudyRecord::at_look(size_t index) const {
  StudyRecord then = *this;
  then.runs.resize(looks[index].runs);
  then.looks.resize(index);
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (RunRecord& run : then.runs) {
    const size_t place =
        places.try_emplace({run.settings.data, run.settings.model}, places.size()).first->second;
    const int64_t epochs = looks[index].epochs.at(place);
    cut_to(run, epochs);
    run.settings.epochs = epochs;
  }
  return then;
}

void StudyRecord::add_command(const std::string& line) {
  if (std::ranges::count(commands, line) == 0) commands.push_back(line);
}

bool holds_study(const fs::path& folder) { return fs::exists(folder / "study.json"); }

void require_study(const fs::path& folder) {
  require(holds_study(folder), "{} holds no study: it has no study.json", folder.string());
}

StudyRecord read_study(const fs::path& folder) {
  StudyRecord study = read_study_file(folder);
  for (RunRecord& run : study.runs) read_progress(folder / run.folder, run);
  return study;
}

}  // namespace wick::apps
