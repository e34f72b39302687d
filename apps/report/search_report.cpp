#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/search/results.hpp>
#include <wick/apps/report/search_figures.hpp>
#include <wick/apps/report/search_report.hpp>
#include <wick/apps/report/sections.hpp>

namespace wick::apps::search {
namespace {

using report::count_of;
using report::number;

constexpr std::array<const char*, baseline_count> baseline_names = {"ReLU", "SiLU"};

std::string percent(const Outcome& outcome) {
  return outcome.diverged() ? "diverged" : number(100 * outcome.score, 2);
}

std::string verdict_against(size_t baseline, const std::vector<Standing>& finalists) {
  std::vector<std::string> winners;
  bool tested = false;
  for (const Standing& standing : finalists) {
    const Standing::Lead& lead = standing.over[baseline];
    tested = tested || lead.difference.count > 1;
    if (lead.is_clear() && lead.difference.mean > 0) winners.push_back(standing.candidate->name);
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
    paragraphs.push_back(
        {verdict_against(0, finalists) + " " + verdict_against(1, finalists), answer});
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
        {fmt::format("A short run is only {}, too few to tell functions apart. Raise --epochs or "
                     "--limit, or lower --batch-size.",
                     count_of(plan.steps(0), "step")),
         caution});
  }
  return paragraphs;
}

Table finalist_table(const Plan& plan, const Findings& findings) {
  Table table{"Finalists",
              fmt::format("Test accuracy in percent, with its 95% interval, over {} that had no "
                          "part in the choice. Differences are seed by seed, and bold where "
                          "significant (paired t-test, Holm’s correction).",
                          count_of(plan.final_seeds, "seed")),
              {{"Name"},
               {"Formula"},
               {"Seeds", true},
               {"Test accuracy", true},
               {"Against ReLU", true},
               {"Against SiLU", true}}};
  for (const auto& [candidate, accuracy, diverged, leads] : standings(plan, findings)) {
    const std::string lost = diverged > 0 ? fmt::format(", and {} diverged", diverged) : "";
    std::vector<Cell> row{{candidate->name},
                          {candidate->formula},
                          {std::to_string(accuracy.count) + lost},
                          {report::with_margin(accuracy, 100, 2)}};
    for (const Standing::Lead& lead : leads) {
      row.push_back({report::with_margin(lead.difference, 100, 2, true), lead.is_clear()});
    }
    table.rows.push_back(row);
  }
  return table;
}

Table leader_table(const Findings& findings, const std::vector<size_t>& leaders) {
  Table table{"Leaders",
              "Held-out accuracy in percent after each run, on the search’s one seed. The leaders "
              "were selected on these scores, so the scores are optimistic.",
              {{"Name"}, {"Formula"}, {"Short", true}, {"Medium", true}, {"Full", true}}};
  for (const size_t place : leaders) {
    const Candidate& candidate = findings.candidates[place];
    std::vector<Cell> row{{.text = candidate.name, .style = table.rows.size()},
                          {candidate.formula}};
    for (const Outcome& outcome : candidate.rungs) row.push_back({percent(outcome)});
    row.resize(table.columns.size(), {"–"});
    table.rows.push_back(row);
  }
  return table;
}

Table component_table(const Findings& findings) {
  struct Use {
    std::string component;
    std::vector<double> accuracies = {};
    int diverged = 0;

    double mean() const { return accuracies.empty() ? -1 : estimate(accuracies).mean; }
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
        use->accuracies.push_back(candidate.rungs[0].score);
      }
    }
  }
  std::ranges::sort(uses, std::greater(), &Use::mean);

  Table table{"Components",
              "Held-out accuracy in percent after the short run, over the candidates that hold a "
              "component and did not diverge. A strategy that learns pairs its favoured components "
              "with other "
              "good ones, so only a random search compares them fairly.",
              {{"Component"}, {"Candidates", true}, {"Diverged", true}, {"Mean", true}}};
  for (const auto& [component, accuracies, diverged] : uses) {
    table.rows.push_back({{component},
                          {std::to_string(accuracies.size() + diverged)},
                          {std::to_string(diverged)},
                          {number(100 * estimate(accuracies).mean, 2)}});
  }
  return table;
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
  std::string flags =
      fmt::format("--model {}{} --epochs {} --lr {}", recipe.model,
                  recipe.model == "resnet50" || recipe.model == "resnet152" ? "-cifar" : "",
                  recipe.epochs, recipe.lr);
  const std::set<std::string> apart = {"epochs", "validation"};
  for (const Setting& setting : setting_table()) {
    const bool is_usual = setting.of(recipe) == setting.of(usual);
    if (setting.is_shared() && !apart.contains(setting.key) && !is_usual)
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
      "wick study --data {} {} --seed {} --seeds 10 --baseline relu silu --activations {}",
      shell_quote(data), recipe_flags(recipe), plan.seed + plan.final_seeds + 1, activations);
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
    document.add(leader_table(findings, leaders));
    add_leader_figures(document, plan, findings, leaders);
  }

  document.add(Heading{"The search"});
  document.add(Paragraph{fmt::format(
      "Strategy: {}, from seed {}, over functions of up to {}. Each candidate trained on {} images "
      "with {}, and was scored on {} more that were held out.",
      plan.strategy, plan.seed, count_of(plan.units, "core unit"), recipe.train_examples,
      recipe_flags(recipe), recipe.validation)});
  document.add(Paragraph{describe_work(plan, findings)});
  if (count_on_rung(findings, 0) > 0) {
    document.add(best_so_far_figure(plan, findings));
    document.add(component_table(findings));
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
