#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/search/results.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/report/search_report.hpp>
#include <wick/apps/report/sections.hpp>

namespace wick::apps::search {
namespace {

using report::count_of;
using report::number;

constexpr std::array<const char*, baseline_count> baseline_names = {"ReLU", "SiLU"};

std::string shown(const Metric& metric, double score) {
  return number(metric.scale() * score, metric.decimals());
}

std::string verdict_against(size_t baseline, const std::vector<Standing>& finalists,
                            const Metric& metric) {
  std::vector<std::string> winners;
  bool tested = false;
  for (const Standing& standing : finalists) {
    const Standing::Lead& lead = standing.over[baseline];
    tested = tested || lead.difference.count > 1;
    if (lead.is_clear() && metric.sign() * lead.difference.mean > 0)
      winners.push_back(standing.candidate->name);
  }
  const char* name = baseline_names[baseline];
  if (!tested) return fmt::format("Too few runs of the finals finished to compare with {}.", name);
  return fmt::format("{} beat {} by more than the noise between seeds.",
                     winners.empty() ? "No finalist" : fmt::to_string(fmt::join(winners, " and ")),
                     name);
}

// The answer, and what to know before trusting it.
std::vector<Paragraph> answers(const Plan& plan, const Findings& findings) {
  using enum Paragraph::Kind;
  std::vector<Paragraph> paragraphs;
  if (!findings.finalists.empty()) {
    const std::vector<Standing> finalists = standings(plan, findings);
    paragraphs.push_back({verdict_against(0, finalists, plan.metric) + " " +
                              verdict_against(1, finalists, plan.metric),
                          answer});
  } else if (findings.finished) {
    paragraphs.push_back(
        {"No candidate finished its training, so there are no finalists.", answer});
  }
  if (!findings.finished) {
    paragraphs.push_back({"The search has not finished.", caution});
  }
  if (findings.ran_dry) {
    paragraphs.push_back(
        {"The strategy stopped finding new functions, so it ended early.", caution});
  }
  if (plan.steps(0) < 30) {
    paragraphs.push_back(
        {fmt::format(
             "A short run is only {}, too few to tell functions apart. Raise --epochs, --steps or "
             "--limit, or lower --batch-size.",
             count_of(plan.steps(0), "step")),
         caution});
  }
  return paragraphs;
}

Table finalist_table(const Plan& plan, const Findings& findings) {
  Table table{
      "Finalists",
      fmt::format("{}, with its 95% interval, over {} that had no "
                  "part in the choice. Differences are seed by seed, and bold where "
                  "significant (paired t-test, Holm’s correction).",
                  report::score_title(plan.metric, "Test "), count_of(plan.final_seeds, "seed")),
      {{"Name"},
       {"Formula"},
       {"Seeds", true},
       {"Test " + plan.metric.name, true},
       {"Against ReLU", true},
       {"Against SiLU", true}}};
  for (const auto& [candidate, score, diverged, leads] : standings(plan, findings)) {
    const std::string lost = diverged > 0 ? fmt::format(", and {} diverged", diverged) : "";
    std::vector<Cell> row{{candidate->name},
                          {scaled(candidate->formula, candidate->scale)},
                          {std::to_string(score.count) + lost},
                          {report::with_margin(score, plan.metric)}};
    for (const Standing::Lead& lead : leads) {
      row.push_back({report::with_margin(lead.difference, plan.metric, true), lead.is_clear()});
    }
    table.rows.push_back(row);
  }
  return table;
}

Table leader_table(const Metric& metric, const Findings& findings,
                   const std::vector<size_t>& leaders) {
  Table table{"Leaders",
              report::score_title(metric, "Held-out ") +
                  " after each run, on the search’s one seed. The leaders "
                  "were selected on these scores, so the scores are optimistic.",
              {{"Name"}, {"Formula"}, {"Short", true}, {"Medium", true}, {"Full", true}}};
  for (const size_t place : leaders) {
    const Candidate& candidate = findings.candidates[place];
    std::vector<Cell> row{{.text = candidate.name, .style = table.rows.size()},
                          {candidate.formula}};
    for (const Outcome& outcome : candidate.rungs)
      row.push_back({outcome.diverged() ? "diverged" : shown(metric, outcome.score)});
    row.resize(table.columns.size(), {"–"});
    table.rows.push_back(row);
  }
  return table;
}

Table component_table(const Metric& metric, const Findings& findings) {
  struct Use {
    std::string component;
    std::vector<double> scores = {};
    int diverged = 0;
  };
  std::vector<Use> uses;
  for (const Candidate& candidate : findings.candidates) {
    if (candidate.rungs.empty()) continue;
    for (const std::string& component : candidate.components) {
      auto use = std::ranges::find(uses, component, &Use::component);
      if (use == uses.end()) use = uses.insert(use, {component});
      if (candidate.rungs[0].diverged()) {
        ++use->diverged;
      } else {
        use->scores.push_back(candidate.rungs[0].score);
      }
    }
  }
  std::ranges::sort(uses, std::greater(), [&](const Use& use) {
    return use.scores.empty() ? -HUGE_VAL : metric.sign() * estimate(use.scores).mean;
  });

  Table table{
      "Components",
      report::score_title(metric, "Held-out ") +
          " after the short run, over the candidates that hold a "
          "component and did not diverge. A strategy that learns pairs its favoured components "
          "with other "
          "good ones, so only a random search compares them fairly.",
      {{"Component"}, {"Candidates", true}, {"Diverged", true}, {"Mean", true}}};
  for (const auto& [component, scores, diverged] : uses) {
    table.rows.push_back({{component},
                          {std::to_string(scores.size() + diverged)},
                          {std::to_string(diverged)},
                          {shown(metric, estimate(scores).mean)}});
  }
  return table;
}

Figure loss_figure(const Plan& plan, const Findings& findings, const std::vector<size_t>& leaders) {
  constexpr std::array<const char*, rung_count> titles = {"Short run", "Medium run", "Full run"};
  Picture picture(1);
  for (size_t rung = 0; rung < rung_count; ++rung) {
    LinePlot plot{.title = titles[rung], .x_label = "step", .whole_x = true};
    for (int style = 0; style < std::ssize(leaders); ++style) {
      const Candidate& candidate = findings.candidates[leaders[style]];
      if (candidate.rungs.size() <= rung) continue;
      const std::vector<double>& losses = candidate.rungs[rung].train_losses;
      Series& series = plot.series.emplace_back(Series{candidate.name, style});
      for (int64_t part = 1; part <= std::ssize(losses); ++part) {
        const int64_t step = plan.steps(rung) * part / std::ssize(losses);
        series.points.push_back({static_cast<double>(step), losses[part - 1], unknown});
      }
    }
    if (!plot.series.empty()) picture[0].push_back(draw(plot));
    if (rung == 0) picture.push_back(legend(plot.series));
  }
  return {"losses", "Training loss", "Each point is the mean since the one before.", picture};
}

// Each function's shape, and its training loss. A leader's place in `leaders` is its style.
void add_leader_figures(Document& document, const Plan& plan, const Findings& findings,
                        const std::vector<size_t>& leaders) {
  // The shapes are drawn as for a study of the leaders that has no runs.
  const StudyRecord study;
  report::Analysis analysis{study};
  for (const size_t place : leaders) {
    const Candidate& candidate = findings.candidates[place];
    analysis.activations.push_back(
        {candidate.formula, Formula::stored(candidate.formula), candidate.name});
  }
  report::add_function_figures(document, analysis);
  document.add(loss_figure(plan, findings, leaders));
}

Figure best_so_far_figure(const Plan& plan, const Findings& findings) {
  Series best{"best so far", baseline_count};
  double spent = 0;
  const Metric& metric = plan.metric;
  double record = unknown;
  for (size_t place = baseline_count; place < findings.candidates.size(); ++place) {
    if (findings.candidates[place].rungs.empty()) continue;
    const Outcome& outcome = findings.candidates[place].rungs[0];
    spent += static_cast<double>(steps_taken(outcome, plan.steps(0))) /
             static_cast<double>(plan.full_steps);
    best.points.push_back({spent, record});
    record = metric.sign() *
             std::fmax(metric.sign() * record, metric.sign() * metric.scale() * outcome.score);
    best.points.push_back({spent, record});
  }

  LinePlot plot{
      report::score_title(metric, "Held-out "), "full runs spent", {}, LinePlot::Marks::lines};
  for (size_t place = 0; place < baseline_count; ++place) {
    const Candidate& baseline = findings.candidates[place];
    const double level = metric.scale() * baseline.rungs.at(0).score;
    plot.series.push_back(
        {baseline.name, static_cast<int>(place), {{0, level}, {spent, level}}, true});
  }
  plot.series.push_back(best);
  return {"best",
          "The best short run so far, against the budget",
          "Short runs come first, and the rest of the budget goes to the longer ones. The dashed "
          "lines are the short runs of ReLU and SiLU.",
          {{draw(plot)}, legend(plot.series)}};
}

std::string describe_work(const Plan& plan, const Findings& findings) {
  return fmt::format(
      "{} had a short run of {}, {} a medium one of {}, and {} a full one of {}, which spent "
      "{:.1f} "
      "full runs of the budget. Not trained: {} that repeated a function, {} constant, {} linear "
      "and {} not finite. With ReLU, SiLU and the finals it took {}.",
      count_of(count_on_rung(findings, 0), "candidate"), count_of(plan.steps(0), "step"),
      count_on_rung(findings, 1), plan.steps(1), count_on_rung(findings, 2), plan.steps(2),
      full_runs(plan, findings), count_of(findings.repeated, "proposal"), findings.constant,
      findings.linear, findings.not_finite, format_duration(findings.seconds));
}

// The flags that would train the same child, where they are not the defaults.
std::string recipe_flags(const RunSettings& recipe) {
  const RunSettings usual;
  std::string flags = fmt::format("--model {} --{}s {} --lr {}", unambiguous_name(recipe.model),
                                  recipe.time_unit(), recipe.time_after(recipe.epochs), recipe.lr);
  const std::set<std::string> apart = {"epochs", "steps", "validation"};
  for (const Setting& setting : setting_table()) {
    const bool is_usual = setting.of(recipe) == setting.of(usual);
    if (setting.is_shared() && !apart.contains(setting.key) && recipe.uses(setting.key) &&
        !is_usual)
      flags += setting.as_typed(recipe);
  }
  return flags;
}

// The baselines that have trained, and the seven best of the others.
std::vector<size_t> leaders_of(const Plan& plan, const Findings& findings) {
  std::vector<size_t> places = findings.ranking(plan.metric);
  const size_t baselines = std::erase_if(places, [](size_t at) { return at < baseline_count; });
  places.resize(std::min<size_t>(places.size(), 7));
  for (size_t place = 0; place < baselines; ++place) places.insert(places.begin() + place, place);
  return places;
}

}  // namespace

std::string SearchReport::study_command() const {
  if (findings.finalists.empty()) return "";
  std::string activations = "relu silu";
  for (size_t i = baseline_count; i < findings.finalists.size(); ++i) {
    const Candidate& candidate = findings.candidates[findings.finalists[i]];
    activations += " " + shell_quote(candidate.name + " = " + candidate.formula);
  }
  return fmt::format(
      "{} study --data {} {} --seed {} --seeds 10 --baseline relu silu --activations {}",
      shell_quote(program_name), shell_quote(data),
      recipe_flags(recipe) +
          (can_match_scale(recipe) && !plan.match_scale ? " --no-match-scale" : ""),
      plan.seed + plan.final_seeds + 1, activations);
}

std::string SearchReport::html() const {
  Document document{"A search for activation functions on " + recipe.data};
  for (const Paragraph& paragraph : answers(plan, findings)) document.add(paragraph);
  if (!findings.finalists.empty()) {
    document.add(finalist_table(plan, findings));
    document.add(Paragraph{"To confirm them, on ten seeds that the search has not used:"});
    document.add(Commands{{study_command()}});
  }

  if (const std::vector<size_t> leaders = leaders_of(plan, findings); !leaders.empty()) {
    document.add(Heading{"The leaders"});
    document.add(leader_table(plan.metric, findings, leaders));
    add_leader_figures(document, plan, findings, leaders);
  }

  document.add(Heading{"The search"});
  document.add(Paragraph{fmt::format(
      "Strategy: {}, from seed {}, over functions of up to {}. Each candidate trained on {} "
      "with {}, and was scored on {} more that were held out.{}",
      plan.strategy, plan.seed, count_of(plan.units, "core unit"),
      count_of(recipe.train_examples, recipe.example), recipe_flags(recipe), recipe.validation,
      plan.match_scale ? " Each was multiplied by the constant that gives it ReLU’s second moment, "
                         "which the finalists’ formulas show."
                       : "")});
  document.add(Paragraph{describe_work(plan, findings)});
  if (count_on_rung(findings, 0) > 0) {
    document.add(best_so_far_figure(plan, findings));
    document.add(component_table(plan.metric, findings));
  }
  return to_html(document);
}

std::string SearchReport::text() const {
  std::string lines = describe_work(plan, findings) + "\n\n";
  if (!findings.finalists.empty()) lines += to_text(finalist_table(plan, findings)) + "\n";
  for (const Paragraph& paragraph : answers(plan, findings)) lines += paragraph.text + "\n";
  if (!findings.finalists.empty()) lines += "\nTo confirm them:\n\n  " + study_command() + "\n";
  return lines;
}

}  // namespace wick::apps::search
