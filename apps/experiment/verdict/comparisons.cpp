#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <wick/apps/experiment/verdict/analysis.hpp>

namespace wick::apps::verdict {
namespace {

// An activation and a baseline in one model.
struct Term {
  const Model* model;
  const Entry* entry;
  const Entry* baseline;
  double weight = 1;
};

int versions_of(const Entry& entry) {
  std::set<std::string> versions;
  for (const Runs& runs : entry.trials) versions.insert(runs.activation);
  return static_cast<int>(versions.size());
}

// How many seeds every term has, or will have once the study's runs are finished.
int planned_seeds(const std::vector<Term>& terms) {
  std::map<int64_t, size_t> counts;
  for (const Term& term : terms) {
    for (const Runs* runs : {&term.entry->runs(), &term.baseline->runs()}) {
      for (const RunRecord* run : runs->listed) ++counts[run->settings.seed];
    }
  }
  std::erase_if(counts, [&](const auto& seed) { return seed.second < 2 * terms.size(); });
  return static_cast<int>(counts.size());
}

// What a comparison was to rest on under a plan: the runs and the epochs of each model that had
// two seeds of both activations. It is empty if that was too little for a verdict.
std::vector<int64_t> evidence_under(const InterimAnalysis& plan, const std::vector<Term>& terms,
                                    const StudyRecord& study) {
  const auto runs_of = [&](const Entry* entry) {
    std::set<int64_t> seeds;
    int64_t count = 0;
    for (const Runs& runs : entry->trials) {
      for (const RunRecord* run : runs.listed) {
        if (run - study.runs.data() >= plan.runs) continue;
        seeds.insert(run->settings.seed);
        ++count;
      }
    }
    return std::pair(seeds, count);
  };
  std::vector<int64_t> evidence;
  for (const Term& term : terms) {
    auto [seeds, count] = runs_of(term.entry);
    const auto [others, other_count] = runs_of(term.baseline);
    std::erase_if(seeds, [&, &others = others](int64_t seed) { return !others.contains(seed); });
    if (seeds.size() > 1)
      evidence.insert(evidence.end(),
                      {std::min(count, other_count), plan.epochs.at(term.model->place)});
  }
  return evidence.size() / 2 < std::min<size_t>(terms.size(), 2) ? std::vector<int64_t>()
                                                                 : evidence;
}

// How many times the comparison's evidence has grown.
int earlier_plans(const std::vector<Term>& terms, const Analysis& analysis) {
  if (analysis.study.looks.empty()) return 0;
  std::set<std::vector<int64_t>> earlier;
  for (const InterimAnalysis& plan : analysis.study.looks)
    earlier.insert(evidence_under(plan, terms, analysis.study));
  earlier.erase(evidence_under(analysis.plan, terms, analysis.study));
  earlier.erase(std::vector<int64_t>());
  return static_cast<int>(earlier.size());
}

Comparison compare_terms(const std::vector<Term>& terms, const Analysis& analysis) {
  Comparison comparison{terms[0].baseline->activation, &terms[0].model->metric};
  std::vector<PairedScores> scores;
  bool same_rates = true;
  for (const auto& [model, entry, baseline, weight] : terms) {
    const RunSettings& recipe = *model->recipe;
    scores.push_back({model->scores(entry->runs()), model->scores(baseline->runs()),
                      model->metric.resolution(recipe.test_examples), weight, recipe.data});
    same_rates = same_rates && entry->rates() == baseline->rates();
    comparison.versions =
        std::max(comparison.versions, versions_of(*entry) * versions_of(*baseline));
    if (comparison.failure.empty() && !baseline->runs().failed.empty())
      comparison.failure = "baseline " + baseline->runs().failure();
    if (!entry->runs().failed.empty()) comparison.failure = entry->runs().failure();
  }
  comparison.difference = paired_difference(scores);
  comparison.planned = planned_seeds(terms);
  comparison.earlier_plans = earlier_plans(terms, analysis);
  comparison.margin = terms[0].model->margin;
  if (comparison.difference.count > 1) comparison.verdict = Verdict::inconclusive;
  // A better rate, or a wider choice of them, would pass for a better function.
  if (comparison.difference.count > 0 && !same_rates) comparison.verdict = Verdict::other_rates;
  // The survivors are no fair sample of the seeds.
  if (!comparison.failure.empty()) comparison.verdict = Verdict::failed;
  return comparison;
}

// The least-squares slope against u = log₂ depth is Σ (u − ū)·y / Σ (u − ū)².
void weigh_for_slope(std::vector<Term>& terms) {
  const auto u = [](const Term& term) { return std::log2(std::max(term.model->depth(), 1.0)); };
  double mean = 0;
  double squares = 0;
  for (const Term& term : terms) mean += u(term) / static_cast<double>(terms.size());
  for (const Term& term : terms) squares += (u(term) - mean) * (u(term) - mean);
  for (Term& term : terms) term.weight = (u(term) - mean) / squares;
}

// Pairs the rounds. A ratio of times is symmetric in its logarithm.
Speed compare_speed(const std::vector<double>& own, const std::vector<double>& baseline) {
  constexpr double most_uncertain = 0.25;  // as a share of the time
  Speed speed{estimate(own)};
  if (!(speed.seconds.margin() <= most_uncertain * speed.seconds.mean))
    speed.seconds.mean = unknown;
  if (&own == &baseline) speed.log_ratio.difference.mean = 0;
  if (&own == &baseline || own.size() != baseline.size()) return speed;
  std::vector<double> logs;
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i] > 0 && baseline[i] > 0) logs.push_back(std::log(own[i] / baseline[i]));
  }
  if (estimate(logs).margin() <= most_uncertain) {
    speed.log_ratio.difference = estimate(logs);
    speed.log_ratio.planned = speed.log_ratio.difference.count;
    speed.log_ratio.verdict = Verdict::inconclusive;
  }
  return speed;
}

