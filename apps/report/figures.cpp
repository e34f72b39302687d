#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/settings/presets.hpp>
#include <wick/apps/report/sections.hpp>

namespace wick::apps::report {
namespace {

using Group = std::vector<const Entry*>;

// Rows of few enough curves to tell apart. The presets' groups come first, as far as the model has
// them, and the other activations go in threes beside the baseline.
std::vector<Group> curve_groups(const Analysis& analysis, const Model& model) {
  Group left = model.with_results();
  // When there are many, SiLU's variants are left to their own figure.
  if (left.size() > 4) {
    std::erase_if(left, [&](const Entry* entry) {
      return entry->activation >= analysis.baselines &&
             analysis.activations[entry->activation].is_silu_variant();
    });
  }
  if (left.size() <= 4) return {left};

  const Entry* baseline = left.front();
  const Group all = left;
  std::vector<Group> groups;
  for (const Preset& preset : presets()) {
    for (const Preset::Activations& texts : preset.groups) {
      Group group;
      for (const std::string& text : texts) {
        std::ranges::copy_if(all, std::back_inserter(group), [&](const Entry* entry) {
          return analysis.activations[entry->activation].text == text;
        });
      }
      if (group.size() < 2 || analysis.activations[group[0]->activation].text != texts[0]) continue;
      for (const Entry* entry : group) std::erase(left, entry);
      groups.push_back(group);
    }
  }
  std::erase(left, baseline);
  for (size_t i = 0; i < left.size(); ++i) {
    if (i % 3 == 0) groups.push_back({baseline});
    groups.back().push_back(left[i]);
  }
  return groups;
}

// Twice what the first epoch's training typically gave, and a little more.
double usual_losses(const Model& model) {
  std::vector<double> first;
  for (const Entry& entry : model.entries) {
    for (const RunRecord* run : entry.runs().done)
      first.push_back(std::abs(run->metrics[0].train_loss));
  }
  std::ranges::sort(first);
  return first.empty() ? HUGE_VAL : 2 + 2 * first[(first.size() - 1) / 2];
}

// For each group a legend, and below it the test score, train loss and test loss by epoch. The
// plots of one column share their axes.
Picture draw_curves(const Analysis& analysis, const Model& model, const std::vector<Group>& groups,
                    bool with_bands = true) {
  Picture picture(2 * groups.size());
  const Metric& metric = model.metric;
  std::vector<std::tuple<std::string, Measure, double>> plots = {
      {score_title(metric, "Test "), model.score, metric.scale()},
      {"Train loss", &EpochRecord::train_loss, 1}};
  if (!metric.is_loss()) plots.emplace_back("Test loss", &EpochRecord::test_loss, 1);
  for (const auto& [title, measure, scale] : plots) {
    std::vector<LinePlot> column;
    for (const Group& group : groups) {
      column.push_back({.title = title,
                        .x_label = model.recipe->time_unit(),
                        .whole_x = true,
                        .tall = !with_bands});
      // A loss that has exploded would flatten every other curve of the column.
      if (scale == 1) column.back().reach = usual_losses(model);
      for (const Entry* entry : group) {
        const Runs& runs = entry->runs();
        Series series{marked_name(analysis, *entry), entry->activation};
        const size_t epochs = runs.done.empty() ? 0 : runs.done.front()->metrics.size();
        for (size_t epoch = 1; epoch <= epochs; ++epoch) {
          series.points.push_back(
              point(static_cast<double>(model.recipe->time_after(static_cast<int64_t>(epoch))),
                    runs.at_epoch(measure, epoch), scale));
          if (!with_bands) series.points.back().margin = unknown;
        }
        column.back().series.push_back(series);
      }
    }
    const std::vector<Tile> tiles = draw(column);
    for (size_t i = 0; i < groups.size(); ++i) {
      picture[2 * i] = legend(column[i].series);
      picture[2 * i + 1].push_back(tiles[i]);
    }
  }
  return picture;
}

// The activations that have results in at least two of these models.
std::vector<int> at_several_depths(const std::map<double, const Model*>& models) {
  std::map<int, int> depths;
  for (const auto& [depth, model] : models) {
    for (const Entry* entry : model->with_results()) ++depths[entry->activation];
  }
  std::vector<int> activations;
  for (const auto& [activation, count] : depths) {
    if (count > 1) activations.push_back(activation);
  }
  return activations;
}

}  // namespace

Point point(double x, const Estimate& y, double scale) {
  return {x, y.mean * scale, y.margin() * scale};
}

std::string marked_name(const Analysis& analysis, const Entry& entry) {
  const std::string& name = analysis.name(entry.activation);
  if (entry.runs().failed.empty()) return name;
  return fmt::format("{} († {})", shorten(name, 18), failed_share(entry.runs()));
}

void add_difference_figure(Document& document, const Analysis& analysis) {
  std::vector<BarPlot> plots;
  for (const Model& model : analysis.models) {
    for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
      BarPlot plot{.title = model.title,
                   .x_label = difference_unit(model.metric, true) + " above " +
                              shorten(analysis.name(baseline), 20),
                   .filled = false};
      for (const Entry* entry : model.ranked()) {
        const Comparison* comparison = entry->against(baseline);
        if (comparison == nullptr || comparison->difference.count == 0) continue;
        const Point difference = point(0, comparison->difference, model.metric.scale());
        const char* mark = comparison->verdict == Verdict::failed ? "† " : "";
        plot.bars.push_back({mark + analysis.name(entry->activation), entry->activation,
                             difference.y, difference.margin});
      }
      if (!plot.bars.empty()) plots.push_back(plot);
    }
  }
  if (plots.empty()) return;
  document.add(Figure{
      "differences", "Differences from the baseline",
      "Test " + analysis.metric.name +
          ", paired by seed, with 95% intervals where there are several seeds. The "
          "intervals are not corrected for multiple comparisons, so one can exclude zero and "
          "still be inconclusive.",
      draw(plots)});
}

