#include <cmath>

#include <wick/apps/report/search_figures.hpp>
#include <wick/apps/report/sections.hpp>

namespace wick::apps::search {
namespace {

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

}  // namespace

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
  add_function_figures(document, analysis);
  document.add(loss_figure(plan, findings, leaders));
}

Figure best_so_far_figure(const Plan& plan, const Findings& findings) {
  Series best{"best so far", baseline_count};
  double spent = 0;
  double record = unknown;
  for (size_t place = baseline_count; place < findings.candidates.size(); ++place) {
    if (findings.candidates[place].rungs.empty()) continue;
    const Outcome& outcome = findings.candidates[place].rungs[0];
    spent += static_cast<double>(steps_taken(outcome, plan.steps(0))) /
             static_cast<double>(plan.full_steps);
    best.points.push_back({spent, record});
    record = std::fmax(record, 100 * outcome.score);
    best.points.push_back({spent, record});
  }

  LinePlot plot{"Held-out accuracy, %", "full runs spent", {}, LinePlot::Marks::lines};
  for (size_t place = 0; place < baseline_count; ++place) {
    const Candidate& baseline = findings.candidates[place];
    const double level = 100 * baseline.rungs.at(0).score;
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

}  // namespace wick::apps::search
