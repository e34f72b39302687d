#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <wick/apps/experiment/verdict/analysis.hpp>

// Made-up studies, whose right answers are known.
namespace wick::apps::report {

using namespace verdict;

struct MadeUpStudy : StudyRecord {
  RunSettings recipe;  // of the runs that are added from now on
};

inline MadeUpStudy empty_study() {
  MadeUpStudy study;
  study.recipe.epochs = 2;
  study.recipe.precise_norm = false;  // so that a run's result is its last row
  study.recipe.train_examples = 1280;
  study.recipe.test_examples = 10000;
  study.recipe.input_shape = {32, 32, 3};
  study.recipe.outputs = 10;
  study.baselines = {"relu"};
  study.commands = {"wick study --out somewhere"};
  return study;
}

// A run that is done, and ends at this test accuracy.
inline RunRecord& add_run(MadeUpStudy& study, const std::string& activation, int64_t seed,
                          double accuracy, double lr = 1e-3) {
  RunRecord& run = study.runs.emplace_back();
  run.settings = study.recipe;
  run.settings.activation = activation;
  run.settings.seed = seed;
  run.settings.lr = lr;
  run.folder = "run" + std::to_string(study.runs.size());
  run.status = RunStatus::done;
  for (int64_t epoch = 1; epoch <= study.recipe.epochs; ++epoch) {
    const double so_far = accuracy - 0.01 * static_cast<double>(study.recipe.epochs - epoch);
    run.metrics.push_back({epoch, 1 - so_far, so_far, 1.1 - so_far, so_far, 1});
  }
  run.train_seconds = static_cast<double>(study.recipe.epochs);
  run.versions = {"1.0"};
  run.hardware = {{"abacus"}};
  return run;
}

// One for each accuracy, from seed 0.
inline void add_runs(MadeUpStudy& study, const std::string& activation,
                     const std::vector<double>& accuracies) {
  int64_t seed = 0;
  for (const double accuracy : accuracies) add_run(study, activation, seed++, accuracy);
}

inline void diverge(RunRecord& run, int64_t step = 7) {
  run.status = RunStatus::diverged;
  run.diverged_step = step;
  run.metrics.clear();
}

// Of a difference: in any model, across them all, or of a trend.
inline bool has_verdict(const Analysis& analysis) {
  bool found = false;
  const auto look_at = [&](const Comparison& comparison) {
    found |= comparison.verdict == Verdict::better || comparison.verdict == Verdict::worse;
  };
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      for (const Comparison& comparison : entry.comparisons) look_at(comparison);
    }
  }
  for (const Combined& overall : analysis.overall) look_at(overall.comparison);
  for (const Combined& trend : analysis.trends) look_at(trend.comparison);
  return found;
}

}  // namespace wick::apps::report
