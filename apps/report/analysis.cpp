#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <wick/apps/report/analysis.hpp>

namespace wick::apps::report {
namespace {

// The first element whose `key` is `value`, which is appended if there is none.
template <class T, class Key>
T& find_or_add(std::vector<T>& elements, Key T::* key, const Key& value) {
  const auto found = std::ranges::find(elements, value, key);
  if (found != elements.end()) return *found;
  elements.emplace_back().*key = value;
  return elements.back();
}

// With given weights and nothing drawn at random, another seed changes at most the rounding.
bool repeats(const RunRecord& run, const RunRecord& other) {
  const RunSettings& s = run.settings;
  const bool draws = s.init.empty() || s.augment || (s.shuffle && s.batch_size < s.train_images);
  const double loss = other.metrics[0].train_loss;
  return !draws && std::abs(run.metrics[0].train_loss - loss) <= 1e-5 * loss;
}

void gather(Analysis& analysis) {
  std::map<std::string, int> places;
  const auto place = [&](const std::string& text) {
    const auto [found, is_new] = places.try_emplace(text, static_cast<int>(places.size()));
    if (is_new) {
      const Formula formula(text);
      analysis.activations.push_back({text, formula, formula.name()});
    }
    return found->second;
  };
  for (const std::string& baseline : analysis.study.baselines) place(baseline);
  analysis.baselines = static_cast<int>(places.size());

  for (const RunRecord& run : analysis.study.runs) {
    Model& model = find_or_add(analysis.models, &Model::name, run.settings.model);
    Entry& entry = find_or_add(model.entries, &Entry::activation, place(run.settings.activation));
    Runs& runs = find_or_add(entry.rates, &Runs::lr, run.settings.lr);
    if (run.result() == nullptr) {
      analysis.unscored += run.status == RunStatus::done ? 1 : 0;
    } else if (!runs.done.empty() && repeats(run, *runs.done.front())) {
      ++analysis.repeats;
    } else {
      runs.done.push_back(&run);
    }
    if (run.status == RunStatus::diverged) runs.diverged.push_back(&run);
  }

  // Families keep the order in which they were asked for.
  std::map<std::string, size_t> families;
  for (const Model& model : analysis.models) {
    families.try_emplace(model.family_and_depth().first, families.size());
  }
  std::ranges::sort(analysis.models, {}, [&](const Model& model) {
    const auto [family, depth] = model.family_and_depth();
    return std::pair(families.at(family), depth);
  });

  std::map<std::string, int> uses;
  for (const Activation& activation : analysis.activations) ++uses[activation.name];
  for (Activation& activation : analysis.activations) {
    if (uses[activation.name] > 1) activation.name = activation.text;
  }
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

// Lower is better: the share that diverged, then held-out accuracy, then held-out loss. The test
// set has no say.
std::tuple<double, double, double> rate_score(const Runs& runs, const std::set<int64_t>& seeds) {
  if (runs.done.empty()) return {runs.diverged.empty() ? 2 : 1, 0, 0};
  Runs alike = runs;
  std::erase_if(alike.done,
                [&](const RunRecord* run) { return !seeds.contains(run->settings.seed); });
  if (alike.done.empty()) alike = runs;
  return {static_cast<double>(runs.diverged.size()) / runs.finished(),
          -alike.at_end(&EpochMetrics::validation_accuracy).mean,
          std::fmin(alike.at_end(&EpochMetrics::validation_loss).mean, HUGE_VAL)};  // NaN is last
}

// With no held-out images there is nothing fair to choose by, so the rate first asked for stands.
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

std::set<double> rates_tried(const Entry& entry) {
  std::set<double> rates;
  for (const Runs& runs : entry.rates) {
    if (runs.finished() > 0) rates.insert(runs.lr);
  }
  return rates;
}

Comparison compare_accuracy(const Entry& entry, const Entry& baseline, const StudyRecord& study) {
  const int64_t test_images = study.recipe.test_images;
  Comparison comparison{
      baseline.activation,
      paired_difference(entry.runs().accuracies(), baseline.runs().accuracies(), test_images)};
  if (comparison.difference.count > 1) comparison.verdict = Verdict::cannot_tell;
  // The first look may err with a chance of 5%, and the k-th with 5% / (k(k − 1)). However many
  // follow, these add up to 10%.
  const auto earlier = static_cast<double>(
      std::distance(study.looks.begin(), study.looks.lower_bound(comparison.difference.count)));
  comparison.later_look = std::max(1.0, earlier * (earlier + 1));
  // A better rate, or a wider choice of them, would pass for a better function.
  if (comparison.difference.count > 0 && rates_tried(entry) != rates_tried(baseline)) {
    comparison.verdict = Verdict::other_rates;
  }
  // The survivors are no fair sample of the seeds.
  if (!entry.runs().diverged.empty() || !baseline.runs().diverged.empty()) {
    comparison.verdict = Verdict::diverged;
  }
  return comparison;
}

// Pairs the rounds. A ratio of times is symmetric in its logarithm.
void compare_speed(Entry& entry, const Analysis& analysis, const ModelTiming& timing) {
  const auto rounds = [&](int activation) {
    const auto found = std::ranges::find(timing.activations, analysis.activations[activation].text,
                                         &ModelTiming::Activation::activation);
    return found == timing.activations.end() ? std::vector<double>{} : found->seconds_per_step;
  };
  const std::vector<double> own = rounds(entry.activation);
  const std::vector<double> baseline = rounds(0);
  entry.seconds_per_step = estimate(own);
  if (entry.activation == 0 || own.size() != baseline.size()) return;

  std::vector<double> logs;
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i] > 0 && baseline[i] > 0) logs.push_back(std::log(own[i] / baseline[i]));
  }
  entry.log_step_time.difference = estimate(logs);
  if (logs.size() > 1) entry.log_step_time.verdict = Verdict::cannot_tell;
}

