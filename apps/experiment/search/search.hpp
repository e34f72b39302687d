#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include <wick/apps/experiment/search/trial.hpp>
#include <wick/models/tasks/task.hpp>

// Which functions train, and for how long. It is successive halving, on a ladder of three rungs:
//
//   every new function that the strategy proposes    a short run, 1/16 of a full one
//   the best quarter of those                        a medium run, 1/4
//   the best quarter of those                        a full run
//
// All of these share one seed, and are scored on held-out images. The best of many noisy scores is
// too high, so the leaders then train on fresh seeds, and only these finals meet the test images.

namespace wick::apps::search {

inline constexpr int64_t proposals_per_batch = 16;
inline constexpr size_t rung_count = 3;
inline constexpr int64_t rung_ratio = 4;
inline constexpr size_t baseline_count = 2;  // ReLU and SiLU, which go through every stage

struct Plan {
  std::string strategy = "evolution";
  int64_t units = 2;
  int64_t seed = 0;
  int64_t full_steps = 0;
  int64_t test_examples = 0;
  Metric metric = image_classification().metric;

  int64_t budget = 24;  // in full runs, for the candidates' rungs; 0 for no limit
  double minutes = 0;   // for everything; 0 for no limit
  int64_t finalists = 3;
  int64_t final_seeds = 3;

  int64_t steps(size_t rung) const {
    int64_t count = full_steps;
    for (size_t above = rung + 1; above < rung_count; ++above) count /= rung_ratio;
    return std::max<int64_t>(count, 1);
  }
};

// A distinct function that has trained.
struct Candidate {
  std::string name;  // "relu", "silu", and then "f1", "f2", …
  std::string formula;
  std::set<std::string> components = {};
  std::vector<Outcome> rungs = {};   // as far as it rose
  std::vector<Outcome> finals = {};  // by seed
};

struct Findings {
  std::vector<Candidate> candidates;  // the baselines, and then the others as they were proposed
  std::vector<size_t> finalists;      // places in `candidates`: the baselines, then the leaders

  // The proposals that did not train.
  int64_t repeated = 0;
  int64_t constant = 0;
  int64_t linear = 0;
  int64_t not_finite = 0;

  int64_t spent_steps = 0;  // of the budget
  double seconds = 0;
  bool ran_dry = false;  // the strategy stopped finding new functions
  bool finished = false;

  // The places of those that have trained, best first: by the highest rung that they reached, and
  // then by the score on it. Those that diverged come last.
  std::vector<size_t> ranking(const Metric& metric) const;
};

// How many steps it took, which is fewer than were asked for if it diverged.
inline int64_t steps_taken(const Outcome& outcome, int64_t asked) {
  return outcome.diverged() ? outcome.diverged_step : asked;
}

// Trains a batch in any order, or in parallel, and reports each outcome with its trial's place.
using OnOutcome = std::function<void(size_t, const Outcome&)>;
using TrainBatch = std::function<void(const std::vector<Trial>&, const OnOutcome&)>;

// The plan and the outcomes decide everything. If `train` throws, `findings` has what came before.
void run_search(const Plan& plan, const TrainBatch& train, Findings& findings);

}  // namespace wick::apps::search
