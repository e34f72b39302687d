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

std::string plain_name(std::string name) {
  std::ranges::replace(name, '_', '-');
  std::string plain;
  for (const unsigned char c : name)
    plain += c < 128 ? std::string(1, static_cast<char>(c)) : fmt::format("{:x}", c);
  return plain;
}

// A plot whose values are at these evenly spaced places.
LinePlot sweep(const std::string& title, const std::string& x_label,
               std::vector<std::string> places) {
  return {.title = title,
          .x_label = x_label,
          .marks = LinePlot::Marks::whiskers,
          .x_names = std::move(places)};
}

// Each activation's trials along the learning rate, or along a constant if one is named. The
// others stay as they were chosen, and an activation without that constant is a level line.
void add_tuning_figure(Document& document, const Analysis& analysis, const Model& model,
                       const std::string& constant) {
  const auto value_of = [&](const Runs& runs) {
    if (constant.empty()) return runs.lr;
    return runs.constants.contains(constant) ? runs.constants.at(constant) : unknown;
  };
  std::set<double> values;
  for (const Entry* entry : model.with_results()) {
    for (const Runs& runs : entry->trials) {
      if (!std::isnan(value_of(runs))) values.insert(value_of(runs));
    }
  }
  if (values.size() < 2 || model.recipe->validation == 0) return;
  std::vector<std::string> places(values.size());
  std::ranges::transform(values, places.begin(),
                         [](double value) { return fmt::to_string(value); });
  const std::string label = constant.empty() ? "learning rate" : constant;
  std::vector<LinePlot> plots;
  for (const auto& [split, measure] :
       {std::pair("Held-out ", model.held_out), std::pair("Test ", model.score)}) {
    LinePlot& plot = plots.emplace_back(sweep(score_title(model.metric, split), label, places));
    for (const Entry* entry : model.with_results()) {
      Series& series =
          plot.series.emplace_back(Series{analysis.name(entry->activation), entry->activation});
      series.dashed = std::isnan(value_of(entry->runs()));
      for (double x = 0; const double value : values) {
        Runs wanted = entry->runs();
        if (!series.dashed) (constant.empty() ? wanted.lr : wanted.constants[constant]) = value;
        const auto runs = std::ranges::find_if(entry->trials, [&](const Runs& one) {
          return one.lr == wanted.lr && one.constants == wanted.constants;
        });
        const bool counts = runs != entry->trials.end() && runs->failed.empty();
        series.points.push_back(
            point(x++, counts ? runs->at_end(measure) : Estimate(), model.metric.scale()));
      }
    }
  }
  document.add(Figure{
      (constant.empty() ? "rates-" : "constant-" + plain_name(constant) + "-") + model.file_name,
      fmt::format("{} against {} in {}", score_title({model.metric.name}), label, model.title),
      "Means over seeds, with 95% intervals. Values are evenly spaced, and one at which a run "
      "failed is a gap. "
      "The held-out examples alone decide which is chosen.",
      {legend(plots[0].series), draw(plots)}});
}

// Models that differ in one thing alone, by its value.
using Ablation = std::map<std::pair<double, std::string>, const Model*>;

void add_ablation(Picture& picture, const Analysis& analysis, const Ablation& models,
                  const std::string& label) {
  if (models.size() < 2) return;
  std::vector<std::string> places;
  for (const auto& [value, model] : models) places.push_back(value.second);
  const Metric& metric = models.begin()->second->metric;
  LinePlot scores = sweep(score_title(metric, "Test "), label, places);
  LinePlot leads = sweep(
      score_title({difference_unit(metric, true)}) + " above " + analysis.name(0), label, places);
  for (int i = 0; i < std::ssize(analysis.activations); ++i) {
    Series own{analysis.name(i), i};
    Series lead = own;
    for (double x = -1; const auto& [value, model] : models) {
      ++x;
      const Entry* entry = model->find(i);
      if (entry == nullptr || entry->runs().finished() == 0) continue;
      own.points.push_back(
          point(x, entry->runs().failed.empty() ? entry->runs().at_end(model->score) : Estimate(),
                metric.scale()));
      if (const Comparison* comparison = entry->against(0))
        lead.points.push_back(point(
            x, comparison->failure.empty() ? comparison->difference : Estimate(), metric.scale()));
      if (i == 0) lead.points.push_back({x, 0, unknown});
    }
    if (own.points.size() < 2) continue;
    scores.series.push_back(own);
    leads.series.push_back(lead);
  }
  if (scores.series.empty()) return;
  picture.insert(picture.end(), {legend(scores.series), {draw(scores), draw(leads)}});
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

void add_tuning_figures(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    std::set<std::string> names = {""};
    for (const Entry& entry : model.entries) {
      for (const auto& [name, value] : entry.runs().constants) names.insert(name);
    }
    for (const std::string& name : names) add_tuning_figure(document, analysis, model, name);
  }
}

void add_ablation_figures(Document& document, const Analysis& analysis) {
  // By what differs, and then by what the models have in common.
  std::map<std::string, std::map<std::string, Ablation>> ablations;
  for (const Model& model : analysis.models) {
    const ModelTitle& title = model.proper_title;
    const Metadata& variant = model.recipe->variant;
    const auto rest = [&](const std::string& varied) {
      std::string text;
      for (const auto& [option, value] : variant)
        text += option == varied ? "" : fmt::format(", {} {}", option, value);
      return text + model.title.substr(model.shown_name.size());
    };
    ablations["depth"][fmt::format("{}N{}{}\n{}", title.before, title.after, rest(""),
                                   model.series)][{model.depth(), fmt::to_string(title.depth)}] =
        &model;
    for (const auto& [option, value] : variant)
      ablations[option][title.text() + rest(option)]
               [{parse_double(value.substr(0, value.find('%'))).value_or(0), value}] = &model;
  }
  for (const auto& [option, groups] : ablations) {
    std::string label = option;
    std::ranges::replace(label, '_', ' ');
    Figure figure{option == "depth" ? option : "vary-" + plain_name(option),
                  score_title({analysis.metric.name}) + " against " + label,
                  "Means over seeds, with 95% intervals. Values are evenly spaced, and one at "
                  "which a run failed is a gap."};
    for (const auto& [group, models] : groups)
      add_ablation(figure.picture, analysis, models,
                   label + " of " + group.substr(0, group.find('\n')));
    if (!figure.picture.empty()) document.add(figure);
  }
}

}  // namespace wick::apps::report
