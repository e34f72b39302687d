#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <wick/apps/report/analysis.hpp>

namespace wick::apps::report {
namespace {

// An activation and a baseline in one model.
struct Term {
  const Model* model;
  const Entry* entry;
  const Entry* baseline;
  double weight = 1;
};

std::set<double> rates_tried(const Entry& entry) {
  std::set<double> rates;
  for (const Runs& runs : entry.rates) {
    if (runs.finished() > 0) rates.insert(runs.lr);
  }
  return rates;
}

// By seed, how many rates both activations had among the study's first runs.
std::map<int64_t, int64_t> pairs_listed(const Term& term, const RunRecord* end) {
  std::map<std::pair<double, int64_t>, int> listed;
  std::map<int64_t, int64_t> pairs;
  for (const Entry* entry : {term.entry, term.baseline}) {
    for (const Runs& runs : entry->rates) {
      for (const RunRecord* run : runs.listed) {
        const int64_t seed = run->settings.seed;
        if (run < end && ++listed[{runs.lr, seed}] == 2) ++pairs[seed];
      }
    }
  }
  return pairs;
}

// What a comparison rested on at a look: the pairs of runs and the epochs of each model. It is
// empty if that was too little for a verdict.
std::vector<int64_t> evidence_at(const InterimAnalysis& look, const std::vector<Term>& terms,
                                 const StudyRecord& study) {
  std::vector<std::pair<size_t, std::map<int64_t, int64_t>>> present;
  std::map<int64_t, size_t> models_with_seed;
  for (const Term& term : terms) {
    const std::map<int64_t, int64_t> pairs = pairs_listed(term, study.runs.data() + look.runs);
    for (const auto& [seed, count] : pairs) ++models_with_seed[seed];
    if (!pairs.empty()) present.emplace_back(term.model->place, pairs);
  }
  std::erase_if(models_with_seed, [&](const auto& seed) { return seed.second < present.size(); });
  if (models_with_seed.size() < 2 || present.size() < std::min<size_t>(terms.size(), 2)) return {};

  std::vector<int64_t> evidence;
  for (const auto& [place, pairs] : present) {
    int64_t count = 0;
    for (const auto& [seed, models] : models_with_seed) count += pairs.at(seed);
    evidence.insert(evidence.end(), {count, look.epochs.at(place)});
  }
  return evidence;
}

// The first look may err with a chance of 5%, and the k-th with 5% / (k(k − 1)). However many
// follow, these add up to 10%. A look counts for a comparison if it had other evidence.
double factor_for_looks(const std::vector<Term>& terms, const StudyRecord& study,
                        const InterimAnalysis& now) {
  if (study.looks.empty()) return 1;
  const std::vector<int64_t> current = evidence_at(now, terms, study);
  std::set<std::vector<int64_t>> earlier;
  for (const InterimAnalysis& look : study.looks) {
    const std::vector<int64_t> evidence = evidence_at(look, terms, study);
    if (evidence == current) break;
    if (!evidence.empty()) earlier.insert(evidence);
  }
  return std::max(1.0, static_cast<double>(earlier.size() * (earlier.size() + 1)));
}

Comparison compare_terms(const std::vector<Term>& terms, const StudyRecord& study,
                         const InterimAnalysis& now) {
  Comparison comparison{terms[0].baseline->activation, &terms[0].model->metric()};
  std::vector<PairedScores> scores;
  bool same_rates = true;
  for (const auto& [model, entry, baseline, weight] : terms) {
    scores.push_back({entry->runs().scores(), baseline->runs().scores(),
                      model->metric().resolution(model->recipe->test_examples), weight});
    same_rates = same_rates && rates_tried(*entry) == rates_tried(*baseline);
    comparison.own_diverged |= !entry->runs().diverged.empty();
    comparison.baseline_diverged |= !baseline->runs().diverged.empty();
  }
  comparison.difference = paired_difference(scores);
  comparison.later_look = factor_for_looks(terms, study, now);
  if (comparison.difference.count > 1) comparison.verdict = Verdict::inconclusive;
  // A better rate, or a wider choice of them, would pass for a better function.
  if (comparison.difference.count > 0 && !same_rates) comparison.verdict = Verdict::other_rates;
  // The survivors are no fair sample of the seeds.
  if (comparison.own_diverged || comparison.baseline_diverged)
    comparison.verdict = Verdict::diverged;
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
  Speed speed{estimate(own)};
  if (&own == &baseline || own.size() != baseline.size()) return speed;
  std::vector<double> logs;
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i] > 0 && baseline[i] > 0) logs.push_back(std::log(own[i] / baseline[i]));
  }
  speed.log_ratio.difference = estimate(logs);
  if (logs.size() > 1) speed.log_ratio.verdict = Verdict::inconclusive;
  return speed;
}

