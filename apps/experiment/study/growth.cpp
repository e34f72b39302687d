#include <algorithm>
#include <map>
#include <set>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/run/run.hpp>
#include <wick/apps/experiment/study/study.hpp>
#include <wick/apps/experiment/verdict/analysis.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/require.hpp>

// Adding a command's runs to the study that a folder holds.

namespace wick::apps {
namespace {

// A baseline is given by its name or by its formula.
std::string find_baseline(const std::string& typed,
                          const std::map<std::string, std::string>& by_name) {
  if (by_name.contains(typed)) return by_name.at(typed);
  std::vector<std::string> names;
  std::string text;
  try {
    text = Formula::stored(typed).text();
  } catch (const Error&) {
    text.clear();  // a misspelt name, for which the message below is the better one
  }
  for (const auto& [name, its_text] : by_name) {
    if (its_text == text) return text;
    names.push_back(name);
  }
  fail("--baseline {} is not among the study's activations: {}.", typed,
       fmt::to_string(fmt::join(names, ", ")));
}

// The recipe, for the same model, activation, rate and seed as `run` has.
RunSettings under_recipe(RunSettings recipe, const RunSettings& run) {
  recipe.model = run.model;
  std::tie(recipe.activation, recipe.typed, recipe.scale, recipe.lr, recipe.seed) =
      std::tie(run.activation, run.typed, run.scale, run.lr, run.seed);
  return recipe;
}

// The stored study takes the part's name for its data set, and must agree with its recipe.
void match_part(StudyRecord& study, const StudyPart& part, const StudyPlan& plan) {
  const RunSettings& wanted = part.inputs.recipe;
  for (const RunSettings& stored : study.recipes()) {
    if (stored.data != part.stored_data && stored.data_checksum != wanted.data_checksum) continue;
    for (RunRecord& run : study.runs) {
      if (run.settings.data == stored.data) run.settings.data = wanted.data;
    }
    for (ModelTiming& timing : study.timings) {
      if (timing.data == stored.data) timing.data = wanted.data;
    }
  }
  const std::string folder = plan.folder.string();
  for (const RunSettings& stored : study.recipes()) {
    if (!part.holds(stored)) {
      require(
          stored.data != wanted.data || stored.content.empty() || stored.content == wanted.content,
          "{} has a data set called {} already, with other contents. Rename the new one.", folder,
          wanted.data);
      continue;
    }
    require_same_settings(stored, under_recipe(wanted, stored), 0, folder);
    // Other epochs reopen every finished run, which a forgotten flag should not do.
    require(plan.options.request.sources.chose("epochs") || stored.epochs == wanted.epochs,
            "{0} was started with --epochs {1}. Give --epochs {1} to add to it, or --epochs {2} to "
            "change every run to that.",
            folder, stored.epochs, wanted.epochs);
  }
}

// Gives the study's runs the plan's length and kind of score.
void update_runs(StudyRecord& study, const StudyPlan& plan) {
  for (RunRecord& run : study.runs) {
    const int64_t length_before = run.settings.epochs;
    const std::filesystem::path folder = plan.folder / run.folder;
    const Inputs* inputs = plan.inputs_of(run.settings);
    if (inputs != nullptr) run.settings = under_recipe(inputs->recipe, run.settings);
    run.settings.precise_norm = plan.parts[0].inputs.recipe.precise_norm;
    if (run.settings.epochs != length_before) read_progress(folder, run);
    require(run.settings.epochs >= length_before || run.status != RunStatus::done ||
                run.result() != nullptr || can_be_completed(folder, run.settings),
            "{} has no precise score at epoch {}, and has been trained further.\nGive a number of "
            "--epochs at which it finished, or add --no-precise-norm.",
            folder.string(), run.settings.epochs);
  }
}

void add_new_runs(StudyRecord& study, const StudyPlan& plan) {
  std::set<RunKey> listed;
  std::set<std::string> data;
  for (const RunRecord& run : study.runs) {
    listed.insert(key_of(run.settings));
    data.insert(run.settings.data);
  }
  for (const StudyPart& part : plan.parts) data.insert(part.inputs.recipe.data);
  for (RunRecord run : plan.runs) {
    if (!listed.insert(key_of(run.settings)).second) continue;
    run.folder =
        (data.size() > 1 ? data_folder_prefix(run.settings) : "") + run_folder_name(run.settings);
    read_progress(plan.folder / run.folder, run);  // it may have been trained elsewhere
    study.runs.push_back(std::move(run));
  }
}

void require_held_out_examples(const StudyRecord& study, const std::string& folder) {
  std::map<ModelKey, double> rates;
  std::map<std::pair<ModelKey, std::string>, std::string> versions;
  for (const RunRecord& run : study.runs) {
    const RunSettings& s = run.settings;
    const double rate =
        rates.try_emplace({s.data, family_key(s.model), s.variant}, s.lr).first->second;
    const std::string& version =
        versions.try_emplace({model_key(s), s.function()}, s.activation).first->second;
    require(s.validation > 0 || (s.lr == rate && s.activation == version),
            "{} would have runs at several {}, but no held-out {}s to choose between them on.\n"
            "Keep to one, or start a study with --validation in another --out.",
            folder, s.lr == rate ? "values of a constant" : "rates", s.example);
  }
}

// OLD is a name as it is typed or as the report shows it, and may itself hold a "=".
void rename(StudyRecord& study, const std::string& change) {
  const verdict::Analysis analysis = verdict::analyse(study, verdict::Names::proper);
  Metadata known;
  for (const verdict::Model& model : analysis.models) {
    const RunSettings& recipe = *model.recipe;
    known.insert({{recipe.model, recipe.model},
                  {model.proper_title.text(), recipe.model},
                  {recipe.data, recipe.data},
                  {model.shown_data, recipe.data}});
  }
  for (const verdict::Activation& activation : analysis.activations)
    known[activation.name] = known[study.name_of(activation.text)] = study.name_of(activation.text);
  for (size_t at = change.rfind('='); at != std::string::npos && at > 0;
       at = change.rfind('=', at - 1)) {
    const auto old = known.find(change.substr(0, at));
    const std::string name = change.substr(at + 1);
    if (old == known.end() || name.empty()) continue;
    require(!known.contains(name) || known[name] == old->second, "--rename: the name {} is taken",
            name);
    study.renames[old->second] = name;
    return;
  }
  fail(
      "--rename takes OLD=NEW, where OLD is an activation, a model or a data set of the study, and "
      "not {}",
      change);
}

}  // namespace

std::map<std::string, std::string> activations_by_name(const StudyRecord& study) {
  std::set<std::string> texts;
  std::map<std::string, std::string> by_name;
  for (const RunRecord& run : study.runs) {
    const std::string& text = run.settings.function();
    if (!texts.insert(text).second) continue;
    const auto [entry, is_new] = by_name.emplace(study.name_of(text), text);
    require(is_new, "two activations of this study are called {}:\n  {}\n  {}\nRename the second.",
            entry->first, entry->second, text);
  }
  return by_name;
}

void VerdictOptions::apply_to(StudyRecord& study) const {
  const auto by_name = activations_by_name(study);
  if (!baselines.empty()) {
    study.default_baseline = false;
    study.baselines.clear();
    for (const std::string& typed : baselines)
      study.baselines.push_back(find_baseline(typed, by_name));
    remove_repeats(study.baselines);
  }
  std::set<std::string> scores;  // apart from the loss
  for (const RunSettings& recipe : study.recipes()) scores.insert(recipe.metric.name);
  scores.erase("loss");
  require(metric.empty() || metric == "loss" || scores.contains(metric),
          "no model of this study has the metric {}. Give --metric loss{}{}.", metric,
          scores.empty() ? "" : " or ", fmt::to_string(fmt::join(scores, " or ")));
  for (const std::string& change : renames) rename(study, change);
  study.prefix = prefix.value_or(study.prefix);
  require_plain_prefix(study.prefix);
  study.shows_deviation = shows_deviation.value_or(study.shows_deviation);
  if (!metric.empty()) study.metric = metric;
  // One number cannot be both points and nats.
  if (margin)
    study.margins[study.metric == "loss" || scores.empty() ? "loss" : *scores.begin()] = *margin;
}

StudyRecord StudyPlan::extended() const {
  require(!std::filesystem::exists(folder / "run.json"),
          "{} holds a single run, not a study. Choose another --out.", folder.string());
  StudyRecord study;
  study.default_baseline = true;
  study.match_scale = options.match_scale;
  if (holds_study(folder)) {
    study = read_study(folder);
    variations.label(study);
  } else {
    require_wick_folder(folder, "study.json", report_files);
  }
  const InterimAnalysis before = study.look();
  const bool had_results = std::ranges::any_of(
      study.runs, [](const RunRecord& run) { return run.status != RunStatus::unfinished; });

  for (const StudyPart& part : parts) match_part(study, part, *this);
  update_runs(study, *this);
  add_new_runs(study, *this);
  for (const RunRecord& run : study.runs) {
    if (run.status == RunStatus::unfinished) open_run(folder / run.folder, run.settings);
  }
  require_held_out_examples(study, folder.string());
  // Its verdicts could be read, so another plan is another chance of a false one.
  if (had_results && study.look() != before) study.looks.push_back(before);

  options.verdicts.apply_to(study);
  study.until_settled = options.until_settled.value_or(study.until_settled);
  require(!study.until_settled || !options.shard,
          "shards cannot agree on when a verdict is in. Give --no-until-settled, or use mpirun.");
  const SettingSources& sources = options.request.sources;
  for (const Json* source : {&sources.preset, &sources.flags}) {
    // Where both are given, steps would win.
    if (source->contains("epochs")) study.chosen.erase("steps");
    for (const Setting& setting : setting_table()) {
      if (setting.is_shared() && source->contains(setting.key))
        study.chosen[setting.key] = source->at(setting.key);
    }
  }
  if (!options.rates.empty()) study.chosen["lr"] = options.rates;
  if (!options.rate_multiples.empty()) study.chosen["lr_times"] = options.rate_multiples;
  if (study.preset.empty()) study.preset = options.preset;
  study.add_command(options.command_line);
  return study;
}

}  // namespace wick::apps
