#include <algorithm>
#include <map>
#include <set>

#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/plan.hpp>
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
    if (!options.request.chosen.contains(key)) target = value;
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
    settings.augment = false;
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
  fill(options.rates, {Recipe{.optimizer = settings.optimizer}.lr});
}

// The images to hold out when the user does not say: as many as the stored study has been choosing
// its rates on, or a tenth for a new list of rates.
int64_t default_validation(const StudyOptions& options, const RunSettings& recipe) {
  if (!options.out.empty() && holds_study(options.out)) {
    const StudyRecord study = read_study(options.out);
    const auto differs = [&](const RunRecord& run) { return run.settings.lr != options.rates[0]; };
    if (study.recipe.validation > 0 && std::ranges::any_of(study.runs, differs)) {
      return study.recipe.validation;
    }
  }
  return options.rates.size() > 1 ? std::max<int64_t>(recipe.train_images / 10, 1) : 0;
}

// Gives models, activations and rates one spelling each, and loads the data.
Inputs prepare(StudyOptions& options, Listener& listener) {
  apply_preset(options);
  for (std::string& model : options.models) model = model_name(model);
  for (std::string& activation : options.activations) activation = Formula(activation).text();
  remove_repeats(options.models);
  remove_repeats(options.activations);
  remove_repeats(options.rates);

  // Weights that do not name their model or activation take the study's first.
  Request request = options.request;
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
  if (options.models.empty()) options.models = {recipe.model};
  if (options.activations.empty()) {
    options.activations = {recipe.activation};
    if (!inputs.init) options.activations.emplace_back("silu");
  }
  const int64_t held_out =
      request.chosen.contains("validation") ? 0 : default_validation(options, recipe);
  if (held_out > 0) {
    hold_out(inputs, held_out);
    listener.note(
        fmt::format("Rates are chosen on held-out training images: --validation {}.", held_out));
  }

  RunSettings settings = recipe;
  for (const std::string& model : options.models) {
    settings.model = model;
    require_training_memory(settings, inputs.device);
    for (const std::string& activation : options.activations) {
      if (inputs.init) const ModelFile fits(inputs.init->path, model, activation);
    }
  }
  for (const std::string& activation : options.activations) warn_of_hazards(activation, listener);
  // The default folder's name does not depend on the models and activations that a command lists.
  if (!inputs.init) {
    recipe.model = RunSettings().model;
    recipe.activation = RunSettings().activation;
  }
  return inputs;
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
  int64_t epochs_done = 0;
  for (const RunRecord& run : study.runs) {
    epochs_done = std::max(epochs_done, std::ssize(run.metrics));
  }
  require_same_settings(stored, wanted, epochs_done, folder);
}

std::vector<RunRecord> plan_runs(const StudyOptions& options, const RunSettings& recipe,
                                 bool with_betas) {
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
  for (int64_t seed = recipe.seed; seed < recipe.seed + options.seeds; ++seed) {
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
  inputs = prepare(options, listener);
  runs = plan_runs(options, inputs.recipe, with_betas);
  folder = options.out;
  if (folder.empty()) {
    RunSettings recipe = inputs.recipe;
    recipe.seed = 0;
    // Without held-out images, another rate is another study.
    if (recipe.validation == 0) recipe.lr = options.rates[0];
    folder = default_folder(options.preset.empty() ? "study" : options.preset, recipe);
  }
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
  study.recipe = recipe;

  std::set<std::string> folders;
  for (RunRecord& run : study.runs) {
    folders.insert(run.folder);
    if (run.status == RunStatus::done && run.settings.epochs != recipe.epochs) {
      run.status = RunStatus::unfinished;
    }
    run.settings.epochs = recipe.epochs;
  }
  for (const RunRecord& run : runs) {
    if (!folders.insert(run.folder).second) continue;
    study.runs.push_back(run);
    read_progress(folder / run.folder, study.runs.back());  // it may have been trained elsewhere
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
