#pragma once

#include <array>
#include <string>
#include <vector>

#include <wick/apps/experiment/json.hpp>
#include <wick/apps/experiment/search/search.hpp>
#include <wick/apps/experiment/verdict/statistics.hpp>

// What a search found, as numbers.

namespace wick::apps::search {

// One finalist's test score, over the fresh seeds.
struct Standing {
  struct Lead {
    Estimate difference = {};  // seed by seed; empty if either side ever diverged
    double p_value = unknown;  // with Holm's correction

    bool is_clear() const { return p_value < significance; }
  };

  const Candidate* candidate = nullptr;
  Estimate score = {};  // over the runs that did not diverge
  int diverged = 0;
  std::array<Lead, baseline_count> over = {};  // empty for a baseline
};

// In the order of findings.finalists, which the test images had no say in.
std::vector<Standing> standings(const Plan& plan, const Findings& findings);

std::string candidates_csv(const Plan& plan, const Findings& findings);
std::string finalists_csv(const Plan& plan, const Findings& findings);
Json summary_json(const Plan& plan, const Findings& findings);

// How many candidates have trained on this rung, without the baselines.
int64_t count_on_rung(const Findings& findings, size_t rung);
// The part of the budget that is spent.
double full_runs(const Plan& plan, const Findings& findings);

}  // namespace wick::apps::search