// One test, which has two comparisons when it sets two baselines against each other.
using Test = std::vector<Comparison*>;

// Decides a family of tests together. `good` is the sign of a difference that is an improvement.
void judge(const std::vector<Test>& tests, double good) {
  std::vector<double> p_values;
  p_values.reserve(tests.size());
  for (const Test& test : tests) {
    p_values.push_back(test.front()->difference.p_value() * test.front()->later_look);
  }
  p_values = holm(p_values);

  for (size_t i = 0; i < tests.size(); ++i) {
    for (Comparison* comparison : tests[i]) {
      comparison->p_value = p_values[i];
      comparison->strictest_level =
          significance / static_cast<double>(tests.size()) / comparison->later_look;
      if (p_values[i] < significance) {
        comparison->verdict =
            comparison->difference.mean * good > 0 ? Verdict::better : Verdict::worse;
      }
    }
  }
}

void compare(Model& model, const Analysis& analysis) {
  std::ranges::sort(model.entries, {}, &Entry::activation);
  for (Entry& entry : model.entries) choose_rate(entry, analysis.study.recipe.validation > 0);

  const std::vector<ModelTiming>& timings = analysis.study.timings;
  const auto timing = std::ranges::find(timings, model.name, &ModelTiming::model);
  if (timing != timings.end()) model.timing = &*timing;

  for (Entry& entry : model.entries) {
    if (model.timing != nullptr) compare_speed(entry, analysis, *model.timing);
    for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
      const Entry* other = model.find(baseline);
      if (other == nullptr || other == &entry) continue;
      entry.accuracy.push_back(compare_accuracy(entry, *other, analysis.study));
    }
  }
}

}  // namespace

bool Activation::is_silu_variant() const {
  const bool fixed = text.starts_with("silu") && text.size() > 4 &&
                     text.find_first_not_of("0123456789.e+-", 4) == std::string::npos;
  return fixed || text == "lsilu";
}

