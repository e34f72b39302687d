#include <cmath>
#include <map>

#include <doctest/doctest.h>

#include <wick/apps/experiment/search/results.hpp>
#include <wick/apps/experiment/search/search.hpp>
#include <wick/apps/experiment/search/space.hpp>
#include <wick/apps/report/search_report.hpp>
#include <wick/layers/layers.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/tests/support/sanitized.hpp>

// Whole searches, with a cheap score in place of training.

namespace wick::apps::search {
namespace {

using Score = std::function<Outcome(const Trial&)>;

// Outcomes come last trial first, as they might from several machines.
Findings search_with(const Plan& plan, const Score& score) {
  Findings findings;
  run_search(
      plan,
      [&](const std::vector<Trial>& trials, const OnOutcome& done) {
        for (size_t i = trials.size(); i-- > 0;) done(i, score(trials[i]));
      },
      findings);
  return findings;
}

Tensor curve_of(const std::string& formula) {
  return Activation(formula, 1)(
      Tensor::from({-2.9, -2.3, -1.7, -1.1, -0.5, 0.1, 0.7, 1.3, 1.9, 2.5, 3.1}, Shape{11, 1}));
}

double spread_of(const Tensor& curve) { return mean(abs(curve - mean(curve))).item(); }

// The loss is the distance from the hidden function: 0 for itself, and 1 for its mean.
Score closeness_to(const std::string& hidden) {
  const Tensor target = curve_of(hidden);
  return [target, spread = spread_of(target)](const Trial& trial) {
    const double distance = mean(abs(curve_of(trial.formula) - target)).item() / spread;
    if (!std::isfinite(distance)) return Outcome{.diverged_step = 1};
    return Outcome{.score = 1 / (1 + distance), .loss = distance};
  };
}

// Any function of the space that is neither flat nor huge.
std::string hidden_function(uint64_t seed) {
  for (Random random = Random(seed).stream(7);;) {
    const Formula formula = decode(Space(2).sample(random)).formula;
    if (screen(formula).kind != Screening::Kind::trainable) continue;
    const Tensor curve = curve_of(formula.text());
    if (mean(abs(curve)).item() < 10 && spread_of(curve) > 0.5) return formula.text();
  }
}

// The distances of the ten best of 400 candidates, best first.
std::vector<double> ten_nearest(const std::string& strategy, int64_t seed) {
  const Plan plan{.strategy = strategy, .units = 2, .seed = seed, .full_steps = 16, .budget = 75};
  const Findings findings = search_with(plan, closeness_to(hidden_function(seed)));
  CHECK(count_on_rung(findings, 0) == 400);
  std::vector<double> distances;
  for (const size_t place : findings.ranking(Plan().metric)) {
    if (place >= baseline_count) distances.push_back(findings.candidates[place].rungs[0].loss);
  }
  distances.resize(10);
  return distances;
}

TEST_CASE("a finalist that leads by one test image on two seeds has not won") {
  const auto finalist = [](double lead) {
    return Candidate{
        .name = "", .formula = "", .finals = {{.score = 0.25 + lead}, {.score = 0.5 + lead}}};
  };
  const Findings findings{.candidates = {finalist(0), finalist(0), finalist(1.0 / 32)},
                          .finalists = {0, 1, 2}};
  CHECK_FALSE(standings({.test_examples = 32}, findings)[2].over[0].is_clear());
  CHECK(standings({.test_examples = 32'000}, findings)[2].over[0].is_clear());
}

TEST_CASE("the controller and evolution each beat random search, with as much training" *
          doctest::skip(test::is_sanitized)) {
  std::map<std::string, std::vector<double>> gains_of_best;
  std::map<std::string, std::vector<double>> gains_of_ten;
  for (int64_t seed = 0; seed < 8; ++seed) {
    const std::vector<double> by_chance = ten_nearest("random", seed);
    for (const char* strategy : {"controller", "evolution"}) {
      const std::vector<double> found = ten_nearest(strategy, seed);
      gains_of_best[strategy].push_back(by_chance[0] - found[0]);
      gains_of_ten[strategy].push_back(estimate(by_chance).mean - estimate(found).mean);
    }
  }
  for (const auto& of_strategy : gains_of_ten) {
    INFO(of_strategy.first);
    const auto& gains = of_strategy.second;
    // The single best is largely luck, so only the ten must win by more than their 95% interval.
    CHECK(estimate(gains_of_best[of_strategy.first]).mean > 0);
    CHECK(estimate(gains).mean > estimate(gains).margin());
  }
}

const Plan small_plan{.strategy = "evolution", .units = 1, .full_steps = 160, .budget = 12};

TEST_CASE("the budget buys 16 short runs and 4 medium ones for each full one") {
  std::set<std::string> functions;
  std::map<int64_t, int> runs_by_steps;
  const Score score = closeness_to("x*cos(x)");
  const Findings findings = search_with(small_plan, [&](const Trial& trial) {
    const Screening screening = screen(Formula(trial.formula));
    CHECK(screening.kind == Screening::Kind::trainable);
    if (trial.steps == 10) CHECK(functions.insert(screening.fingerprint).second);
    CHECK((trial.seed != small_plan.seed) == trial.on_test);
    if (!trial.on_test) ++runs_by_steps[trial.steps];
    return score(trial);
  });
  CHECK(runs_by_steps == std::map<int64_t, int>{{10, 64 + 2}, {40, 16 + 2}, {160, 4 + 2}});
  CHECK(full_runs(small_plan, findings) == 12);
  CHECK(findings.repeated > 0);
  CHECK(findings.constant + findings.linear > 0);
  CHECK(findings.not_finite > 0);

  // This score is the same on every rung, so a higher rung holds none but better functions.
  std::vector<size_t> ranking = findings.ranking(Plan().metric);
  std::erase_if(ranking, [](size_t place) { return place < baseline_count; });
  CHECK(std::ranges::is_sorted(ranking, std::greater(), [&](size_t place) {
    return findings.candidates[place].rungs[0].score;
  }));
  CHECK(findings.finalists == std::vector<size_t>{0, 1, ranking[0], ranking[1], ranking[2]});
  for (size_t place = 0; place < findings.candidates.size(); ++place) {
    CHECK(findings.candidates[place].finals.size() ==
          3 * std::ranges::count(findings.finalists, place));
  }
}

TEST_CASE("a search keeps within its budget, and leaves less than one full run of it") {
  Plan plan = small_plan;
  const Score score = closeness_to("sin(x)");
  for (plan.budget = 1; plan.budget <= 7; ++plan.budget) {
    const Findings findings = search_with(plan, [&](const Trial& trial) {
      return test::contains(trial.formula, "exp") ? Outcome{.diverged_step = 1} : score(trial);
    });
    const double left = static_cast<double>(plan.budget) - full_runs(plan, findings);
    CHECK(left >= 0);
    CHECK(left < 1);
  }
}

TEST_CASE("a function that diverges is charged for its steps alone, and goes no further") {
  const Score score = closeness_to("sin(x)");
  const Findings findings = search_with(small_plan, [&](const Trial& trial) {
    const bool fails = test::contains(trial.formula, trial.steps == 10 ? "exp" : "sin");
    return fails ? Outcome{.diverged_step = 2} : score(trial);
  });
  CHECK(count_on_rung(findings, 0) > 64);
  CHECK(full_runs(small_plan, findings) <= 12);
  for (const Candidate& candidate : findings.candidates) {
    if (test::contains(candidate.formula, "exp")) CHECK(candidate.rungs.size() == 1);
    if (candidate.rungs.back().diverged()) CHECK(candidate.finals.empty());
  }
  CHECK(test::contains(candidates_csv(small_plan, findings), ",diverged,nan,nan,40,"));
}

TEST_CASE("a search with minutes leaves time for its finals, and uses most of the rest") {
  Plan plan = small_plan;
  plan.budget = 0;
  plan.minutes = 10;
  const Score score = closeness_to("x*cos(x)");
  const Findings findings = search_with(plan, [&](const Trial& trial) {
    Outcome outcome = score(trial);
    outcome.train_seconds = 0.1 * static_cast<double>(trial.steps);
    outcome.elapsed_seconds = outcome.train_seconds + 0.5;
    return outcome;
  });
  CHECK(findings.seconds <= 600);
  CHECK(findings.seconds > 520);
  CHECK(findings.candidates[findings.finalists.back()].finals.size() == 3);
}

TEST_CASE("the report says who beat whom, and when nothing did") {
  const auto summary = [](double relu, double silu, double noise) {
    Random random(1);
    const Findings findings = search_with(small_plan, [&](const Trial& trial) {
      double level = 0.5;
      if (trial.formula == "relu(x)") level = relu;
      if (trial.formula == "x*sigmoid(x)") level = silu;
      return Outcome{.score = level + noise * random.normal(), .loss = 1};
    });
    return SearchReport{RunSettings(), small_plan, findings, "cifar10"}.text();
  };
  const std::string between = summary(0.4, 0.6, 0.001);
  CHECK(test::contains(between, " beat ReLU"));
  CHECK(!test::contains(between, "No finalist beat ReLU"));
  CHECK(test::contains(between, "No finalist beat SiLU"));
  CHECK(test::contains(summary(0.49, 0.49, 0.05), "No finalist beat ReLU"));
}

}  // namespace
}  // namespace wick::apps::search
