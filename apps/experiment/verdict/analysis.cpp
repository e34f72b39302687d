#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include <wick/apps/experiment/verdict/analysis.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/catalog.hpp>

namespace wick::apps::verdict {
namespace {

// With given weights and nothing drawn at random, another seed changes at most the rounding.
bool repeats(const RunRecord& run, const RunRecord& other) {
  const RunSettings& s = run.settings;
  const bool draws = s.init.empty() || s.augment || (s.shuffle && s.batch_size < s.train_examples);
  const double loss = other.metrics[0].train_loss;
  return !draws && std::abs(run.metrics[0].train_loss - loss) <= 1e-5 * loss;
}

std::string shown_name(const Analysis& analysis, const std::string& typed,
                       const std::string& proper) {
  const StudyRecord& study = analysis.study;
  if (study.renames.contains(typed)) return study.renames.at(typed);
  return analysis.names == Names::proper && study.table.empty() ? proper : typed;
}

Activation activation_of(const std::string& text, const Analysis& analysis) {
  if (!analysis.study.table.empty()) return {text, std::nullopt, shown_name(analysis, text, text)};
  const Formula formula = Formula::stored(text);
  const std::optional<formula::Builtin> builtin = formula::find_builtin(text);
  return {text, formula,
          shown_name(analysis, formula.name(), builtin ? builtin->title : formula.name()),
          builtin ? builtin->beta : std::nullopt};
}

// A constant counts as varied if any trial has another value than was typed.
void find_constants(Entry& entry, const Activation& activation) {
  if (!activation.formula || activation.text.find("fixed") == std::string::npos) return;
  for (const auto& [name, typed] : constants_of(activation.text)) {
    bool is_varied = false;
    for (Runs& runs : entry.trials)
      is_varied |= (runs.constants[name] = constants_of(runs.activation).at(name)) != typed;
    for (Runs& runs : entry.trials) {
      if (!is_varied) runs.constants.erase(name);
    }
  }
}

void gather(Analysis& analysis) {
  std::map<std::string, int> places;
  const auto place = [&](const std::string& text) {
    const auto [found, is_new] = places.try_emplace(text, static_cast<int>(places.size()));
    if (is_new) analysis.activations.push_back(activation_of(text, analysis));
    return found->second;
  };
  for (const std::string& baseline : analysis.study.baselines) place(baseline);
  analysis.baselines = static_cast<int>(places.size());

  std::map<ModelKey, size_t> models;
  std::map<std::pair<size_t, int>, size_t> entries;
  for (const RunRecord& run : analysis.study.runs) {
    const RunSettings& settings = run.settings;
    const size_t m = models.try_emplace(model_key(settings), models.size()).first->second;
    if (m == analysis.models.size()) analysis.models.push_back({&settings, m});
    std::vector<Entry>& its_entries = analysis.models[m].entries;
    const int activation = place(settings.function());
    const size_t e = entries.try_emplace({m, activation}, its_entries.size()).first->second;
    if (e == its_entries.size()) its_entries.push_back({activation});
    std::vector<Runs>& trials = its_entries[e].trials;
    const auto trial = std::ranges::find_if(trials, [&](const Runs& runs) {
      return runs.lr == settings.lr && runs.activation == settings.activation;
    });
    Runs& runs = trial == trials.end() ? trials.emplace_back(Runs{settings.lr, settings.activation})
                                       : *trial;
    if (run.status == RunStatus::done && run.result() == nullptr) {
      ++analysis.unscored;
    } else if (run.status == RunStatus::done && !runs.done.empty() && repeats(run, *runs.done[0])) {
      ++analysis.repeats;
    } else {
      runs.listed.push_back(&run);
      if (run.status == RunStatus::done) runs.done.push_back(&run);
      if (run.status == RunStatus::diverged) runs.failed.push_back(&run);
    }
  }

  std::map<std::string, int> uses;
  for (const Activation& activation : analysis.activations) ++uses[activation.name];
  for (Activation& activation : analysis.activations) {
    if (uses[activation.name] > 1) activation.name = activation.text;
  }
}

// Names the models, and sorts them. Data sets and series keep the order in which they were asked
// for.
void arrange_models(Analysis& analysis) {
  std::map<std::string, size_t> data;
  std::map<std::string, std::set<std::string>> data_of_model;
  for (const Model& model : analysis.models) {
    data.try_emplace(model.recipe->data, data.size());
    data_of_model[model.recipe->model].insert(model.recipe->data);
  }
  std::map<std::vector<std::string>, int> series;
  std::set<std::string> file_names;
  for (Model& model : analysis.models) {
    const std::string& name = model.recipe->model;
    const std::string& its_data = model.recipe->data;
    std::string variant;
    for (const auto& [option, value] : model.recipe->variant)
      variant += fmt::format(", {} {}", option, value);
    std::ranges::replace(variant, '_', ' ');
    // In a table of runs, a name that no family knows is a series of its own.
    const bool is_own = analysis.study.table.empty() || family_key(name) != name;
    const ModelTitle& proper = model.proper_title = is_own ? model_title(name) : ModelTitle{name};
    const std::vector key = {its_data, family_key(name), proper.before, proper.after, variant};
    model.series = series.try_emplace(key, series.size()).first->second;

    const data::PublishedData* published = data::find_published(its_data);
    const bool has_title = published != nullptr && published->name == its_data;
    model.shown_name = shown_name(analysis, name, proper.text()) + variant;
    model.shown_data = shown_name(analysis, its_data, has_title ? published->title : its_data);
    model.title =
        model.shown_name + (data_of_model[name].size() > 1 ? " on " + model.shown_data : "");
    model.file_name =
        name.substr(0, 32) + (data.size() > 1 ? "-" + its_data.substr(0, 32) : "") + variant;
    std::ranges::replace(model.file_name, ',', '-');
    std::erase_if(model.file_name,
                  [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; });
    while (!file_names.insert(lower_case(model.file_name)).second)
      model.file_name += "-" + std::to_string(model.place + 1);
  }
  std::ranges::sort(analysis.models, {}, [&](const Model& model) {
    return std::tuple(data.at(model.recipe->data), model.series, model.depth());
  });
}

void choose_metric(Model& model, const StudyRecord& study) {
  model.metric = model.recipe->metric;
  if (study.metric == "loss" && !model.metric.is_loss()) {
    model.metric = {.unit = model.metric.name == "accuracy" ? "nats" : ""};
    model.score = &EpochRecord::test_loss;
    model.held_out = &EpochRecord::validation_loss;
  }
  // A loss of another kind may have any size.
  double usual = model.metric.has_perplexity() ? 0.005 : 0;
  if (model.metric.is_share()) usual = 0.2;
  model.margin = study.margins.value(model.metric.name, usual) / model.metric.scale();
}

// A run never learned if its losses end far above where they began, or if it gains on a uniform
// guess less than a tenth of what a baseline does.
void find_failures(Model& model, int baselines) {
  const RunSettings& recipe = *model.recipe;
  const bool has_classes = recipe.metric.name == "accuracy";
  const bool can_guess = (has_classes || recipe.metric.has_perplexity()) && recipe.outputs > 1;
  const double choices = can_guess ? static_cast<double>(recipe.outputs) : unknown;
  const auto gain = [&](double score) {
    return has_classes ? score - 1 / choices : std::log(choices) - score;
  };
  // Where a rate may be chosen, the test set must have no say in that.
  const bool holds_out = recipe.validation > 0;
  const Measure score = holds_out ? &EpochRecord::validation_score : &EpochRecord::test_score;
  const auto examples = static_cast<double>(holds_out ? recipe.validation : recipe.test_examples);
  double best_gain = 0;
  for (const Entry& entry : model.entries) {
    for (const Runs& runs : entry.trials) {
      if (entry.activation < baselines)
        best_gain = std::fmax(best_gain, gain(runs.at_end(score).mean));
    }
  }
  // Three standard errors of a guess's accuracy, or for text, half a nat.
  const double clear_gain = has_classes ? 3 * std::sqrt((choices - 1) / examples) / choices : 0.5;

  for (Entry& entry : model.entries) {
    for (Runs& runs : entry.trials) {
      std::erase_if(runs.done, [&](const RunRecord* run) {
        const EpochRecord& last = *run->result();
        const double first = std::fmin(std::abs(run->metrics[0].train_loss), std::log(choices));
        const bool fails = std::fmin(last.train_loss, holds_out ? last.validation_loss
                                                                : last.test_loss) > 2 * first + 2 ||
                           (best_gain > clear_gain && gain(last.*score) < best_gain / 10) ||
                           !std::isfinite(last.*model.score);
        if (fails) runs.failed.push_back(run);
        return fails;
      });
    }
  }
}

// The seeds that every trial has finished, leaving aside those that have finished none.
std::set<int64_t> common_seeds(const std::vector<Runs>& trials) {
  std::map<int64_t, int64_t> tries;
  for (const Runs& runs : trials) {
    for (const RunRecord* run : runs.done) ++tries[run->settings.seed];
    for (const RunRecord* run : runs.failed) ++tries[run->settings.seed];
  }
  const int64_t started = std::ranges::count_if(trials, &Runs::finished);
  std::set<int64_t> seeds;
  for (const auto& [seed, count] : tries) {
    if (count == started) seeds.insert(seed);
  }
  return seeds;
}

// Lower is better: the share that failed, then the held-out score, then held-out loss.
std::tuple<double, double, double> trial_score(const Runs& runs, const Model& model,
                                               const std::set<int64_t>& seeds) {
  if (runs.done.empty()) return {runs.failed.empty() ? 2 : 1, 0, 0};
  Runs alike = runs;
  std::erase_if(alike.done,
                [&](const RunRecord* run) { return !seeds.contains(run->settings.seed); });
  if (alike.done.empty()) alike = runs;
  return {static_cast<double>(runs.failed.size()) / runs.finished(),
          std::fmin(-model.metric.sign() * alike.at_end(model.held_out).mean, HUGE_VAL),
          std::fmin(alike.at_end(&EpochRecord::validation_loss).mean, HUGE_VAL)};  // NaN is last
}

// With no held-out examples there is nothing fair to choose by, so the rate first asked for stands.
void choose_trial(Entry& entry, const Model& model) {
  if (model.recipe->validation == 0 || entry.trials.size() == 1) return;
  std::ranges::sort(entry.trials, {},
                    [](const Runs& runs) { return std::tie(runs.lr, runs.constants); });
  const std::set<int64_t> seeds = common_seeds(entry.trials);
  const auto score = [&](const Runs& runs) { return trial_score(runs, model, seeds); };
  entry.chosen = std::ranges::min_element(entry.trials, {}, score) - entry.trials.begin();
}

}  // namespace

std::string Runs::failure() const {
  const auto diverged = std::ranges::count(failed, RunStatus::diverged, &RunRecord::status);
  if (diverged == std::ssize(failed)) return "diverged";
  return diverged == 0 ? "never learned" : "failed";
}

Estimate Runs::at_epoch(Measure metric, size_t epoch) const {
  std::vector<double> values;
  for (const RunRecord* run : done) {
    if (epoch <= run->metrics.size()) values.push_back(run->metrics[epoch - 1].*metric);
  }
  return estimate(values);
}

Estimate Runs::at_end(Measure metric) const {
  std::vector<double> values;
  values.reserve(done.size());
  for (const RunRecord* run : done) values.push_back(run->result()->*metric);
  return estimate(values);
}

BySeed Model::scores(const Runs& runs) const {
  BySeed by_seed;
  for (const RunRecord* run : runs.done) {
    Score& found = by_seed[run->settings.seed] = {run->result()->*score};
    const auto outcomes = run->outcomes.find(run->settings.epochs);
    if (outcomes == run->outcomes.end()) continue;
    const std::vector<float>& each =
        metric.is_loss() ? outcomes->second.losses : outcomes->second.scores;
    // They may be those of another score, from before the norms' statistics were recomputed.
    const double mean =
        std::accumulate(each.begin(), each.end(), 0.0) / static_cast<double>(each.size());
    if (std::abs(mean - found.mean) <= 1e-5 * std::abs(mean)) found.examples = each;
  }
  return by_seed;
}

std::set<double> Entry::rates() const {
  std::set<double> tried;
  for (const Runs& runs : trials) {
    if (runs.finished() > 0) tried.insert(runs.lr);
  }
  return tried;
}

const Comparison* Entry::against(int baseline) const {
  const auto found = std::ranges::find(comparisons, baseline, &Comparison::baseline);
  return found == comparisons.end() ? nullptr : &*found;
}

const Entry* Model::find(int activation) const {
  const auto found = std::ranges::lower_bound(entries, activation, {}, &Entry::activation);
  return found == entries.end() || found->activation != activation ? nullptr : &*found;
}

bool Model::any_done() const {
  return std::ranges::any_of(entries,
                             [](const Entry& entry) { return !entry.runs().done.empty(); });
}

bool Model::any_failed() const {
  return std::ranges::any_of(entries,
                             [](const Entry& entry) { return !entry.runs().failed.empty(); });
}

std::vector<const Entry*> Model::with_results() const {
  std::vector<const Entry*> found;
  for (const Entry& entry : entries) {
    if (entry.runs().finished() > 0) found.push_back(&entry);
  }
  return found;
}

Model::Standing Model::standing(const Entry& entry) const {
  const Runs& runs = entry.runs();
  double mean = runs.done.empty() ? 0 : runs.at_end(score).mean;
  // A mean over other seeds would rank by their luck, and could contradict the verdict.
  if (const Comparison* paired = entry.against(0);
      paired != nullptr && paired->difference.count > 0) {
    mean = find(0)->runs().at_end(score).mean + paired->difference.mean;
  }
  // Rounded, so that the order of a sum breaks no tie.
  return {runs.done.empty(), !runs.failed.empty(),
          std::fmin(-metric.sign() * std::round(mean * 1e10), HUGE_VAL)};
}

std::vector<const Entry*> Model::ranked() const {
  std::multimap<Standing, const Entry*> by_standing;
  for (const Entry* entry : with_results()) by_standing.emplace(standing(*entry), entry);
  std::vector<const Entry*> order;
  order.reserve(by_standing.size());
  for (const auto& [its_standing, entry] : by_standing) order.push_back(entry);
  return order;
}

std::vector<const Entry*> silu_family(const Analysis& analysis, const Model& model) {
  std::vector<const Entry*> family;
  bool has_variant = false;
  for (const Entry* entry : model.with_results()) {
    const Activation& activation = analysis.activations[entry->activation];
    has_variant = has_variant || activation.is_silu_variant();
    if (activation.beta) family.push_back(entry);
  }
  if (!has_variant) return {};
  std::ranges::sort(
      family, {}, [&](const Entry* entry) { return analysis.activations[entry->activation].beta; });
  return family;
}

Analysis analyse(const StudyRecord& study, Names names) {
  Analysis analysis{study, names};
  gather(analysis);
  arrange_models(analysis);
  for (Model& model : analysis.models) {
    choose_metric(model, study);
    const bool is_shared = &model == analysis.models.data() || model.metric == analysis.metric;
    analysis.metric = is_shared ? model.metric : Metric{"score"};
    std::ranges::sort(model.entries, {}, &Entry::activation);
    find_failures(model, analysis.baselines);
    for (Entry& entry : model.entries) {
      find_constants(entry, analysis.activations[entry.activation]);
      choose_trial(entry, model);
    }
  }
  compare_scores(analysis);
  compare_speeds(analysis);
  return analysis;
}

}  // namespace wick::apps::verdict