void add_learning_curves(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    if (!model.any_done()) continue;
    const std::vector<Group> groups = curve_groups(analysis, model);
    document.add(Figure{"figure1-" + model.file_name, "Training " + model.title,
                        std::string(bands_caption) + " Losses far above the first are cut off too.",
                        draw_curves(analysis, model, groups)});
    if (groups[0].size() == model.with_results().size()) continue;
    document.add(Figure{"overlay-" + model.file_name, "All activations together in " + model.title,
                        "Means over seeds.",
                        draw_curves(analysis, model, {model.with_results()}, false)});
  }
}

void add_beta_curves(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    const Group family = silu_family(analysis, model);
    if (family.empty()) continue;
    document.add(Figure{"figure3-" + model.file_name, "x·σ(βx) in " + model.title,
                        std::string("Plain SiLU has β = 1. ") + bands_caption,
                        draw_curves(analysis, model, {family})});
  }
}

void add_time_figures(Document& document, const Analysis& analysis) {
  // Only times from one source, and so from the same hardware, share a figure and its scale.
  std::map<std::string, std::vector<BarPlot>> by_source;
  const auto add_bar = [&](const std::string& source, const Model& model, int activation,
                           Point time) {
    std::vector<BarPlot>& plots = by_source[source];
    if (plots.empty() || plots.back().title != model.title)
      plots.push_back({model.title, "seconds"});
    plots.back().bars.push_back({analysis.name(activation), activation, time.y, time.margin});
  };

  for (const Model& model : analysis.models) {
    const RunSettings& recipe = *model.recipe;
    const double steps = static_cast<double>(recipe.epochs) *
                         static_cast<double>(recipe.examples_per_epoch()) /
                         static_cast<double>(recipe.examples_per_step());
    for (const Entry& entry : model.entries) {
      if (model.timing != nullptr) {
        if (entry.training.seconds.count == 0) continue;
        add_bar(fmt::format(
                    "From interleaved timings with wick {} on {}: one step’s time multiplied by a "
                    "run’s steps, with 95% intervals over the rounds.",
                    model.timing->version, model.timing->hardware),
                model, entry.activation, point(0, entry.training.seconds, steps));
        continue;
      }
      std::map<std::string, std::vector<double>> by_hardware;
      for (const RunRecord* run : entry.runs().done) {
        std::vector<std::string> names;
        for (const Hardware& hardware : run->hardware) names.push_back(hardware.text());
        by_hardware[list_of(names)].push_back(run->train_seconds);
      }
      for (const auto& [hardware, seconds] : by_hardware) {
        add_bar(fmt::format("Recorded by the runs that reached their last epoch on {}. A machine’s "
                            "speed drifts between runs, so these support no claim about speed.",
                            hardware),
                model, entry.activation, point(0, estimate(seconds)));
      }
    }
  }
  int count = 0;
  for (const auto& [source, plots] : by_source) {
    const std::string part = ++count == 1 ? "" : fmt::format("-{}", count);
    document.add(Figure{"figure2" + part, "Total training time", source, draw(plots)});
  }
}

void add_depth_figure(Document& document, const Analysis& analysis) {
  std::map<int, std::map<double, const Model*>> families;
  for (const Model& model : analysis.models) {
    if (model.any_done()) families[model.series][model.depth()] = &model;
  }

  Figure figure{"depth", score_title({analysis.metric.name}) + " against depth",
                "Means over seeds, with 95% intervals where there are several. Points at one depth "
                "are set slightly apart."};
  for (const auto& [family, models] : families) {
    const std::vector<int> shown = at_several_depths(models);
    if (shown.empty()) continue;
    const Model& first = *models.begin()->second;
    const Metric& metric = first.metric;
    const std::string series = first.proper_title.before + "N" + first.proper_title.after +
                               first.title.substr(first.shown_name.size());
    LinePlot scores{.title = score_title(metric, "Test "),
                    .x_label = "depth of " + series,
                    .marks = LinePlot::Marks::whiskers,
                    .whole_x = true,
                    .tall = true};
    for (const auto& [depth, model] : models) scores.x_ticks.push_back(depth);
    LinePlot lead = scores;
    lead.title = score_title({difference_unit(metric, true)}) + " above " + analysis.name(0);

    const auto count = static_cast<double>(shown.size());
    const double spacing =
        (scores.x_ticks.back() - scores.x_ticks.front()) * std::min(0.015, 0.12 / count);
    double offset = -spacing * (count + 1) / 2;
    for (const int i : shown) {
      offset += spacing;
      Series own{analysis.name(i), i};
      Series difference = own;
      for (const auto& [depth, model] : models) {
        const Entry* entry = model->find(i);
        if (entry == nullptr || entry->runs().finished() == 0) continue;
        const double x = depth + offset;
        const Comparison* comparison = entry->against(0);
        if (!entry->runs().failed.empty()) own.name = "† " + analysis.name(i);
        own.points.push_back(point(x, entry->runs().at_end(model->score), metric.scale()));
        if (comparison != nullptr)
          difference.points.push_back(point(x, comparison->difference, metric.scale()));
        if (i == 0) difference.points.push_back({x, 0, unknown});
      }
      scores.series.push_back(own);
      lead.series.push_back(difference);
    }
    figure.picture.push_back(legend(scores.series));
    figure.picture.push_back({draw(scores), draw(lead)});
  }
  if (!figure.picture.empty()) document.add(figure);
}

}  // namespace wick::apps::report
