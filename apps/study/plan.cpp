#include <algorithm>
#include <map>
#include <set>

#include <wick/apps/study/plan.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/require.hpp>
#include <wick/models/resnet.hpp>

namespace wick::apps {

namespace {

constexpr int64_t max_runs = 100'000;

// Keeps the first of each.
template <class T>
void remove_repeats(std::vector<T>& values) {
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
}

bool is_activation(const std::string& text) {
  try {
    const Formula formula(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// "relu,silu" is two words. The commas of if(a, b, c) and of "where a=1, b=2" belong to a formula,
// and that of "mine, tuned = …" to its name.
void split_at_commas(std::vector<std::string>& words) {
  std::vector<std::string> parts;
  for (const std::string& word : words) {
    const size_t where = word.find("where");
    int depth = 0;
    parts.emplace_back();
    for (size_t i = 0; i < word.size(); ++i) {
      if (word[i] == '(') ++depth;
      if (word[i] == ')') --depth;
      const bool separates = word[i] == ',' && depth == 0 && i < where &&
                             (word.find('=', i) >= where || is_activation(parts.back()));
      if (!separates) {
        parts.back() += word[i];
      } else if (i + 1 < word.size()) {
        parts.emplace_back();
      }
    }
  }
  words = parts;
}

void apply_preset(const Command& command, StudyFlags& flags) {
  const std::vector<std::string> table_1 = {"relu",  "silu",  "cosx",    "maxsig",
                                            "prelu", "lrelu", "softplus"};
  RunSettings& settings = flags.training.settings;
  const auto set = [&]<class T>(const char* flag, T& target, const std::type_identity_t<T>& value) {
    if (!command.given(flag)) target = value;
  };
  if (flags.preset == "quick") {
    set("--activations", flags.activations, table_1);
    set("--models", flags.models, {"resnet8"});
    set("--data", settings.data, "fashion-mnist");
    set("--limit", settings.limit, 10'000);
    set("--test-limit", settings.test_limit, 2'000);
    set("--epochs", settings.epochs, 3);
    set("--batch-size", settings.batch_size, 64);
    set("--schedule", settings.schedule, "cosine");
    // Three passes are too few to overfit, or to gain from augmentation.
    flags.training.no_augment = true;
    if (settings.optimizer == "adam") set("--lr", flags.rates, {0.01});
  } else if (flags.preset == "paper") {
    set("--activations", flags.activations, table_1);
    set("--activations", flags.resnet20_activations, {"lsilu", "silu0.5", "silu1.5", "silu2.0"});
    set("--models", flags.models, {"resnet20", "resnet32", "resnet44", "resnet56"});
  } else if (flags.preset == "converged") {
    set("--activations", flags.activations, {"relu", "silu"});
    set("--optimizer", settings.optimizer, "sgd");
    set("--weight-decay", settings.weight_decay, 5e-4);
    set("--schedule", settings.schedule, "cosine");
    set("--epochs", settings.epochs, 30);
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
  int64_t epochs_done = 0;
  for (const RunRecord& run : study.runs) {
    epochs_done = std::max(epochs_done, std::ssize(run.metrics));
  }
  require_same_settings(stored, wanted, epochs_done, folder);
}

}  // namespace

void resolve(const Command& command, StudyFlags& flags) {
  require(flags.models.empty() || flags.depths.empty(), "give --models or --depths, not both");
  for (auto* list : {&flags.activations, &flags.models, &flags.baselines}) split_at_commas(*list);
  flags.epochs_given = command.given("--epochs");
  apply_preset(command, flags);
  if (!flags.depths.empty()) flags.models.clear();
  for (const int64_t depth : flags.depths) flags.models.push_back(fmt::format("resnet{}", depth));
  if (flags.rates.empty()) flags.rates = {default_lr(flags.training.settings.optimizer)};

  for (std::string& model : flags.models) model = ResNetOptions::parse(model).name();
  for (std::string& activation : flags.activations) activation = Formula(activation).text();
  for (std::string& activation : flags.resnet20_activations) {
    activation = Formula(activation).text();
  }
  remove_repeats(flags.models);
  remove_repeats(flags.activations);
  remove_repeats(flags.rates);
}

std::vector<RunRecord> plan_runs(const StudyFlags& flags, const RunSettings& recipe) {
  std::vector<RunRecord> runs;
  RunRecord run;
  run.settings = recipe;
  const auto add = [&](const std::vector<std::string>& activations) {
    for (const std::string& activation : activations) {
      for (const double lr : flags.rates) {
        require(std::ssize(runs) < max_runs, "a command may plan {} runs at most", max_runs);
        run.settings.activation = activation;
        run.settings.lr = lr;
        run.folder = run_folder_name(run.settings);
        runs.push_back(run);
      }
    }
  };
  for (int64_t seed = recipe.seed; seed < recipe.seed + flags.seeds; ++seed) {
    run.settings.seed = seed;
    for (const std::string& model : flags.models) {
      run.settings.model = model;
      add(flags.activations);
      if (model == "resnet20") add(flags.resnet20_activations);
    }
  }
  return runs;
}

StudyRecord extend_study(const std::filesystem::path& folder, const StudyFlags& flags,
                         const std::vector<RunRecord>& runs, const std::string& command_line) {
  require(!std::filesystem::exists(folder / "run.json"),
          "{} holds a single run, not a study. Choose another --out.", folder.string());
  const RunSettings& recipe = runs.front().settings;
  StudyRecord study;
  study.default_baseline = true;
  if (holds_study(folder)) {
    study = read_study(folder);
    require_same_recipe(study, recipe, folder.string());
    // Other epochs reopen every finished run, which a forgotten flag should not do.
    require(flags.epochs_given || study.recipe.epochs == recipe.epochs,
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
  if (!flags.baselines.empty()) {
    study.default_baseline = false;
    study.baselines.clear();
    for (const std::string& typed : flags.baselines) {
      study.baselines.push_back(find_baseline(typed, by_name));
    }
    remove_repeats(study.baselines);
  }
  if (!flags.preset.empty()) study.preset = flags.preset;
  study.add_command(command_line);
  return study;
}

}  // namespace wick::apps