void pair_rounds(Model& model, const Analysis& analysis) {
  std::map<std::string, ModelTiming::Activation> rounds;
  for (const ModelTiming& timing : analysis.study.timings) {
    if (timing.data != model.recipe->data || timing.model != model.recipe->model) continue;
    model.timing = &timing;
    for (const ModelTiming::Activation& timed : timing.activations)
      rounds[timed.activation] = timed;
  }
  if (model.timing == nullptr) return;
  const ModelTiming::Activation& baseline = rounds[analysis.activations[0].text];
  for (Entry& entry : model.entries) {
    const ModelTiming::Activation& own = rounds[analysis.activations[entry.activation].text];
    entry.training = compare_speed(own.seconds_per_step, baseline.seconds_per_step);
    entry.inference = compare_speed(own.seconds_per_inference, baseline.seconds_per_inference);
  }
}

// One test, which has two comparisons when it sets two baselines against each other.
using Test = std::vector<Comparison*>;

// Decides a family of tests together.
void judge(const std::vector<Test>& tests) {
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
        const double good = comparison->metric != nullptr ? comparison->metric->sign() : -1;
        comparison->verdict =
            comparison->difference.mean * good > 0 ? Verdict::better : Verdict::worse;
      }
    }
  }
}

// All of a study's tests of scores are one family, so that the 5% holds for it as a whole.
std::vector<Test> score_tests(Analysis& analysis) {
  // By what is tested, in which model or series, and between which two.
  enum class Scope { model, overall, trend };
  std::map<std::tuple<Scope, size_t, std::pair<int, int>>, Test> tests;
  const auto add = [&](Scope scope, size_t place, int activation, Comparison& comparison) {
    if (comparison.verdict != Verdict::inconclusive) return;
    tests[{scope, place, std::minmax(activation, comparison.baseline)}].push_back(&comparison);
  };
  for (Model& model : analysis.models) {
    for (Entry& entry : model.entries) {
      for (Comparison& comparison : entry.comparisons)
        add(Scope::model, model.place, entry.activation, comparison);
    }
  }
  for (Combined& all : analysis.overall) add(Scope::overall, 0, all.activation, all.comparison);
  for (Combined& trend : analysis.trends)
    add(Scope::trend, trend.models[0]->series, trend.activation, trend.comparison);
  std::vector<Test> listed;
  listed.reserve(tests.size());
  for (const auto& [key, test] : tests) listed.push_back(test);
  return listed;
}

}  // namespace

void compare_scores(Analysis& analysis) {
  const StudyRecord& study = analysis.study;
  const InterimAnalysis now = study.looks.empty() ? InterimAnalysis() : study.look();
  std::map<std::pair<int, int>, std::vector<Term>> by_baseline_and_activation;
  for (Model& model : analysis.models) {
    for (Entry& entry : model.entries) {
      for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
        const Term term{&model, &entry, model.find(baseline)};
        if (term.baseline == nullptr || term.baseline == &entry) continue;
        entry.comparisons.push_back(compare_terms({term}, study, now));
        by_baseline_and_activation[{baseline, entry.activation}].push_back(term);
      }
    }
  }

  const auto combine = [&](const std::vector<Term>& terms) {
    Combined combined{terms[0].entry->activation, compare_terms(terms, study, now), {}};
    for (const Term& term : terms) combined.models.push_back(term.model);
    return combined;
  };
  for (auto& [pair, terms] : by_baseline_and_activation) {
    if (terms.size() < 2) continue;
    std::map<int, std::vector<Term>> by_series;
    for (Term& term : terms) {
      term.weight = 1 / static_cast<double>(terms.size());
      by_series[term.model->series].push_back(term);
    }
    if (terms[0].model->metric() == analysis.metric) analysis.overall.push_back(combine(terms));
    for (auto& [series, depths] : by_series) {
      if (depths.size() < 2) continue;
      weigh_for_slope(depths);
      analysis.trends.push_back(combine(depths));
    }
  }
  const std::vector<Test> tests = score_tests(analysis);
  judge(tests);
  analysis.score_tests = static_cast<int>(tests.size());
}

void compare_speeds(Analysis& analysis) {
  std::vector<Test> tests;
  for (Model& model : analysis.models) {
    pair_rounds(model, analysis);
    for (Entry& entry : model.entries) {
      for (Comparison* speed : {&entry.training.log_ratio, &entry.inference.log_ratio}) {
        if (speed->verdict == Verdict::inconclusive) tests.push_back({speed});
      }
    }
  }
  judge(tests);
}

}  // namespace wick::apps::report
