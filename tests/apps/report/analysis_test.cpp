#include <cmath>
#include <numbers>

#include <doctest/doctest.h>

#include <wick/apps/experiment/verdict/analysis.hpp>
#include <wick/core/random.hpp>
#include <wick/core/support/files.hpp>
#include <wick/tests/apps/report/synthetic.hpp>
#include <wick/tests/support/sanitized.hpp>

namespace wick::apps::report {
namespace {

Json scipy(const std::string& table) {
  return parse_json(read_file(WICK_FIXTURES "/statistics.json", 1 << 20)).at(table);
}

std::vector<double> numbers(const Json& list) {
  std::vector<double> values;
  for (const Json& value : list) values.push_back(value.get<double>());
  return values;
}

doctest::Approx close_to(double value) { return doctest::Approx(value).epsilon(1e-9).scale(0); }

const Entry& entry(const Analysis& analysis, int activation) {
  return analysis.models.at(0).entries.at(activation);
}

// Activations that share each seed's luck, and of which only silu may truly differ from the rest.
MadeUpStudy simulate(Random& random, const std::vector<std::string>& activations, int models,
                     int seeds, int64_t test_examples, double silu_gain) {
  MadeUpStudy study = empty_study();
  study.recipe.test_examples = test_examples;
  const auto images = static_cast<double>(test_examples);
  for (int model = 0; model < models; ++model) {
    study.recipe.model = "resnet" + std::to_string(8 + 6 * model);
    for (int seed = 0; seed < seeds; ++seed) {
      const double luck = 0.8 + 0.01 * random.normal();
      for (const std::string& activation : activations) {
        const double accuracy =
            luck + 0.01 * random.normal() + (activation == "silu" ? silu_gain : 0);
        add_run(study, activation, seed, std::round(accuracy * images) / images);
      }
    }
  }
  return study;
}

bool reports_a_difference(const StudyRecord& study) { return has_verdict(analyse(study)); }

}  // namespace

TEST_CASE("Student's t matches SciPy, in both directions") {
  for (const Json& row : scipy("tails")) {
    const auto degrees = static_cast<int>(row.at("degrees").get<int64_t>());
    CHECK(t_tails(row.at("t").get<double>(), degrees) == close_to(row.at("tails").get<double>()));
    CHECK(t_critical(row.at("tails").get<double>(), degrees) ==
          doctest::Approx(row.at("t").get<double>()).epsilon(1e-8));
  }
}

TEST_CASE("a study's intervals and paired tests match SciPy") {
  for (const Json& row : scipy("paired")) {
    MadeUpStudy study = empty_study();
    add_runs(study, "relu", numbers(row.at("baseline")));
    add_runs(study, "silu", numbers(row.at("other")));
    std::swap(study.runs[0], study.runs[1]);  // pairs go by seed, whatever the order
    const Analysis analysis = analyse(study);

    const Estimate own = entry(analysis, 1).runs().at_end(&EpochRecord::test_score);
    const Comparison& comparison = entry(analysis, 1).comparisons.at(0);
    for (const auto& [key, found] :
         {std::pair("interval", own), std::pair("difference_interval", comparison.difference)}) {
      CHECK(found.mean - found.margin() == close_to(numbers(row.at(key))[0]));
      CHECK(found.mean + found.margin() == close_to(numbers(row.at(key))[1]));
    }
    CHECK(comparison.difference.p_value() == close_to(row.at("p").get<double>()));
  }
}

TEST_CASE("Holm's correction matches its definition") {
  for (const Json& row : scipy("holm")) {
    CHECK(holm(numbers(row.at("p"))) == numbers(row.at("adjusted")));
  }
}

TEST_CASE("the seeds that would tell are those of SciPy's exact power") {
  for (const Json& row : scipy("seeds")) {
    const int seeds =
        seeds_to_tell({2, row.at("effect").get<double>(), 1}, row.at("level").get<double>());
    CHECK(seeds == row.at("seeds").get<int>());
  }
  CHECK(seeds_to_tell({3, 0, 0}, 0.05) == most_seeds);
}

TEST_CASE("about 5% at most of studies with no true difference report one" *
          doctest::skip(test::is_sanitized)) {
  struct Design {
    std::vector<std::string> activations;
    int baselines, models, seeds, test_examples;
  };
  constexpr int studies = 2000;  // so the share has a standard error of 0.5%
  const std::vector<std::string> eleven{"relu",    "silu",    "cosx",     "maxsig",
                                        "prelu",   "lrelu",   "softplus", "lsilu",
                                        "silu0.5", "silu1.5", "silu2.0"};
  Random random(5);
  for (const Design& design :
       {Design{{"relu", "silu"}, 1, 1, 5, 10000}, Design{{"relu", "silu"}, 1, 1, 2, 100},
        Design{{"relu", "silu", "gelu", "mish"}, 2, 3, 3, 10000}, Design{eleven, 1, 1, 3, 10000}}) {
    int reported = 0;
    for (int i = 0; i < studies; ++i) {
      MadeUpStudy study = simulate(random, design.activations, design.models, design.seeds,
                                   design.test_examples, 0);
      study.baselines.assign(design.activations.begin(),
                             design.activations.begin() + design.baselines);
      reported += reports_a_difference(study) ? 1 : 0;
    }
    INFO(reported, " of ", studies, " with ", design.seeds, " seeds");
    CHECK(reported <= 0.06 * studies);
  }
}

TEST_CASE("with the seeds that would tell, about four studies in five do") {
  const int seeds = seeds_to_tell({2, 0.01, 0.01 * std::numbers::sqrt2}, significance / 1.25);
  Random random(6);
  int reported = 0;
  for (int i = 0; i < 500; ++i) {
    reported +=
        reports_a_difference(simulate(random, {"relu", "silu"}, 1, seeds, 10000, 0.01)) ? 1 : 0;
  }
  CHECK(reported / 500.0 == doctest::Approx(0.8).epsilon(0.07).scale(0));
}

TEST_CASE("at most a tenth of studies that grow from 2 seeds to 10 report a false difference" *
          doctest::skip(test::is_sanitized)) {
  constexpr int studies = 1000;
  Random random(7);
  int remembering = 0;
  int forgetting = 0;
  for (int i = 0; i < studies; ++i) {
    const StudyRecord whole = simulate(random, {"relu", "silu"}, 1, 10, 10000, 0);
    MadeUpStudy study = empty_study();
    std::vector<InterimAnalysis> looks;
    bool with_looks = false;
    bool without = false;
    for (int seeds = 2; seeds <= 10; looks.push_back({int64_t{2} * seeds++, {2}})) {
      study.runs.assign(whole.runs.begin(), whole.runs.begin() + 2 * seeds);
      study.looks.clear();
      if (!reports_a_difference(study)) continue;
      without = true;
      study.looks = looks;
      with_looks = with_looks || reports_a_difference(study);
    }
    remembering += with_looks ? 1 : 0;
    forgetting += without ? 1 : 0;
  }
  INFO(remembering, " of ", studies, ", and ", forgetting, " if looks were forgotten");
  CHECK(remembering <= studies / 10);
  CHECK(forgetting > studies / 7);
}

TEST_CASE("a study with precise scores uses those alone") {
  MadeUpStudy study = empty_study();
  study.recipe.precise_norm = true;
  add_runs(study, "relu", {0.1, 0.1, 0.1});
  study.runs[0].precise = {{.epoch = 1, .test_score = 0.3}, {.epoch = 2, .test_score = 0.8}};
  study.runs[1].precise = {{.epoch = 1, .test_score = 0.3}};
  const Analysis analysis = analyse(study);
  CHECK(entry(analysis, 0).runs().at_end(&EpochRecord::test_score).mean == 0.8);
  CHECK(analysis.unscored == 2);
}

TEST_CASE("seeds that change nothing are no replicates") {
  MadeUpStudy study = empty_study();
  study.recipe.init = "weights";
  study.recipe.shuffle = study.recipe.augment = false;
  add_runs(study, "relu", {0.5, 0.5, 0.5});
  add_runs(study, "silu", {0.6, 0.6, 0.6});
  const Analysis analysis = analyse(study);
  CHECK(entry(analysis, 1).against(0)->verdict == Verdict::too_few_pairs);
  CHECK(analysis.repeats == 4);
}

TEST_CASE("activations that tried other rates get no verdict") {
  MadeUpStudy study = empty_study();
  study.recipe.validation = 100;
  add_runs(study, "relu", {0.50, 0.51});
  for (const int seed : {0, 1}) add_run(study, "silu", seed, 0.9 + 0.01 * seed, 0.1);
  const Analysis analysis = analyse(study);
  CHECK(entry(analysis, 1).against(0)->verdict == Verdict::other_rates);
}

TEST_CASE("verdicts") {
  MadeUpStudy study = empty_study();
  add_runs(study, "relu", {0.800, 0.820, 0.780});
  add_runs(study, "silu", {0.820, 0.841, 0.799});
  add_runs(study, "tanh", {0.700, 0.721, 0.679});
  add_runs(study, "gelu", {0.810, 0.812, 0.785});
  add_runs(study, "mish", {0.990});
  add_runs(study, "cosx", {0.991, 0.992, 0.993});
  diverge(study.runs.back());
  add_runs(study, "elu", {0.850, 0.871, 0.829});
  study.baselines = {"relu", "silu"};
  const Analysis analysis = analyse(study);

  CHECK(entry(analysis, 0).comparisons.empty());
  CHECK(entry(analysis, 1).comparisons.empty());
  CHECK(entry(analysis, 6).against(0)->verdict == Verdict::better);
  CHECK(entry(analysis, 2).against(0)->verdict == Verdict::worse);
  CHECK(entry(analysis, 3).against(0)->verdict == Verdict::inconclusive);
  CHECK(entry(analysis, 3).against(0)->seeds_needed() > 3);
  CHECK(entry(analysis, 4).against(0)->verdict == Verdict::too_few_pairs);
  CHECK(entry(analysis, 5).against(0)->verdict == Verdict::failed);
  CHECK(analysis.score_tests == 8);  // four functions were to have several seeds
  CHECK(analysis.models[0].ranked().back() == &entry(analysis, 5));
}

TEST_CASE("models go by depth within their family, in whatever order they were added") {
  MadeUpStudy study = empty_study();
  for (const char* model : {"resnet44", "plain20", "resnet110", "resnet8x2", "resnet20"}) {
    study.recipe.model = model;
    add_runs(study, "relu", {0.8});
  }
  std::string order;
  for (const Model& model : analyse(study).models) order += model.title + " ";
  CHECK(order == "resnet20 resnet44 resnet110 plain20 resnet8x2 ");
}

TEST_CASE("two seeds that happen to differ by the same one image prove nothing") {
  MadeUpStudy study = empty_study();
  study.recipe.test_examples = 8;
  add_runs(study, "relu", {0.5, 0.25});
  add_runs(study, "silu", {0.625, 0.375});
  CHECK_FALSE(reports_a_difference(study));
}

TEST_CASE("a rate is chosen on held-out images, and never on the test set") {
  MadeUpStudy study = empty_study();
  study.recipe.validation = 100;
  const auto add = [&](double lr, int64_t seed, double held_out, double test) {
    add_run(study, "relu", seed, test, lr).metrics.back().validation_score = held_out;
  };
  add(0.1, 0, 0.6, 0.9);
  add(0.01, 0, 0.7, 0.5);
  add(0.001, 0, 0.5, 0.8);
  double expected = 0.01;
  bool at_edge = false;

  SUBCASE("inside the list") {}
  SUBCASE("a seed that only one rate has reached does not count") { add(0.001, 1, 1, 0.8); }
  SUBCASE("at the edge") {
    add(1, 0, 0.8, 0.1);
    expected = 1;
    at_edge = true;
  }
  SUBCASE("a rate that diverges loses to one that does not") {
    add(1, 0, 0.8, 0.1);
    diverge(add_run(study, "relu", 1, 0, 1));
  }
  SUBCASE("with nothing held out, the first stands") {
    for (RunRecord& run : study.runs) run.settings.validation = 0;
    study.runs[0].metrics.back().test_score = 0.3;
    expected = 0.1;
  }
  const Analysis analysis = analyse(study);
  CHECK(entry(analysis, 0).runs().lr == expected);
  CHECK(entry(analysis, 0).rate_at_edge() == at_edge);
}

TEST_CASE("speed is judged by interleaved rounds alone, in which drift cancels") {
  MadeUpStudy study = empty_study();
  for (const char* activation : {"relu", "silu", "gelu"}) add_runs(study, activation, {0.8, 0.8});
  study.runs.back().train_seconds = 1000;
  const Analysis untimed = analyse(study);
  CHECK(entry(untimed, 2).training.log_ratio.verdict == Verdict::too_few_pairs);

  study.timings = {{"cifar10",
                    "resnet20",
                    "1.0",
                    "abacus",
                    3,
                    {{"relu", {1, 2, 4}, {1, 2, 4}},
                     {"silu", {1.1, 2.21, 4.38}, {0.5, 1.01, 2}},
                     {"gelu", {1.02, 1.9, 4.1}}}}};
  const Analysis timed = analyse(study);
  CHECK(entry(timed, 1).training.log_ratio.verdict == Verdict::worse);
  CHECK(std::exp(entry(timed, 1).training.log_ratio.difference.mean) == doctest::Approx(1.1));
  CHECK(entry(timed, 1).inference.log_ratio.verdict == Verdict::better);
  CHECK(entry(timed, 2).inference.log_ratio.verdict == Verdict::too_few_pairs);
  CHECK(entry(timed, 2).training.log_ratio.verdict == Verdict::inconclusive);
}

}  // namespace wick::apps::report