Estimate Runs::at_epoch(Metric metric, size_t epoch) const {
  std::vector<double> values;
  for (const RunRecord* run : done) {
    if (epoch <= run->metrics.size()) values.push_back(run->metrics[epoch - 1].*metric);
  }
  return estimate(values);
}

Estimate Runs::at_end(Metric metric) const {
  std::vector<double> values;
  values.reserve(done.size());
  for (const RunRecord* run : done) values.push_back(run->result()->*metric);
  return estimate(values);
}

BySeed Runs::accuracies() const {
  BySeed by_seed;
  for (const RunRecord* run : done) by_seed[run->settings.seed] = run->result()->test_accuracy;
  return by_seed;
}

const Comparison* Entry::against(int baseline) const {
  const auto found = std::ranges::find(accuracy, baseline, &Comparison::baseline);
  return found == accuracy.end() ? nullptr : &*found;
}

std::pair<std::string, double> Model::family_and_depth() const {
  const size_t start = std::min(name.find_first_of("0123456789"), name.size());
  const std::string digits =
      name.substr(start, name.find_first_not_of("0123456789", start) - start);
  return {std::string(name).replace(start, digits.size(), "N"),
          std::strtod(digits.c_str(), nullptr)};
}

const Entry* Model::find(int activation) const {
  const auto found = std::ranges::find(entries, activation, &Entry::activation);
  return found == entries.end() ? nullptr : &*found;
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

std::vector<const Entry*> Model::ranked() const {
  std::vector<const Entry*> order = with_results();
  const Entry* baseline = find(0);
  std::ranges::sort(order, {}, [&](const Entry* entry) {
    const Runs& runs = entry->runs();
    double accuracy = runs.done.empty() ? 0 : runs.at_end(&EpochMetrics::test_accuracy).mean;
    // A mean over other seeds would rank by their luck, and could contradict the verdict.
    if (const Comparison* paired = entry->against(0);
        paired != nullptr && paired->difference.count > 0) {
      accuracy =
          baseline->runs().at_end(&EpochMetrics::test_accuracy).mean + paired->difference.mean;
    }
    return std::tuple(runs.done.empty(), !runs.diverged.empty(), -accuracy, entry->activation);
  });
  return order;
}

std::vector<const Entry*> silu_family(const Analysis& analysis, const Model& model) {
  std::vector<const Entry*> family;
  bool has_variant = false;
  for (const Entry* entry : model.with_results()) {
    const Activation& activation = analysis.activations[entry->activation];
    has_variant = has_variant || activation.is_silu_variant();
    if (activation.is_silu_variant() || activation.text == "silu") family.push_back(entry);
  }
  if (!has_variant) return {};
  std::ranges::sort(family, {}, [&](const Entry* entry) {
    const std::string& text = analysis.activations[entry->activation].text;
    if (text == "lsilu") return std::numeric_limits<double>::infinity();
    return text == "silu" ? 1.0 : std::strtod(text.substr(4).c_str(), nullptr);
  });
  return family;
}

Analysis analyse(const StudyRecord& study) {
  Analysis analysis{study};
  gather(analysis);

  // All models' tests are one family, so that the 5% holds for the study as a whole.
  std::vector<Test> accuracy_tests;
  std::vector<Test> speed_tests;
  for (Model& model : analysis.models) {
    compare(model, analysis);
    std::map<std::pair<int, int>, Test> by_pair;
    for (Entry& entry : model.entries) {
      for (Comparison& comparison : entry.accuracy) {
        if (comparison.verdict != Verdict::cannot_tell) continue;
        by_pair[std::minmax(entry.activation, comparison.baseline)].push_back(&comparison);
      }
      if (entry.log_step_time.verdict == Verdict::cannot_tell) {
        speed_tests.push_back({&entry.log_step_time});
      }
    }
    for (const auto& [pair, test] : by_pair) accuracy_tests.push_back(test);
  }
  judge(accuracy_tests, +1);
  judge(speed_tests, -1);
  analysis.accuracy_tests = static_cast<int>(accuracy_tests.size());
  return analysis;
}

}  // namespace wick::apps::report
