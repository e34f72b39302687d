#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/leaks.hpp>
#include <wick/apps/experiment/plan.hpp>
#include <wick/apps/experiment/run.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {

namespace {

constexpr int64_t max_runs = 100'000;

// Keeps the first of each.
template <class T>
void remove_repeats(std::vector<T>& values) {
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
}

// Fills in what the preset says for each option that the user left open.
void apply_preset(StudyOptions& options) {
  const std::vector<std::string> table_1 = {"relu",  "silu",  "cosx",    "maxsig",
                                            "prelu", "lrelu", "softplus"};
  RunSettings& settings = options.request.settings;
  const auto set = [&]<class T>(const char* key, T& target, const std::type_identity_t<T>& value) {
    if (options.request.chosen.insert(key).second) target = value;
  };
  const auto fill = []<class T>(T& list, const std::type_identity_t<T>& values) {
    if (list.empty()) list = values;
  };
  if (options.preset == "quick") {
    fill(options.activations, table_1);
    fill(options.models, {"resnet8"});
    set("data", settings.data, "fashion-mnist");
    set("limit", settings.limit, 10'000);
    set("test_limit", settings.test_limit, 2'000);
    set("epochs", settings.epochs, 3);
    set("batch_size", settings.batch_size, 64);
    set("schedule", settings.schedule, "cosine");
    // Three passes are too few to overfit, or to gain from augmentation.
    set("augment", settings.augment, false);
    if (settings.optimizer == "adam") fill(options.rates, {0.01});
  } else if (options.preset == "paper") {
    fill(options.activations, table_1);
    fill(options.models, {"resnet20", "resnet32", "resnet44", "resnet56"});
  } else if (options.preset == "converged") {
    fill(options.activations, {"relu", "silu"});
    set("optimizer", settings.optimizer, "sgd");
    set("weight_decay", settings.weight_decay, 5e-4);
    set("schedule", settings.schedule, "cosine");
    set("epochs", settings.epochs, 30);
  }
}

// What the user leaves open is the stored study's own, so adding to it needs nothing typed again.
void follow_stored(StudyOptions& options, const StudyRecord& study) {
  Request& request = options.request;
  const std::set<std::string> varying = {"model", "activation", "lr", "seed", "init", "validation"};
  for (const Setting& setting : setting_table()) {
    const bool is_open =
        !request.chosen.contains(setting.key) && setting.of(request.settings) == setting.of({});
    if (setting.help.empty() || varying.contains(setting.key) || !is_open) continue;
    if (setting.key == "precise_norm" && study.predates_precise_norm) continue;
    std::visit([&](auto member) { request.settings.*member = study.recipe.*member; },
               setting.member);
  }
  request.chosen.insert("split_seed");  // over that of the first weights
  if (request.chosen.insert("validation").second)
    request.settings.validation = study.recipe.validation;

  const auto fill = [&](auto& list, auto member) {
    if (!list.empty()) return;
    for (const RunRecord& run : study.runs) list.push_back(run.settings.*member);
  };
  fill(options.models, &RunSettings::model);
  fill(options.activations, &RunSettings::activation);
  fill(options.rates, &RunSettings::lr);
}

std::vector<int64_t> seeds_of(const StudyOptions& options, const StudyRecord& stored) {
  std::set<int64_t> known;
  for (const RunRecord& run : stored.runs) known.insert(run.settings.seed);
  const bool first_is_open = !options.request.chosen.contains("seed") && !known.empty();
  if (first_is_open && options.seeds == 0) return {known.begin(), known.end()};
  std::vector<int64_t> seeds(std::max<int64_t>(options.seeds, 1));
  std::iota(seeds.begin(), seeds.end(),
            first_is_open ? *known.begin() : options.request.settings.seed);
  return seeds;
}

// Gives models, activations and rates one spelling each.
void spell_out(StudyOptions& options) {
  if (options.rates.empty())
    options.rates = {Recipe{.optimizer = options.request.settings.optimizer}.lr};
  for (auto* list : {&options.models, &options.activations}) remove_repeats(*list);
  for (std::string& model : options.models) model = model_name(model);
  for (std::string& activation : options.activations) activation = Formula(activation).text();
  for (auto* list : {&options.models, &options.activations}) remove_repeats(*list);
  remove_repeats(options.rates);
}

Inputs load_study_inputs(Request request, const StudyOptions& options, Listener& listener) {
  // Weights that do not name their model or activation take the study's first.
  if (!options.models.empty()) {
    request.settings.model = options.models[0];
    request.chosen.insert("model");
  }
  if (!options.activations.empty()) {
    request.settings.activation = options.activations[0];
    request.chosen.insert("activation");
  }
  Inputs inputs = load_inputs(request, listener);
  RunSettings& recipe = inputs.recipe;
  if (!request.chosen.contains("validation") && options.rates.size() > 1) {
    hold_out(inputs, std::max<int64_t>(recipe.train_images / 10, 1));
    listener.note(fmt::format("Rates are chosen on held-out training images: --validation {}.",
                              recipe.validation));
  }
  // The default folder's name does not depend on the models and activations that a command lists.
  if (!inputs.init) {
    recipe.model = RunSettings().model;
    recipe.activation = RunSettings().activation;
  }
  return inputs;
}

// Refuses now what would stop a later run.
void check_models(const StudyOptions& options, const Inputs& inputs, Listener& listener) {
  RunSettings settings = inputs.recipe;
  for (const std::string& model : options.models) {
    settings.model = model;
    require_training_memory(settings, inputs.device);
    for (const std::string& activation : options.activations) {
      if (inputs.init) const ModelFile fits(inputs.init->path, model, activation);
    }
  }
  for (const std::string& activation : options.activations) warn_of_hazards(activation, listener);
}

// A complete study has shown its verdicts, so more seeds are another chance of a false one.
void remember_look(StudyRecord& study) {
  if (std::ranges::count(study.runs, RunStatus::unfinished, &RunRecord::status) > 0) return;
  std::map<std::tuple<std::string, std::string, double>, int64_t> seeds;
  for (const RunRecord& run : study.runs)
    ++seeds[{run.settings.model, run.settings.activation, run.settings.lr}];
  for (const auto& [cell, count] : seeds) {
    if (count > 1) study.looks.insert(count);
  }
}

// Each activation's text, by the name that tables show for it.
std::map<std::string, std::string> activations_by_name(const std::vector<RunRecord>& runs) {
  std::set<std::string> texts;
  std::map<std::string, std::string> by_name;
  for (const RunRecord& run : runs) {
    const std::string& text = run.settings.activation;
    if (!texts.insert(text).second) continue;
    const auto [entry, is_new] = by_name.emplace(Formula(text).name(), text);
    require(is_new, "two activations of this study are called {}:\n  {}\n  {}\nRename the second.",
            entry->first, entry->second, text);
  }
  return by_name;
}

// A baseline is given by its name or by its formula.
std::string find_baseline(const std::string& typed,
                          const std::map<std::string, std::string>& by_name) {
  if (by_name.contains(typed)) return by_name.at(typed);
  std::vector<std::string> names;
  std::string text;
  try {
    text = Formula(typed).text();
  } catch (const Error&) {
    text.clear();  // a misspelt name, for which the message below is the better one
  }
  for (const auto& [name, its_text] : by_name) {
    if (its_text == text) return text;
    names.push_back(name);
  }
  fail("--baseline {} is not among the study's activations: {}.\nAdd it to --activations.", typed,
       fmt::to_string(fmt::join(names, ", ")));
}

void require_same_recipe(const StudyRecord& study, const RunSettings& wanted,
                         const std::string& folder) {
  RunSettings stored = study.recipe;
  stored.model = wanted.model;
  stored.activation = wanted.activation;
  stored.lr = wanted.lr;
  stored.seed = wanted.seed;
  require_same_settings(stored, wanted, 0, folder);
}

std::vector<RunRecord> plan_runs(const StudyOptions& options, const RunSettings& recipe,
                                 const std::vector<int64_t>& seeds, bool with_betas) {
  std::vector<RunRecord> runs;
  RunRecord run;
  run.settings = recipe;
  const auto add = [&](const std::vector<std::string>& activations) {
    for (const std::string& activation : activations) {
      for (const double lr : options.rates) {
        require(std::ssize(runs) < max_runs, "a command may plan {} runs at most", max_runs);
        run.settings.activation = activation;
        run.settings.lr = lr;
        run.folder = run_folder_name(run.settings);
        runs.push_back(run);
      }
    }
  };
  for (const int64_t seed : seeds) {
    run.settings.seed = seed;
    for (const std::string& model : options.models) {
      run.settings.model = model;
      add(options.activations);
      if (with_betas && model == "resnet20") add({"lsilu", "silu0.5", "silu1.5", "silu2.0"});
    }
  }
  return runs;
}

}  // namespace

StudyPlan::StudyPlan(StudyOptions asked, Listener& listener) : options(std::move(asked)) {
  // The published study tries SiLU with other βs too, in its smallest network.
  const bool with_betas = options.preset == "paper" && options.activations.empty();
  apply_preset(options);
  const bool only_adds_seeds =
      options.models.empty() && options.activations.empty() && options.rates.empty();
  const StudyRecord stored =
      !options.out.empty() && holds_study(options.out) ? read_study(options.out) : StudyRecord();
  if (!stored.runs.empty()) follow_stored(options, stored);
  spell_out(options);

  const auto load = [&](const Request& request, Listener& hears) {
    return load_study_inputs(request, options, hears);
  };
  const auto name_folder = [&](RunSettings recipe) {
    recipe.seed = 0;
    // Without held-out images, another rate is another study.
    if (recipe.validation == 0) recipe.lr = options.rates[0];
    return default_folder(options.preset.empty() ? "study" : options.preset, recipe);
  };
  std::tie(inputs, folder) =
      load_for_folder(options.request, options.out, load, name_folder, listener);
  if (options.models.empty()) options.models = {inputs.recipe.model};
  if (options.activations.empty()) {
    options.activations = {inputs.recipe.activation};
    if (!inputs.init) options.activations.emplace_back("silu");
  }
  check_models(options, inputs, listener);

  runs = plan_runs(options, inputs.recipe, seeds_of(options, stored), with_betas);
  if (stored.runs.empty() || !only_adds_seeds) return;
  // A study need not have tried every activation in every model, and more seeds leave it so.
  const auto cell = [](const RunRecord& run) {
    return std::tuple(run.settings.model, run.settings.activation, run.settings.lr);
  };
  std::set<std::tuple<std::string, std::string, double>> cells;
  for (const RunRecord& run : stored.runs) cells.insert(cell(run));
  std::erase_if(runs, [&](const RunRecord& run) { return !cells.contains(cell(run)); });
}

StudyRecord StudyPlan::extended() const {
  require(!std::filesystem::exists(folder / "run.json"),
          "{} holds a single run, not a study. Choose another --out.", folder.string());
  const RunSettings& recipe = runs.front().settings;
  StudyRecord study;
  study.default_baseline = true;
  if (holds_study(folder)) {
    study = read_study(folder);
    require_same_recipe(study, recipe, folder.string());
    // Other epochs reopen every finished run, which a forgotten flag should not do.
    require(options.request.chosen.contains("epochs") || study.recipe.epochs == recipe.epochs,
            "{0} was started with --epochs {1}. Give --epochs {1} to add to it, or --epochs {2} to "
            "change every run to that.",
            folder.string(), study.recipe.epochs, recipe.epochs);
  } else {
    require_not_theirs(folder, "study.json",
                       {"results.csv", "report.html", "report.md", "tables.tex", "figures"});
  }
  const int64_t length_before = study.recipe.epochs;
  study.recipe = recipe;
  study.predates_precise_norm = false;

  std::set<std::string> folders;
  for (const RunRecord& run : study.runs) folders.insert(run.folder);
  const size_t known = study.runs.size();
  const auto is_new = [&](const RunRecord& run) { return !folders.contains(run.folder); };
  if (std::ranges::any_of(runs, is_new)) remember_look(study);
  for (const RunRecord& run : runs) {
    if (folders.insert(run.folder).second) study.runs.push_back(run);
  }
  for (size_t i = 0; i < study.runs.size(); ++i) {
    RunRecord& run = study.runs[i];
    run.settings.epochs = recipe.epochs;
    run.settings.precise_norm = recipe.precise_norm;
    // A new run may have been trained elsewhere.
    if (i >= known || length_before != recipe.epochs) read_progress(folder / run.folder, run);
    require(recipe.epochs >= length_before || i >= known || run.status != RunStatus::done ||
                run.result() != nullptr || can_be_completed(folder / run.folder, run.settings),
            "{} has no precise score at epoch {}, and has been trained further.\nGive a number of "
            "--epochs at which it finished, or add --no-precise-norm.",
            (folder / run.folder).string(), recipe.epochs);
    if (run.status == RunStatus::unfinished) open_run(folder / run.folder, run.settings);
  }

  const double first_rate = study.runs.front().settings.lr;
  for (const RunRecord& run : study.runs) {
    require(run.settings.lr == first_rate || recipe.validation > 0,
            "{} would have runs at --lr {} and at {}, but no held-out images to choose between "
            "them on.\nKeep to one rate, or start a study with --validation in another --out.",
            folder.string(), first_rate, run.settings.lr);
  }

  const auto by_name = activations_by_name(study.runs);
  if (!options.baselines.empty()) {
    study.default_baseline = false;
    study.baselines.clear();
    for (const std::string& typed : options.baselines) {
      study.baselines.push_back(find_baseline(typed, by_name));
    }
    remove_repeats(study.baselines);
  }
  if (!options.preset.empty()) study.preset = options.preset;
  study.add_command(options.command_line);
  return study;
}

}  // namespace wick::apps
