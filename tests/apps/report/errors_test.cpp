#include <cmath>

#include <doctest/doctest.h>

#include <wick/core/random.hpp>
#include <wick/tests/apps/report/synthetic.hpp>
#include <wick/tests/support/sanitized.hpp>

// How often verdicts are wrong, in simulated studies whose runs have an outcome for each example.

namespace wick::apps::report {
namespace {

struct Function {
  std::string name;
  double lead = 0;   // in true accuracy, over 70%
  double noise = 0;  // the deviation of a seed's own true accuracy
};

// An example is right if its difficulty, uniform from 0 to 1, is below the run's true accuracy. On
// some examples a function has a difficulty of its own, which is the test set's luck, and on others
// each run has.
struct World {
  std::vector<Function> functions;
  int examples = 0;
  double by_function = 0;
  double by_run = 0;

  MadeUpStudy study(Random& random, int seeds) const {
    const auto redraw = [&](std::vector<double> difficulties, double share) {
      for (double& difficulty : difficulties) {
        if (const double u = random.uniform(); u < share) difficulty = u / share;
      }
      return difficulties;
    };
    const std::vector<double> shared = redraw(std::vector<double>(examples), 1);
    std::vector<std::vector<double>> own(functions.size());
    for (std::vector<double>& difficulties : own) difficulties = redraw(shared, by_function);

    MadeUpStudy made = empty_study();
    made.recipe.test_examples = examples;
    for (int seed = 0; seed < seeds; ++seed) {
      for (size_t f = 0; f < functions.size(); ++f) {
        const double accuracy = 0.7 + functions[f].lead + functions[f].noise * random.normal();
        std::vector<float> scores;
        double right = 0;
        for (const double difficulty : redraw(own[f], by_run))
          right += scores.emplace_back(difficulty < accuracy ? 1 : 0);
        add_run(made, functions[f].name, seed, right / examples).outcomes[2].scores = scores;
      }
    }
    return made;
  }
};

bool says(const Analysis& analysis, const std::string& word) {
  return std::ranges::any_of(analysis.comparisons(),
                             [&](const Combined& one) { return one.comparison.word() == word; });
}

// Finishes the runs that the study wants a seed at a time, and calls `read` after each.
void train(MadeUpStudy& study, const std::function<void(const Analysis&)>& read) {
  for (RunRecord& run : study.runs)
    run.status = run.settings.seed < 3 ? RunStatus::done : RunStatus::unfinished;
  for (int64_t seed = 3;; ++seed) {
    const Analysis analysis = analyse(study);
    read(analysis);
    const std::vector<const RunRecord*> wanted = analysis.runs_to_train();
    if (wanted.empty()) return;
    for (const RunRecord* run : wanted) {
      if (run->settings.seed <= seed) study.runs[run - study.runs.data()].status = RunStatus::done;
    }
  }
}

TEST_CASE("simulated: with no true difference, no reading shows one" *
          doctest::skip(test::is_sanitized)) {
  constexpr int studies = 2000;  // so the share has a standard error of 0.5%
  // In the first the test set's luck is most of the noise, and in the second the seeds' is.
  const World lucky{{{"relu"}, {"tanh"}}, 40, 0.5, 0.05};
  const World noisy{{{"relu", 0, 0.02}, {"tanh", 0, 0.02}, {"elu", 0, 0.1}}, 40, 0.05, 0.05};
  Random random(1);
  for (const World& world : {lucky, noisy}) {
    int erred = 0;
    int by_seeds_alone = 0;
    for (int i = 0; i < studies; ++i) {
      MadeUpStudy study = world.study(random, 6);
      study.until_settled = true;
      bool has_erred = false;
      bool would_have = false;
      train(study, [&](const Analysis& analysis) {
        has_erred |= has_verdict(analysis);
        Estimate plain = analysis.comparisons()[0].comparison.difference;
        plain.test_error = 0;
        would_have |= plain.p_value() < significance;
      });
      erred += has_erred ? 1 : 0;
      by_seeds_alone += would_have ? 1 : 0;
    }
    INFO(erred, " of ", studies, ", and ", by_seeds_alone, " by a plain t-test");
    CHECK(erred <= 0.06 * studies);
    CHECK(by_seeds_alone > 0.15 * studies);
  }
}

TEST_CASE("simulated: a lead of one point is found with five seeds, where a t-test needs four" *
          doctest::skip(test::is_sanitized)) {
  constexpr int studies = 200;
  const World world{{{"relu", 0, 0.0015}, {"tanh", 0.01, 0.0015}}, 10000, 0.05, 0.15};
  Random random(2);
  int found = 0;
  int by_three_seeds = 0;
  double variance = 0;
  double test_error = 0;
  for (int i = 0; i < studies; ++i) {
    MadeUpStudy study = world.study(random, 5);
    const Comparison comparison = analyse(study).comparisons()[0].comparison;
    found += comparison.verdict == Verdict::better ? 1 : 0;
    variance += std::pow(100 * comparison.difference.deviation, 2) / studies;
    test_error += 100 * comparison.difference.test_error / studies;
    study.runs.resize(6);
    for (RunRecord& run : study.runs) run.outcomes.clear();
    by_three_seeds += has_verdict(analyse(study)) ? 1 : 0;
  }
  INFO(found, " of ", studies, ", and ", by_three_seeds, " by a t-test of three seeds");
  CHECK(std::sqrt(variance) == doctest::Approx(0.4).epsilon(0.07).scale(0));
  // Two functions differ on 9.75% of the examples, and then disagree on 42% of those.
  const double expected = 100 * 0.85 * std::sqrt((0.0975 * 0.42 + 0.9 * 0.01) / 10000);
  CHECK(test_error == doctest::Approx(expected).epsilon(0.05).scale(0));
  CHECK(found >= 0.8 * studies);
  CHECK(by_three_seeds < 0.8 * studies);
}

TEST_CASE("simulated: a function that is clearly worse trains for at most half of ten seeds" *
          doctest::skip(test::is_sanitized)) {
  constexpr int studies = 50;
  const World world{{{"relu", 0, 0.0015}, {"tanh", -0.03, 0.0015}}, 10000, 0.05, 0.15};
  Random random(3);
  std::vector<double> seeds;
  for (int i = 0; i < studies; ++i) {
    MadeUpStudy study = world.study(random, 10);
    study.until_settled = true;
    train(study, [](const Analysis&) {});
    const Comparison comparison = analyse(study).comparisons()[0].comparison;
    CHECK(comparison.verdict == Verdict::worse);
    seeds.push_back(comparison.difference.count);
  }
  INFO(estimate(seeds).mean, " seeds on average");
  CHECK(std::ranges::max(seeds) <= 5);
}

TEST_CASE("simulated: a difference as large as the margin is seldom called the same" *
          doctest::skip(test::is_sanitized)) {
  constexpr int studies = 2000;
  Random random(4);
  const auto called_same = [&](const World& world, double margin, int count) {
    int same = 0;
    for (int i = 0; i < count; ++i) {
      MadeUpStudy study = world.study(random, 5);
      study.margins["accuracy"] = margin;
      bool was_same = false;
      train(study, [&](const Analysis& analysis) { was_same |= says(analysis, "same"); });
      same += was_same ? 1 : 0;
    }
    return same;
  };
  CHECK(called_same({{{"relu", 0, 0.01}, {"tanh", 0.1, 0.01}}, 200, 0.05, 0.05}, 10, studies) <=
        0.06 * studies);
  // Here most test sets hold no example on which the two differ.
  CHECK(called_same({{{"relu"}, {"tanh", 0.002}}, 300}, 0.2, 100) <= 6);
  CHECK(called_same({{{"relu", 0, 0.01}, {"tanh", 0, 0.01}}, 200, 0.05, 0.05}, 10, 100) >= 80);
}

TEST_CASE("an interval has the seeds' error and the test set's, each with its own t") {
  // By hand: two seeds' differences are (1, 1, 0, 0) and (1, 0, 0, 0), with a covariance of 1/6.
  const std::vector<float> none(4);
  const std::vector<float> first = {1, 1, 0, 0};
  const std::vector<float> second = {1, 0, 0, 0};
  PairedScores term{{{0, {0.5, first}}, {1, {0.25, second}}}, {{0, {0, none}}, {1, {0, none}}}};
  const Estimate one = paired_difference({term});
  CHECK(one.test_error == doctest::Approx(std::sqrt(1.0 / 24)));
  CHECK(one.margin() ==
        doctest::Approx(std::hypot(12.7062047 * 0.125, 3.1824463 * one.test_error)));
  CHECK(one.margin(one.p_value()) == doctest::Approx(one.mean));

  // Models on one test set share its luck, and two test sets halve its variance.
  term.weight = 0.5;
  CHECK(paired_difference({term, term}).test_error == doctest::Approx(one.test_error));
  PairedScores elsewhere = term;
  elsewhere.test_set = "another";
  CHECK(paired_difference({term, elsewhere}).test_error == doctest::Approx(std::sqrt(1.0 / 48)));
}

TEST_CASE("the readings of a plan share the 5%, and the plans of a growing study 10%") {
  double all_plans = 0;
  for (int planned = 2; planned < 40; ++planned) {
    double spent = 0;
    for (int seeds = 2; seeds <= planned; ++seeds) {
      spent += 1 / factor_for_reading(seeds, planned);
      all_plans += 1 / factor_for_reading(seeds, planned, planned - 2);
    }
    CHECK(spent == doctest::Approx(1));
  }
  CHECK(all_plans < 2);
}

TEST_CASE("a run that never learned is named, and gets no verdict") {
  MadeUpStudy study = empty_study();
  add_runs(study, "relu", {0.80, 0.81, 0.82});
  add_runs(study, "tanh", {0.70, 0.71, 0.72});
  const auto failure = [&] { return analyse(study).comparisons().at(0).comparison.failure; };
  CHECK(failure() == "");
  EpochRecord& last = study.runs.back().metrics.back();
  SUBCASE("at chance") { last.test_score = 0.11; }
  SUBCASE("with a loss that exploded in its first epoch") {
    study.runs.back().metrics[0].train_loss = last.train_loss = last.test_loss = 1e9;
  }
  CHECK(failure() == "never learned");
  CHECK(analyse(study).comparisons()[0].comparison.word() == "none");
  CHECK(analyse(study).models[0].entries[1].runs().done.size() == 2);
}

TEST_CASE("p is multiplied by the number of constants that were tried") {
  MadeUpStudy study = empty_study();
  study.recipe.validation = 100;
  add_runs(study, "relu", {0.80, 0.81, 0.82});
  for (const char* text : {"b*x where b=1 fixed", "b*x where b=2 fixed"})
    add_runs(study, text, {0.85, 0.87, 0.86});
  for (size_t i = 6; i < 9; ++i) study.runs[i].settings.typed = "b*x where b=1 fixed";
  const Comparison comparison = analyse(study).comparisons().at(0).comparison;
  CHECK(comparison.p_value == doctest::Approx(2 * comparison.difference.p_value()));
}

TEST_CASE("where no baseline learns, a run at chance has not failed") {
  MadeUpStudy study = empty_study();
  add_runs(study, "relu", {0.101, 0.105});
  add_runs(study, "tanh", {0.099, 0.100});
  CHECK(analyse(study).comparisons().at(0).comparison.verdict == Verdict::inconclusive);
}

TEST_CASE("an overall verdict combines only the models that share a metric") {
  MadeUpStudy study = empty_study();
  for (const char* model : {"resnet8", "mlp1x4", "llama1x32"}) {
    study.recipe.model = model;
    study.recipe.metric = family_of(model).task.metric;
    for (const char* activation : {"relu", "tanh"}) add_runs(study, activation, {0.8, 0.7});
  }
  REQUIRE(analyse(study).overall.size() == 1);
  CHECK(analyse(study).overall[0].models.size() == 2);
  study.metric = "loss";
  CHECK(analyse(study).overall.at(0).models.size() == 3);
}

}  // namespace
}  // namespace wick::apps::report
