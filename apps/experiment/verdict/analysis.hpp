#pragma once

#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/experiment/verdict/statistics.hpp>
#include <wick/core/formula.hpp>

// What a study's runs say, before any of it is put into words or pictures.
namespace wick::apps::verdict {

using Measure = double EpochRecord::*;

struct Activation {
  std::string text;                 // as RunSettings::function has it
  std::optional<Formula> formula;   // unless the runs came from a table
  std::string name;                 // unlike any other's
  std::optional<double> beta = {};  // if it is x·σ(βx), and infinite where β is learned

  bool is_silu_variant() const { return beta && *beta != 1; }
};

// The runs of one activation in one model, at one learning rate and with one set of constants.
struct Runs {
  double lr = 0;
  std::string activation = {};                // as it was trained
  Constants constants = {};                   // those that the study varies
  std::vector<const RunRecord*> listed = {};  // those that count, or will once they finish
  std::vector<const RunRecord*> done = {};
  std::vector<const RunRecord*> failed = {};  // they diverged, or never learned

  int finished() const { return static_cast<int>(done.size() + failed.size()); }
  std::string failure() const;  // "diverged", "never learned", or "failed" for some of each
  // Over the runs that are done. The epoch counts from 1.
  Estimate at_epoch(Measure metric, size_t epoch) const;
  Estimate at_end(Measure metric) const;
};

// For speed, better means faster, and for a trend, a lead that grows. The last three are `none`.
enum class Verdict { better, worse, same, inconclusive, too_few_pairs, failed, other_rates };

struct Comparison {
  int baseline = 0;
  const Metric* metric = nullptr;  // null for speed
  Estimate difference = {};        // over the pairs
  double p_value = unknown;        // with every correction
  Verdict verdict = Verdict::too_few_pairs;
  double margin = 0;  // within which a difference is the same
  int planned = 0;    // pairs
  int earlier_plans = 0;
  int versions = 1;          // among which constants were chosen
  int family_size = 1;       // the tests that Holm's correction covers
  std::string failure = {};  // such as "baseline diverged"

  bool has_results() const { return difference.count > 0 || verdict == Verdict::failed; }
  std::string word() const;  // the verdict, as comparisons.csv has it
  // For one that is inconclusive, were the study to grow.
  int seeds_needed() const;
};

// From the interleaved timings. What a busy machine has left too uncertain has no mean.
struct Speed {
  Estimate seconds = {};      // for one batch
  Comparison log_ratio = {};  // against the first baseline

  double ratio() const { return std::exp(log_ratio.difference.mean); }
};

// One activation in one model.
struct Entry {
  int activation = 0;
  std::vector<Runs> trials = {};  // from the lowest rate
  size_t chosen = 0;
  std::vector<Comparison> comparisons = {};  // against each baseline, unless it is one
  Speed training = {};
  Speed inference = {};

  const Runs& runs() const { return trials[chosen]; }
  std::set<double> rates() const;
  bool rate_was_tuned() const {
    return rates().size() > 1 && !runs().done.empty() && runs().done[0]->settings.validation > 0;
  }
  bool rate_at_edge() const {
    return rate_was_tuned() && (runs().lr == trials.front().lr || runs().lr == trials.back().lr);
  }
  const Comparison* against(int baseline) const;
};

// One variant of one model on one data set.
struct Model {
  // Lower is better. The runs that all failed come last, and those that ever did before them.
  using Standing = std::tuple<bool, bool, double>;

  const RunSettings* recipe = nullptr;
  size_t place = 0;             // among the study's recipes
  std::string shown_name = {};  // such as "ResNet-20", or "ResNet-20, dropout 0.1"
  std::string shown_data = {};
  std::string title = {};      // the first, with "on" the second if that tells it from another
  std::string file_name = {};  // for its tables and figures, unlike any other's
  ModelTitle proper_title = {};
  // Models that differ in depth alone, on one data set, are a series.
  int series = 0;
  std::vector<Entry> entries = {};  // in the activations' order
  const ModelTiming* timing = nullptr;
  // What verdicts are about, and where an epoch has that.
  Metric metric = {};
  Measure score = &EpochRecord::test_score;
  Measure held_out = &EpochRecord::validation_score;
  double margin = 0;

  BySeed scores(const Runs& runs) const;
  double depth() const { return static_cast<double>(proper_title.depth); }
  const Entry* find(int activation) const;
  // These two look at the chosen rates.
  bool any_done() const;
  bool any_failed() const;
  // The entries with a run that is done or has failed.
  std::vector<const Entry*> with_results() const;
  // By the test score, taken seed for seed where the seeds differ.
  Standing standing(const Entry& entry) const;
  // The entries with results, from the best standing.
  std::vector<const Entry*> ranked() const;
};

// One activation against a baseline, in one model or over several.
struct Combined {
  int activation = 0;
  Comparison comparison;
  std::vector<const Model*> models;
};

// A terminal shows the names that one types, and a report those that papers print.
enum class Names { typed, proper };

// It points into the record, which must outlive it.
struct Analysis {
  const StudyRecord& study;
  Names names = Names::typed;
  // The baselines come first. Everything else knows an activation by its place here, which is its
  // style in the plots too.
  std::vector<Activation> activations = {};
  int baselines = 0;
  std::vector<Model> models = {};      // by data set and then by series, from the shallowest
  std::vector<Combined> overall = {};  // the mean difference over the models that share a metric
  std::vector<Combined> trends = {};   // within a series, its change as the depth doubles
  int unscored = 0;     // stored runs that lack the precise score which the others have
  int repeats = 0;      // runs whose seed changed nothing
  int score_tests = 0;  // how many Holm's correction covers

  // That of all its models, or if they differ, one that is called "score".
  Metric metric = {};
  InterimAnalysis plan = study.look();

  const std::string& name(int activation) const { return activations[activation].name; }
  bool is_first_variant(const Model& model) const;  // which is the one that is timed
  // For each activation, those in each model and then the overall ones.
  std::vector<Combined> comparisons() const;
  // The unfinished ones. Under --until-settled, those whose verdicts are all in are left out.
  std::vector<const RunRecord*> runs_to_train() const;
};

Analysis analyse(const StudyRecord& study, Names names = Names::typed);
Analysis analyse(StudyRecord&&, Names = Names::typed) = delete;

// The two last steps of that. The tests of scores are all one test: for each seed, a weighted sum
// over models of an activation's score minus the baseline's, and then a t-test of those sums. One
// model alone has the weight 1, and a mean and a slope have others.
void compare_scores(Analysis& analysis);
void compare_speeds(Analysis& analysis);

// SiLU and its variants by rising β, and then the learned one. Empty if the model has no variant.
std::vector<const Entry*> silu_family(const Analysis& analysis, const Model& model);

}  // namespace wick::apps::verdict