void pair_rounds(Model& model, const Analysis& analysis) {
  if (!analysis.is_first_variant(model)) return;
  std::map<std::string, ModelTiming::Activation> rounds;
  for (const ModelTiming& timing : analysis.study.timings) {
    if (timing.data != model.recipe->data || timing.model != model.recipe->model) continue;
    model.timing = &timing;
    for (const ModelTiming::Activation& timed : timing.activations)
      rounds[timed.activation] = timed;
  }
  if (model.timing == nullptr) return;
  const Entry* first = model.find(0);
  const ModelTiming::Activation& baseline =
      rounds[first != nullptr ? first->runs().activation : ""];
  for (Entry& entry : model.entries) {
    const ModelTiming::Activation& own = rounds[entry.runs().activation];
    entry.training = compare_speed(own.seconds_per_step, baseline.seconds_per_step);
    entry.inference = compare_speed(own.seconds_per_inference, baseline.seconds_per_inference);
  }
}

// Decides a family of tests together, and returns its size. A test that is planned counts whatever
// becomes of its runs, so the family is the same at every reading.
int judge(std::vector<Comparison*> tests, bool is_read_early) {
  std::erase_if(tests, [](const Comparison* test) { return test->planned < 2; });
  std::vector<double> differs(tests.size(), 1);
  std::vector<double> is_within(tests.size(), 1);
  for (size_t i = 0; i < tests.size(); ++i) {
    Comparison& test = *tests[i];
    const Estimate& difference = test.difference;
    test.family_size = static_cast<int>(tests.size());
    if (test.verdict != Verdict::inconclusive) continue;
    // The chosen constants may owe their held-out score to lucky seeds, which the test shares.
    const double factor =
        test.versions *
        (is_read_early ? factor_for_reading(difference.count, test.planned, test.earlier_plans)
                       : 1);
    differs[i] = std::fmin(1, factor * difference.p_value());
    if (std::abs(difference.mean) < test.margin)
      is_within[i] =
          std::fmin(1, factor * difference.p_value(std::copysign(test.margin, difference.mean)));
  }
  differs = holm(differs);
  is_within = holm(is_within);

  for (size_t i = 0; i < tests.size(); ++i) {
    Comparison& test = *tests[i];
    if (test.verdict != Verdict::inconclusive) continue;
    test.p_value = differs[i];
    const double good = test.metric != nullptr ? test.metric->sign() : -1;
    if (differs[i] < significance)
      test.verdict = test.difference.mean * good > 0 ? Verdict::better : Verdict::worse;
    if (is_within[i] < significance) test.verdict = Verdict::same;
  }
  return static_cast<int>(tests.size());
}

}  // namespace

