#include <fmt/format.h>

#include <wick/apps/common/text.hpp>
#include <wick/apps/search/results.hpp>

namespace wick::apps::search {
namespace {

report::Estimate paired_difference(const Candidate& one, const Candidate& other) {
  std::vector<double> differences;
  for (size_t i = 0; i < std::min(one.finals.size(), other.finals.size()); ++i) {
    if (one.finals[i].diverged() || other.finals[i].diverged()) return {};
    differences.push_back(one.finals[i].accuracy - other.finals[i].accuracy);
  }
  return report::estimate(differences);
}

const char* status_of(const Outcome& outcome) { return outcome.diverged() ? "diverged" : "done"; }

}  // namespace

std::vector<Standing> standings(const Findings& findings) {
  std::vector<Standing> all(findings.finalists.size());
  std::vector<Standing::Lead*> tested;
  std::vector<double> p_values;
  for (size_t i = 0; i < all.size(); ++i) {
    const Candidate& candidate = findings.candidates[findings.finalists[i]];
    std::vector<double> accuracies;
    for (const Outcome& outcome : candidate.finals) {
      if (!outcome.diverged()) accuracies.push_back(outcome.accuracy);
    }
    all[i] = {&candidate, report::estimate(accuracies),
              static_cast<int>(candidate.finals.size() - accuracies.size())};

    if (i < yardstick_count) continue;
    for (size_t yardstick = 0; yardstick < yardstick_count; ++yardstick) {
      Standing::Lead& lead = all[i].over[yardstick];
      lead.difference = paired_difference(candidate, findings.candidates[yardstick]);
      if (lead.difference.count < 2) continue;
      tested.push_back(&lead);
      p_values.push_back(lead.difference.p_value());
    }
  }
  p_values = report::holm(p_values);
  for (size_t i = 0; i < tested.size(); ++i) tested[i]->p_value = p_values[i];
  return all;
}

std::string candidates_csv(const Plan& plan, const Findings& findings) {
  std::string csv =
      "name,formula,status,validation_accuracy,validation_loss,steps,"
      "short_accuracy,medium_accuracy,full_accuracy,diverged_step,seconds\n";
  for (const size_t place : findings.ranking()) {
    const Candidate& candidate = findings.candidates[place];
    const Outcome& last = candidate.rungs.back();
    csv += fmt::format("{},{},{},{},{},{}", candidate.name, escape_csv(candidate.formula),
                       status_of(last), last.accuracy, last.loss,
                       plan.steps(candidate.rungs.size() - 1));
    std::vector<Outcome> rungs = candidate.rungs;
    rungs.resize(rung_count);
    double seconds = 0;
    for (const Outcome& outcome : rungs) {
      csv += fmt::format(",{}", outcome.accuracy);
      seconds += outcome.train_seconds;
    }
    csv += fmt::format(",{},{:.3f}\n", last.diverged_step, seconds);
  }
  return csv;
}

std::string finalists_csv(const Plan& plan, const Findings& findings) {
  std::string csv = "name,formula,seed,status,test_accuracy,test_loss,diverged_step,seconds\n";
  for (const size_t place : findings.finalists) {
    const Candidate& candidate = findings.candidates[place];
    int64_t seed = plan.seed;
    for (const Outcome& outcome : candidate.finals) {
      csv +=
          fmt::format("{},{},{},{},{},{},{},{:.3f}\n", candidate.name,
                      escape_csv(candidate.formula), ++seed, status_of(outcome), outcome.accuracy,
                      outcome.loss, outcome.diverged_step, outcome.train_seconds);
    }
  }
  return csv;
}

Json::Members summary_json(const Plan& plan, const Findings& findings) {
  std::vector<Json> finalists;
  for (const Standing& standing : standings(findings)) {
    const Candidate& candidate = *standing.candidate;
    finalists.push_back(Json::object({{"name", candidate.name},
                                      {"formula", candidate.formula},
                                      {"validation_accuracy", candidate.rungs.back().accuracy},
                                      {"test_accuracy", standing.accuracy.mean},
                                      {"seeds", standing.accuracy.count},
                                      {"diverged", standing.diverged}}));
  }
  return {{"status", findings.finished ? "done" : "unfinished"},
          {"candidates", count_on_rung(findings, 0)},
          {"full_runs", full_runs(plan, findings)},
          {"seconds", findings.seconds},
          {"finalists", finalists}};
}

int64_t count_on_rung(const Findings& findings, size_t rung) {
  return std::count_if(findings.candidates.begin() + yardstick_count, findings.candidates.end(),
                       [&](const Candidate& candidate) { return candidate.rungs.size() > rung; });
}

double full_runs(const Plan& plan, const Findings& findings) {
  return static_cast<double>(findings.spent_steps) / static_cast<double>(plan.full_steps);
}

}  // namespace wick::apps::search
