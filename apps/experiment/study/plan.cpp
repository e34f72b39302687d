#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/experiment/study/study.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/require.hpp>
#include <wick/data/catalog.hpp>

namespace wick::apps {

namespace {

constexpr int64_t max_runs = 100'000;

// Fills in what the preset says for each option that the user left open.
void apply_preset(const Preset& preset, StudyOptions& options, const StudyRecord& stored) {
  SettingSources& sources = options.request.sources;
  sources.preset = preset.settings;
  options.request.execution.rounds = preset.rounds || preset_named(stored.preset).rounds;
  if (options.activations.empty()) options.activations = preset.activations;
  if (options.verdicts.baselines.empty()) {
    options.activations.insert(options.activations.begin(), preset.baselines.begin(),
                               preset.baselines.end());
    if (stored.runs.empty()) options.verdicts.baselines = preset.baselines;
  }
  if (options.data.empty() && stored.runs.empty()) options.data = preset.data;
  if (options.models.empty()) options.models = preset.models;
  if (options.seeds == 0) options.seeds = preset.seeds;
  const std::string optimizer = preset.settings.value("optimizer", "");
  if (options.rates.empty() && sources.flags.value("optimizer", optimizer) == optimizer) {
    if (options.rate_multiples.empty()) options.rates = preset.rates;
    if (!preset.rates.empty()) sources.preset["lr"] = preset.rates[0];
  }
}

// A list that the user leaves open is the stored study's own. Each entry gets one spelling.
void fill_lists(StudyOptions& options, const StudyRecord& stored) {
  const SettingSources& sources = options.request.sources;
  if (options.data.empty() && (sources.chose("data") || stored.runs.empty())) {
    options.data = {merge_settings(sources).data};
  }
  const auto fill = [&](std::vector<std::string>& list, auto member) {
    if (list.empty()) {
      for (const RunRecord& run : stored.runs) list.push_back(std::invoke(member, run.settings));
    }
    remove_repeats(list);
  };
  fill(options.data, &RunSettings::data);
  fill(options.models, &RunSettings::model);
  fill(options.activations, &RunSettings::function);
  // A study stores no paths, and its own-cifar10 came from a folder called cifar10.
  for (std::string& data : options.data) {
    if (data.starts_with("own-") && data::find_published(data.substr(4)) != nullptr &&
        !std::filesystem::exists(data)) {
      data = "./" + data.substr(4);
    }
  }
  for (std::string& model : options.models) model = model_name(model);
  for (std::string& activation : options.activations)
    activation = Formula::stored(activation).text();
  for (auto* list : {&options.models, &options.activations}) remove_repeats(*list);
  remove_repeats(options.rates);
}

std::vector<int64_t> seeds_of(const StudyOptions& options, const StudyRecord& stored) {
  std::set<int64_t> known;
  for (const RunRecord& run : stored.runs) known.insert(run.settings.seed);
  const bool first_is_open = !options.request.sources.chose("seed") && !known.empty();
  if (first_is_open && options.seeds == 0) return {known.begin(), known.end()};
  std::vector<int64_t> seeds(std::max<int64_t>(options.seeds, 1));
  std::iota(seeds.begin(), seeds.end(),
            first_is_open ? *known.begin() : merge_settings(options.request.sources).seed);
  return seeds;
}

// Refuses now what would stop a later run.
void check_models(const StudyPart& part, const std::vector<std::string>& activations) {
  RunSettings settings = part.inputs.recipe;
  const std::optional<ModelFile>& init = part.inputs.init;
  for (const std::string& activation : activations) {
    const Formula formula = Formula::stored(activation);
    require(
        !init || formula.is_gated() == init->options.activation.is_gated(),
        "{} cannot replace the first weights' activation, since a gated layer has other weights "
        "than a plain one",
        formula.name());
    if (formula.is_gated()) settings.activation = activation;  // which some families refuse
  }
  for (const std::string& model : part.models) {
    settings.model = model;
    require_training_memory(settings, part.inputs.execution.device);
    if (init) const ModelFile fits(init->path, model, init->options.activation.text());
  }
}

// Each formula that is trained for an activation, and the factor that it has gained.
using Versions = std::vector<std::pair<std::string, double>>;

Versions versions_of(const std::string& activation, bool matches, const StudyPlan& plan,
                     const StudyRecord& stored) {
  Versions versions;
  for (const std::string& text : plan.variations.versions(activation, stored)) {
    const std::optional<double> scale = matches ? matching_scale(text) : 1;
    require(scale.has_value(),
            "{} cannot be given ReLU's scale, since its mean square on normal inputs is not "
            "finite.\nTo train every function as typed, start the study with --no-match-scale.",
            text);
    versions.emplace_back(scaled(text, *scale), rounded(*scale));
  }
  return versions;
}

std::vector<RunRecord> plan_runs(const StudyPlan& plan, const StudyRecord& stored,
                                 const Preset& preset) {
  std::vector<RunRecord> runs;
  RunRecord run;
  std::map<std::pair<std::string, bool>, Versions> known;
  const auto add = [&](const std::vector<std::string>& activations, const StudyPart& part) {
    const bool matches = plan.options.match_scale && can_match_scale(run.settings);
    for (const std::string& activation : activations) {
      Versions& versions = known[{activation, matches}];
      if (versions.empty()) versions = versions_of(activation, matches, plan, stored);
      for (const auto& version : versions) {
        std::tie(run.settings.activation, run.settings.scale) = version;
        run.settings.typed = version.first == activation ? "" : activation;
        for (const double lr : part.rates) {
          require(std::ssize(runs) < max_runs, "a command may plan {} runs at most", max_runs);
          run.settings.lr = lr;
          runs.push_back(run);
        }
      }
    }
  };
  for (const int64_t seed : seeds_of(plan.options, stored)) {
    for (const StudyPart& part : plan.parts) {
      run.settings = part.inputs.recipe;
      run.settings.seed = seed;
      for (const std::string& model : part.models) {
        run.settings.model = model;
        add(plan.options.activations, part);
        const auto further = preset.further_activations.find(model);
        if (further != preset.further_activations.end()) add(further->second, part);
      }
    }
  }
  return runs;
}

// A study need not have tried every model on every data set, or every activation in every model.
// A command that names no models leaves it so.
void keep_to_stored(StudyPlan& plan, const StudyRecord& stored, bool only_adds_seeds) {
  std::map<std::string, std::string> stored_names;
  for (const StudyPart& part : plan.parts) stored_names[part.inputs.recipe.data] = part.stored_data;
  const auto cell = [&](const std::string& data, const RunSettings& run) {
    const ModelKey model(data, run.model,
                         plan.variations.options.empty() ? run.variant : Metadata());
    return only_adds_seeds ? RunKey(model, run.activation, run.typed, run.lr, 0)
                           : RunKey(model, "", "", 0, 0);
  };
  std::set<RunKey> cells;
  for (const RunRecord& run : stored.runs) cells.insert(cell(run.settings.data, run.settings));
  std::erase_if(plan.runs, [&](const RunRecord& run) {
    const std::string& data = stored_names.at(run.settings.data);
    return !data.empty() && !cells.contains(cell(data, run.settings));
  });
}

}  // namespace

StudyPlan::StudyPlan(StudyOptions asked, Listener& listener) : options(std::move(asked)) {
  StudyRecord stored = !options.out.empty() && holds_study(options.out)
                           ? read_study_file(options.out)
                           : StudyRecord();
  if (stored.preset.starts_with(options.preset + " ")) options.preset = stored.preset;
  Preset preset = preset_named(options.preset);
  if (!options.activations.empty()) preset.further_activations.clear();
  apply_preset(preset, options, stored);
  const bool keeps_models = options.models.empty();
  const bool only_adds_seeds = keeps_models && options.activations.empty() &&
                               options.rates.empty() && options.rate_multiples.empty() &&
                               options.vary.empty();
  fill_lists(options, stored);
  variations = Variations(options.vary, options.activations);
  variations.label(stored);

  load_parts(stored, preset, listener);
  settle_device(options.request.execution, folder, listener);
  for (StudyPart& part : parts) part.inputs.execution = options.request.execution;
  if (options.activations.empty()) {
    options.activations = {parts[0].inputs.recipe.activation};
    if (!parts[0].inputs.init) options.activations.emplace_back("silu");
  }
  for (const StudyPart& part : parts) check_models(part, options.activations);
  for (const std::string& activation : options.activations) warn_of_hazards(activation, listener);

  runs = plan_runs(*this, stored, preset);
  if (keeps_models && !stored.runs.empty()) keep_to_stored(*this, stored, only_adds_seeds);
}

}  // namespace wick::apps
