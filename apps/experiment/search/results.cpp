#include <fmt/format.h>

#include <wick/apps/experiment/search/results.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps::search {
namespace {

// Nothing if any of them diverged, as the survivors are no fair sample of the seeds.
BySeed final_scores(const Candidate& candidate) {
  BySeed by_seed;
  for (const Outcome& outcome : candidate.finals) {
    if (outcome.diverged()) return {};
    by_seed.emplace(std::ssize(by_seed), Score{outcome.score});
  }
  return by_seed;
}

// Two cells, or one if the score is the loss.
std::string score_cells(const Plan& plan, const auto& score, const auto& loss) {
  return plan.metric.is_loss() ? fmt::format("{}", loss) : fmt::format("{},{}", score, loss);
}

const char* status_of(const Outcome& outcome) { return outcome.diverged() ? "diverged" : "done"; }

}  // namespace

std::vector<Standing> standings(const Plan& plan, const Findings& findings) {
  std::vector<Standing> all(findings.finalists.size());
  std::vector<Standing::Lead*> tested;
  std::vector<double> p_values;
  for (size_t i = 0; i < all.size(); ++i) {
    const Candidate& candidate = findings.candidates[findings.finalists[i]];
    std::vector<double> scores;
    for (const Outcome& outcome : candidate.finals) {
      if (!outcome.diverged()) scores.push_back(outcome.score);
    }
    all[i] = {&candidate, estimate(scores),
              static_cast<int>(candidate.finals.size() - scores.size())};

    if (i < baseline_count) continue;
    for (size_t baseline = 0; baseline < baseline_count; ++baseline) {
      Standing::Lead& lead = all[i].over[baseline];
      lead.difference =
          paired_difference({{final_scores(candidate), final_scores(findings.candidates[baseline]),
                              plan.metric.resolution(plan.test_examples)}});
      if (lead.difference.count < 2) continue;
      tested.push_back(&lead);
      p_values.push_back(lead.difference.p_value());
    }
  }
  p_values = holm(p_values);
  for (size_t i = 0; i < tested.size(); ++i) tested[i]->p_value = p_values[i];
  return all;
}

std::string candidates_csv(const Plan& plan, const Findings& findings) {
  const std::string& metric = plan.metric.name;
  std::string csv = fmt::format(
      "name,formula,status,{0},steps,short_{1},medium_{1},full_{1},diverged_step,seconds\n",
      score_cells(plan, "validation_" + metric, "validation_loss"), metric);
  for (const size_t place : findings.ranking(plan.metric)) {
    const Candidate& candidate = findings.candidates[place];
    const Outcome& last = candidate.rungs.back();
    csv += fmt::format("{},{},{},{},{}", candidate.name, escape_csv(candidate.formula),
                       status_of(last), score_cells(plan, last.score, last.loss),
                       plan.steps(candidate.rungs.size() - 1));
    std::vector<Outcome> rungs = candidate.rungs;
    rungs.resize(rung_count);
    double seconds = 0;
    for (const Outcome& outcome : rungs) {
      csv += fmt::format(",{}", outcome.score);
      seconds += outcome.train_seconds;
    }
    csv += fmt::format(",{},{:.3f}\n", last.diverged_step, seconds);
  }
  return csv;
}

std::string finalists_csv(const Plan& plan, const Findings& findings) {
  std::string csv = fmt::format("name,formula,seed,status,{},diverged_step,seconds\n",
                                score_cells(plan, "test_" + plan.metric.name, "test_loss"));
  for (const size_t place : findings.finalists) {
    const Candidate& candidate = findings.candidates[place];
    int64_t seed = plan.seed;
    for (const Outcome& outcome : candidate.finals) {
      csv +=
          fmt::format("{},{},{},{},{},{},{:.3f}\n", candidate.name, escape_csv(candidate.formula),
                      ++seed, status_of(outcome), score_cells(plan, outcome.score, outcome.loss),
                      outcome.diverged_step, outcome.train_seconds);
    }
  }
  return csv;
}

Json summary_json(const Plan& plan, const Findings& findings) {
  std::vector<Json> finalists;
  for (const Standing& standing : standings(plan, findings)) {
    const Candidate& candidate = *standing.candidate;
    finalists.push_back(
        Json::object({{"name", candidate.name},
                      {"formula", candidate.formula},
                      {"validation_" + plan.metric.name, candidate.rungs.back().score},
                      {"test_" + plan.metric.name, standing.score.mean},
                      {"seeds", standing.score.count},
                      {"diverged", standing.diverged}}));
  }
  return {{"status", findings.finished ? "done" : "unfinished"},
          {"candidates", count_on_rung(findings, 0)},
          {"full_runs", full_runs(plan, findings)},
          {"seconds", findings.seconds},
          {"finalists", finalists}};
}

int64_t count_on_rung(const Findings& findings, size_t rung) {
  return std::count_if(findings.candidates.begin() + baseline_count, findings.candidates.end(),
                       [&](const Candidate& candidate) { return candidate.rungs.size() > rung; });
}

double full_runs(const Plan& plan, const Findings& findings) {
  return static_cast<double>(findings.spent_steps) / static_cast<double>(plan.full_steps);
}

}  // namespace wick::apps::search