std::string Comparison::word() const {
  constexpr const char* words[] = {"better", "worse", "same", "inconclusive"};
  return verdict <= Verdict::inconclusive ? words[static_cast<int>(verdict)] : "none";
}

int Comparison::seeds_needed() const {
  Estimate nearest = difference;  // its distance from what the easier verdict must rule out
  nearest.mean = std::max(std::abs(difference.mean), margin - std::abs(difference.mean));
  const double factor = factor_for_reading(most_seeds, most_seeds, earlier_plans + 1);
  return seeds_to_tell(nearest, significance / family_size / versions / factor);
}

// All of a study's tests of scores are one family, so that the 5% holds for it as a whole.
void compare_scores(Analysis& analysis) {
  using Key = std::tuple<int, int, std::string>;  // the activation, the baseline and the metric
  std::map<Key, std::vector<Term>> alike;
  std::vector<Comparison*> tests;
  for (Model& model : analysis.models) {
    for (Entry& entry : model.entries) {
      for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
        const Term term{&model, &entry, model.find(baseline)};
        if (term.baseline == nullptr || entry.activation < analysis.baselines) continue;
        entry.comparisons.push_back(compare_terms({term}, analysis));
        alike[{entry.activation, baseline, model.metric.name + model.metric.unit}].push_back(term);
      }
      for (Comparison& comparison : entry.comparisons) tests.push_back(&comparison);
    }
  }

  const auto combine = [&](const std::vector<Term>& terms) {
    Combined combined{terms[0].entry->activation, compare_terms(terms, analysis), {}};
    for (const Term& term : terms) combined.models.push_back(term.model);
    return combined;
  };
  for (auto& [key, terms] : alike) {
    if (terms.size() < 2) continue;
    std::map<int, std::vector<Term>> by_series;
    for (Term& term : terms) {
      term.weight = 1 / static_cast<double>(terms.size());
      by_series[term.model->series].push_back(term);
    }
    analysis.overall.push_back(combine(terms));
    for (auto& [series, depths] : by_series) {
      if (depths.size() < 2) continue;
      weigh_for_slope(depths);
      analysis.trends.push_back(combine(depths));
      analysis.trends.back().comparison.margin = 0;  // which is for differences, and not slopes
    }
  }
  for (auto* list : {&analysis.overall, &analysis.trends}) {
    for (Combined& combined : *list) tests.push_back(&combined.comparison);
  }
  analysis.score_tests = judge(tests, analysis.study.table.empty());
}

void compare_speeds(Analysis& analysis) {
  std::vector<Comparison*> tests;
  for (Model& model : analysis.models) {
    pair_rounds(model, analysis);
    for (Entry& entry : model.entries)
      tests.insert(tests.end(), {&entry.training.log_ratio, &entry.inference.log_ratio});
  }
  judge(tests, false);
}

bool Analysis::is_first_variant(const Model& model) const {
  return std::ranges::none_of(models, [&](const Model& other) {
    return other.place < model.place && other.recipe->model == model.recipe->model &&
           other.recipe->data == model.recipe->data;
  });
}

std::vector<Combined> Analysis::comparisons() const {
  std::vector<Combined> all;
  for (const Model& model : models) {
    for (const Entry& entry : model.entries) {
      for (const Comparison& comparison : entry.comparisons)
        all.push_back({entry.activation, comparison, {&model}});
    }
  }
  all.insert(all.end(), overall.begin(), overall.end());
  std::ranges::stable_sort(all, {}, &Combined::activation);
  return all;
}

std::vector<const RunRecord*> Analysis::runs_to_train() const {
  std::set<int> compared;
  std::set<int> open;
  for (const auto& [activation, comparison, its_models] : comparisons()) {
    if (its_models.size() > 1 || !study.until_settled) continue;
    compared.insert({activation, comparison.baseline});
    if (comparison.verdict >= Verdict::inconclusive && comparison.verdict != Verdict::failed)
      open.insert({activation, comparison.baseline});
  }
  std::vector<const RunRecord*> left;
  for (const Model& model : models) {
    for (const Entry& entry : model.entries) {
      if (compared.contains(entry.activation) && !open.contains(entry.activation)) continue;
      for (const Runs& runs : entry.trials) {
        std::ranges::copy_if(runs.listed, std::back_inserter(left), [](const RunRecord* run) {
          return run->status == RunStatus::unfinished;
        });
      }
    }
  }
  return left;
}

}  // namespace wick::apps::verdict
