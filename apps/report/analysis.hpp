#pragma once

#include <string>
#include <utility>
#include <vector>

#include <wick/apps/experiment/statistics.hpp>
#include <wick/apps/experiment/study_record.hpp>
#include <wick/core/formula.hpp>

// What a study's runs say, before any of it is put into words or pictures.
namespace wick::apps::report {

using Metric = double EpochMetrics::*;

struct Activation {
  std::string text;  // as in RunSettings
  Formula formula;
  std::string name;  // unlike any other's

  // SiLU with another β, fixed or learned.
  bool is_silu_variant() const;
};

// The runs of one activation in one model at one learning rate.
struct Runs {
  double lr = 0;
  std::vector<const RunRecord*> done = {};
  std::vector<const RunRecord*> diverged = {};

  int finished() const { return static_cast<int>(done.size() + diverged.size()); }
  // Over the runs that are done. The epoch counts from 1.
  Estimate at_epoch(Metric metric, size_t epoch) const;
  Estimate at_end(Metric metric) const;
  BySeed accuracies() const;
};

// For speed, better means faster.
enum class Verdict { better, worse, cannot_tell, too_few_pairs, diverged, other_rates };

struct Comparison {
  int baseline = 0;
  Estimate difference = {};  // over the pairs
  double p_value = unknown;  // with Holm's correction
  Verdict verdict = Verdict::too_few_pairs;
  double later_look = 1;                  // the factor on its p-value for the study's earlier looks
  double strictest_level = significance;  // that Holm's correction applies to its family

  // For one that cannot tell.
  int seeds_needed() const { return seeds_to_tell(difference, strictest_level); }
};

// One activation in one model.
struct Entry {
  int activation = 0;
  std::vector<Runs> rates = {};  // from the lowest
  size_t chosen = 0;
  bool rate_was_tuned = false;
  std::vector<Comparison> accuracy = {};  // against each other baseline that the model has

  // From the interleaved timings, against the first baseline.
  Estimate seconds_per_step = {};
  Comparison log_step_time = {};

  const Runs& runs() const { return rates[chosen]; }
  bool rate_at_edge() const {
    return rate_was_tuned && (chosen == 0 || chosen + 1 == rates.size());
  }
  const Comparison* against(int baseline) const;
};

struct Model {
  std::string name;
  std::vector<Entry> entries = {};  // in the activations' order
  const ModelTiming* timing = nullptr;

  // "resnet20x4" has depth 20 in the family "resnetNx4".
  std::pair<std::string, double> family_and_depth() const;
  const Entry* find(int activation) const;
  // These two look at the chosen rates.
  bool any_done() const;
  bool any_diverged() const;
  // The entries with a run that is done or diverged.
  std::vector<const Entry*> with_results() const;
  // The same by test accuracy, taken seed for seed where the seeds differ, with those that ever
  // diverged after those that never did.
  std::vector<const Entry*> ranked() const;
};

// It points into the record, which must outlive it.
struct Analysis {
  const StudyRecord& study;
  // The baselines come first. Everything else knows an activation by its place here, which is its
  // style in the plots too.
  std::vector<Activation> activations = {};
  int baselines = 0;
  std::vector<Model> models = {};  // family by family, from the shallowest
  int unscored = 0;                // stored runs that lack the precise score which the others have
  int repeats = 0;                 // runs whose seed changed nothing
  int accuracy_tests = 0;          // how many Holm's correction covers

  const std::string& name(int activation) const { return activations[activation].name; }
};

Analysis analyse(const StudyRecord& study);
Analysis analyse(StudyRecord&&) = delete;

// SiLU and its variants by rising β, and then the learned one. Empty if the model has no variant.
std::vector<const Entry*> silu_family(const Analysis& analysis, const Model& model);

}  // namespace wick::apps::report
