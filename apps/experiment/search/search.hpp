#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <set>
#include <string>
#include <tuple>
#include <vector>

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

inline constexpr double not_measured = std::numeric_limits<double>::quiet_NaN();

// Training one child network. A trial and its outcome are plain values, and a trial depends on no
// other, so any process that has the same inputs can run it.
struct Trial {
  std::string formula;
  int64_t seed = 0;
  int64_t steps = 0;     // the learning rate's schedule is fitted to these
  bool on_test = false;  // scored on the test examples, and not on the held-out ones

  bool operator==(const Trial&) const = default;
  bool operator<(const Trial& other) const {
    return std::tie(formula, seed, steps, on_test) <
           std::tie(other.formula, other.seed, other.steps, other.on_test);
  }
};

struct Outcome {
  double score = not_measured;
  double loss = not_measured;
  int64_t diverged_step = 0;              // from 1: the first whose loss was not finite
  std::vector<double> train_losses = {};  // the means of up to ten equal parts of the run
  double train_seconds = 0;
  double elapsed_seconds = 0;  // by which the search's clock moved on; the caller's to fill in
  int64_t ranks = 1;           // that the search had at the time; likewise

  bool diverged() const { return diverged_step > 0; }
};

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
  bool match_scale = false;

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
  double scale = 1;                  // by which it is multiplied for training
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
