#include <cmath>

#include <doctest/doctest.h>

#include <wick/apps/report/sections.hpp>
#include <wick/core/random.hpp>
#include <wick/tests/apps/report/synthetic.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/tests/support/sanitized.hpp>

// Verdicts across models, depths and lengths, and the tables for a paper.

namespace wick::apps::report {
namespace {

using test::contains;

// ReLU at 80% on every seed, and SiLU so many points above it.
void add_leads(MadeUpStudy& study, const std::string& model, const std::vector<double>& points) {
  study.recipe.model = model;
  for (int64_t seed = 0; seed < std::ssize(points); ++seed) {
    add_run(study, "relu", seed, 0.8);
    add_run(study, "silu", seed, 0.8 + points[seed] / 100);
  }
}

// One more seed with no true difference, on two data sets at two depths. One of the four is ten
// times as noisy as the rest, and an activation's luck on a seed is partly the same in all.
void add_null_seed(MadeUpStudy& study, Random& random, int64_t seed) {
  for (const char* activation : {"relu", "silu"}) {
    const double luck = 0.002 * random.normal();
    double noise = 0.03;
    for (const char* data : {"a", "b"}) {
      for (const char* model : {"resnet8", "resnet14"}) {
        study.recipe.data = data;
        study.recipe.model = model;
        add_run(study, activation, seed,
                0.8 + luck + std::exchange(noise, 0.003) * random.normal());
      }
    }
  }
}

std::string markdown_of(const StudyRecord& study) {
  return to_markdown(study_report(analyse(study, Names::proper)));
}

}  // namespace

// The references are SciPy's ttest_1samp of each seed's mean, and of its slope from NumPy's
// polyfit.
TEST_CASE("the overall difference and the trend with depth are t-tests over the seeds") {
  MadeUpStudy study = empty_study();
  add_leads(study, "resnet20", {2.0, 2.2, 1.9, 2.1, 9});
  add_leads(study, "resnet32", {1.3, 1.2, 1.4, 1.5});
  add_leads(study, "resnet56", {0.4, 0.5, 0.2, 0.6});
  add_leads(study, "resnet18", {1.0, 1.1, 0.8, 1.0});  // of another family, so in no trend
  const Analysis analysis = analyse(study);
  REQUIRE(analysis.overall.size() == 1);
  REQUIRE(analysis.trends.size() == 1);
  CHECK(analysis.score_tests == 6);

  const Comparison& overall = analysis.overall[0].comparison;
  CHECK(overall.difference.count == 4);
  CHECK(100 * overall.difference.mean == doctest::Approx(1.2));
  CHECK(overall.difference.p_value() / 0.00014877048 == doctest::Approx(1));
  CHECK(overall.verdict == Verdict::better);
  const Comparison& trend = analysis.trends[0].comparison;
  CHECK(100 * trend.difference.mean == doctest::Approx(-1.0955897));
  CHECK(trend.difference.p_value() / 5.46366e-05 == doctest::Approx(1));
  CHECK(trend.p_value > 3 * trend.difference.p_value());
  CHECK(contains(markdown_of(study), "| SiLU | ReLU | ResNet-20 to ResNet-56 | 4 | −1.10 ± "));
  CHECK(contains(markdown_of(study), "**falls**"));

  diverge(study.runs.back());
  CHECK(analyse(study).overall[0].comparison.verdict == Verdict::failed);
  CHECK(analyse(study).trends[0].comparison.verdict == Verdict::worse);
}

TEST_CASE("the overview has every model and data set, the best in bold, and mean ranks") {
  MadeUpStudy study = empty_study();
  add_leads(study, "resnet20", {1, 3});
  add_runs(study, "gelu", {0.9, 0.9});
  study.recipe.data = "fashion-mnist";
  study.recipe.optimizer = "adamw";
  add_leads(study, "vit4x64", {-1, 1});
  const std::string page = markdown_of(study);
  CHECK(contains(page, "| CIFAR-10: ResNet-20 | Fashion-MNIST: ViT-4×64 | Mean rank |"));
  CHECK(contains(page, "| ReLU | 80.00 ± 0.00 | **80.00 ± 0.00** | 1.75 |"));
  CHECK(contains(page, "| SiLU | 82.00 ± 12.71 | **80.00 ± 12.71** | 1.25 |"));
  CHECK(contains(page, "| GELU | **90.00 ± 0.00** | – | – |"));
  CHECK(contains(page, "| SiLU | ReLU | Mean of 2 | 2 | +1.00 ± 12.71 |"));
  CHECK(contains(
      page, "Each run of ViT-4×64 is 2 epochs of AdamW at learning rate 0.001 on Fashion-MNIST"));

  study.shows_deviation = true;
  CHECK(contains(markdown_of(study), "| 82.00 ± 1.41 | **80.00 ± 1.41** | 1.25 |"));
  const std::string latex = to_latex(study_report(analyse(study, Names::proper)));
  for (const char* part : {"\\begin{table*}", "\\label{tab:overview}", "standard deviations",
                           "\\cmidrule(lr){2-2}\\cmidrule(lr){3-3}"}) {
    CHECK(contains(latex, part));
  }
}

TEST_CASE("a look counts for the comparisons that have since gained seeds, epochs or models") {
  MadeUpStudy study = empty_study();
  const auto factors = [&] {
    const Analysis analysis = analyse(study);
    return std::pair(analysis.models[0].entries[1].comparisons[0].earlier_plans,
                     analysis.overall.at(0).comparison.earlier_plans);
  };
  add_leads(study, "resnet8", {1, 2});
  study.looks.push_back(study.look());
  add_leads(study, "resnet14", {1, 2});
  CHECK(factors() == std::pair(0, 0));
  study.looks.push_back(study.look());
  add_runs(study, "gelu", {0.8, 0.8});
  CHECK(factors() == std::pair(0, 0));
  study.looks.push_back(study.look());
  add_leads(study, "resnet20", {1, 2});
  CHECK(factors() == std::pair(0, 1));
  study.looks.push_back(study.look());
  study.recipe.model = "resnet8";
  for (const char* activation : {"relu", "silu"}) add_run(study, activation, 2, 0.8);
  CHECK(factors() == std::pair(1, 2));
  study.looks.push_back(study.look());
  for (RunRecord& run : study.runs) ++run.settings.epochs;
  CHECK(factors() == std::pair(2, 3));
}

TEST_CASE("an extended study keeps the verdict that it had at each length") {
  MadeUpStudy study = empty_study();
  add_leads(study, "resnet20", {2.0, 2.1, 1.9});
  CHECK_FALSE(contains(markdown_of(study), "Verdicts by length"));
  study.looks.push_back(study.look());
  for (RunRecord& run : study.runs) {
    run.metrics.push_back({.epoch = 3, .test_score = 0.9});
    run.settings.epochs = 3;
  }
  study.recipe.epochs = 3;
  for (const char* activation : {"relu", "silu"}) add_run(study, activation, 3, 0.9);
  const std::string then = "| ResNet-20, epoch 2 | 3 | +2.00 ± 0.25 | &lt;0.001 | **better** |";
  CHECK(contains(markdown_of(study), then));
  CHECK(contains(markdown_of(study), "| ResNet-20 | 4 | 0.00 ± 0.01 | 1.000 | **same** |"));
  study.runs[1].metrics.pop_back();
  study.runs[1].status = RunStatus::diverged;
  CHECK(contains(markdown_of(study), then));
  for (const int run : {3, 5, 7}) {
    study.runs[run].metrics.pop_back();
    study.runs[run].status = RunStatus::diverged;
  }
  CHECK(contains(markdown_of(study), "| SiLU | ReLU | ResNet-20 | 0 | – | – | none: diverged |"));
}

TEST_CASE(
    "at most 5% of tables with no true difference have a verdict, and a tenth of those that grow" *
    doctest::skip(test::is_sanitized)) {
  constexpr int studies = 1000;
  constexpr int growing_studies = 300;
  Random random(8);
  int fixed = 0;
  int fixed_overall = 0;
  for (int i = 0; i < studies; ++i) {
    MadeUpStudy study = empty_study();
    for (int seed = 0; seed < 3; ++seed) add_null_seed(study, random, seed);
    const Analysis analysis = analyse(study);
    fixed += has_verdict(analysis) ? 1 : 0;
    fixed_overall += analysis.overall.at(0).comparison.verdict != Verdict::inconclusive ? 1 : 0;
  }
  int grown = 0;
  for (int i = 0; i < growing_studies; ++i) {
    MadeUpStudy study = empty_study();
    bool erred = false;
    for (int seed = 0; seed < 10 && !erred; ++seed) {
      add_null_seed(study, random, seed);
      erred = seed > 0 && has_verdict(analyse(study));
      study.looks.push_back(study.look());
    }
    grown += erred ? 1 : 0;
  }
  INFO(fixed, " of ", studies, ", ", fixed_overall, " of them overall; ", grown, " of ",
       growing_studies, " that grew");
  CHECK(fixed <= 0.06 * studies);  // the share has a standard error of 0.7%
  CHECK(fixed_overall <= 0.05 * studies);
  CHECK(grown <= growing_studies / 10);
}

TEST_CASE("names and formulas are those of a paper") {
  MadeUpStudy study = empty_study();
  for (const char* text : {"relu", "lrelu", "silu2", "silu_2 = x"})
    add_run(study, Formula(text).text(), 0, 0.5);
  const Analysis analysis = analyse(study, Names::proper);
  CHECK(analysis.name(1) == "Leaky ReLU");
  CHECK(analysis.name(2) == "SiLU (β = 2.0)");
  CHECK(analysis.name(3) == "silu_2");
  CHECK(model_title("wrn16-4").text() == "WRN-16-4");
  CHECK(model_title("vit6x192-glu").text() == "ViT-6×192-GLU");
  CHECK(model_title("mine3").text() == "mine3");

  const std::pair<const char*, const char*> formulas[] = {
      {"lsilu", R"($x\,\sigma{\left({\beta}\,x\right)}$ where ${\beta}=1$)"},
      {"x - (x - 1)/(2*x)", R"($x-\frac{x-1}{2\,x}$)"},
      {"x - (x + 1)", R"($x-\left(x+1\right)$)"},
      {"2*(1/x)*3", R"($2\cdot \frac{1}{x}\cdot 3$)"},
      {"x*-exp(x)^2", R"($x\,\left(-\left(e^{x}\right)^{2}\right)$)"},
      {"1e-9*x*a_b_c where a_b_c=2 fixed",
       R"(${1\times10^{-9}}\,x\,a_{\mbox{\textit{b\_c}}}$ where $a_{\mbox{\textit{b\_c}}}=2$ fixed)"},
      {"if(x <= 0, 0, x)", R"($\left\{\begin{array}{@{}l@{\quad}l@{}}0 & \mbox{if }x\le 0\\ x & )"
                           R"(\mbox{otherwise}\end{array}\right.$)"}};
  for (const auto& [text, latex] : formulas) CHECK(typeset(Formula(text)) == latex);
}

}  // namespace wick::apps::report
