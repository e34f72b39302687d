#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <wick/apps/report/analysis.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/catalog.hpp>

namespace wick::apps::report {
namespace {

// With given weights and nothing drawn at random, another seed changes at most the rounding.
bool repeats(const RunRecord& run, const RunRecord& other) {
  const RunSettings& s = run.settings;
  const bool draws = s.init.empty() || s.augment || (s.shuffle && s.batch_size < s.train_examples);
  const double loss = other.metrics[0].train_loss;
  return !draws && std::abs(run.metrics[0].train_loss - loss) <= 1e-5 * loss;
}

void gather(Analysis& analysis) {
  std::map<std::string, int> places;
  const auto place = [&](const std::string& text) {
    const auto [found, is_new] = places.try_emplace(text, static_cast<int>(places.size()));
    if (is_new) {
      const Formula formula = Formula::stored(text);
      const std::optional<formula::Builtin> builtin = formula::find_builtin(text);
      const bool has_title = builtin && analysis.names == Names::proper;
      analysis.activations.push_back({text, formula, has_title ? builtin->title : formula.name(),
                                      builtin ? builtin->beta : std::nullopt});
    }
    return found->second;
  };
  for (const std::string& baseline : analysis.study.baselines) place(baseline);
  analysis.baselines = static_cast<int>(places.size());

  std::map<std::pair<std::string, std::string>, size_t> models;
  std::map<std::pair<size_t, int>, size_t> entries;
  for (const RunRecord& run : analysis.study.runs) {
    const RunSettings& settings = run.settings;
    const size_t m =
        models.try_emplace({settings.data, settings.model}, models.size()).first->second;
    if (m == analysis.models.size()) analysis.models.push_back({&settings, m});
    std::vector<Entry>& its_entries = analysis.models[m].entries;
    const int activation = place(settings.activation);
    const size_t e = entries.try_emplace({m, activation}, its_entries.size()).first->second;
    if (e == its_entries.size()) its_entries.push_back({activation});
    std::vector<Runs>& rates = its_entries[e].rates;
    const auto rate = std::ranges::find(rates, settings.lr, &Runs::lr);
    Runs& runs = rate == rates.end() ? rates.emplace_back(Runs{settings.lr}) : *rate;
    runs.listed.push_back(&run);
    if (run.result() == nullptr) {
      analysis.unscored += run.status == RunStatus::done ? 1 : 0;
    } else if (!runs.done.empty() && repeats(run, *runs.done.front())) {
      ++analysis.repeats;
    } else {
      runs.done.push_back(&run);
    }
    if (run.status == RunStatus::diverged) runs.diverged.push_back(&run);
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
  for (const Model& model : analysis.models) data.try_emplace(model.recipe->data, data.size());
  std::map<std::vector<std::string>, int> series;
  std::set<std::string> file_names;
  for (Model& model : analysis.models) {
    const std::string& name = model.recipe->model;
    const std::string& its_data = model.recipe->data;
    const ModelTitle& proper = model.proper_title = model_title(name);
    const std::vector key = {its_data, family_key(name), proper.before, proper.after};
    model.series = series.try_emplace(key, series.size()).first->second;

    const bool is_proper = analysis.names == Names::proper;
    const data::PublishedData* published = data::find_published(its_data);
    const bool has_title = is_proper && published != nullptr && published->name == its_data;
    model.shown_name = is_proper ? proper.text() : name;
    model.shown_data = has_title ? published->title : its_data;
    model.title = model.shown_name + (data.size() > 1 ? " on " + model.shown_data : "");
    model.file_name = name + (data.size() > 1 ? "-" + its_data.substr(0, 32) : "");
    std::erase_if(model.file_name,
                  [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; });
    while (!file_names.insert(lower_case(model.file_name)).second)
      model.file_name += "-" + std::to_string(model.place + 1);
  }
  std::ranges::sort(analysis.models, {}, [&](const Model& model) {
    return std::tuple(data.at(model.recipe->data), model.series, model.depth());
  });
}

// The seeds that every rate has tried, leaving aside rates that have tried none.
std::set<int64_t> common_seeds(const std::vector<Runs>& rates) {
  std::map<int64_t, int64_t> tries;
  for (const Runs& runs : rates) {
    for (const RunRecord* run : runs.done) ++tries[run->settings.seed];
    for (const RunRecord* run : runs.diverged) ++tries[run->settings.seed];
  }
  const int64_t started = std::ranges::count_if(rates, &Runs::finished);
  std::set<int64_t> seeds;
  for (const auto& [seed, count] : tries) {
    if (count == started) seeds.insert(seed);
  }
  return seeds;
}

// Lower is better: the share that diverged, then the held-out score, then held-out loss. The test
// set has no say.
std::tuple<double, double, double> rate_score(const Runs& runs, const std::set<int64_t>& seeds) {
  if (runs.done.empty()) return {runs.diverged.empty() ? 2 : 1, 0, 0};
  const double sign = runs.done[0]->settings.metric.sign();
  Runs alike = runs;
  std::erase_if(alike.done,
                [&](const RunRecord* run) { return !seeds.contains(run->settings.seed); });
  if (alike.done.empty()) alike = runs;
  return {static_cast<double>(runs.diverged.size()) / runs.finished(),
          std::fmin(-sign * alike.at_end(&EpochRecord::validation_score).mean, HUGE_VAL),
          std::fmin(alike.at_end(&EpochRecord::validation_loss).mean, HUGE_VAL)};  // NaN is last
}

// With no held-out examples there is nothing fair to choose by, so the rate first asked for stands.
void choose_rate(Entry& entry, bool has_validation) {
  double lr = entry.rates.front().lr;
  std::ranges::sort(entry.rates, {}, &Runs::lr);
  if (has_validation) {
    const std::set<int64_t> seeds = common_seeds(entry.rates);
    lr = std::ranges::min(entry.rates, {}, [&](const Runs& runs) {
           return rate_score(runs, seeds);
         }).lr;
  }
  entry.chosen = std::ranges::find(entry.rates, lr, &Runs::lr) - entry.rates.begin();
  entry.rate_was_tuned = has_validation && entry.rates.size() > 1 && !entry.runs().done.empty();
}

}  // namespace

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

BySeed Runs::scores() const {
  BySeed by_seed;
  for (const RunRecord* run : done) by_seed[run->settings.seed] = run->result()->test_score;
  return by_seed;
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

bool Model::any_diverged() const {
  return std::ranges::any_of(entries,
                             [](const Entry& entry) { return !entry.runs().diverged.empty(); });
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
  double score = runs.done.empty() ? 0 : runs.at_end(&EpochRecord::test_score).mean;
  // A mean over other seeds would rank by their luck, and could contradict the verdict.
  if (const Comparison* paired = entry.against(0);
      paired != nullptr && paired->difference.count > 0) {
    score = find(0)->runs().at_end(&EpochRecord::test_score).mean + paired->difference.mean;
  }
  // Rounded, so that the order of a sum breaks no tie.
  return {runs.done.empty(), !runs.diverged.empty(),
          std::fmin(-metric().sign() * std::round(score * 1e10), HUGE_VAL)};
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
  if (!analysis.models.empty()) analysis.metric = analysis.models[0].metric();
  for (const Model& model : analysis.models) {
    if (model.metric() != analysis.metric) analysis.metric = {"score"};
  }

  for (Model& model : analysis.models) {
    std::ranges::sort(model.entries, {}, &Entry::activation);
    for (Entry& entry : model.entries) choose_rate(entry, model.recipe->validation > 0);
  }
  compare_scores(analysis);
  compare_speeds(analysis);
  return analysis;
}

}  // namespace wick::apps::report
