#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/run/diagnostics.hpp>
#include <wick/apps/report/sections.hpp>
#include <wick/core/ops.hpp>
#include <wick/layers/inspect/support.hpp>

// The functions themselves, and what became of them inside the networks.

namespace wick::apps::report {
namespace {

constexpr double shown_reach = 6;  // so that one steep function does not flatten all the others

// (points, 1), from −4 to 4.
Tensor shown_inputs() { return reshape(arange(-100, 101) / 25.0, {-1, 1}); }

Series curve_of(Series series, const Tensor& values, const Tensor& margins = {}) {
  const std::vector<double> x = shown_inputs().to_vector<double>();
  const std::vector<double> y = values.to_vector<double>();
  const std::vector<double> margin =
      margins.defined() ? margins.to_vector<double>() : std::vector(x.size(), unknown);
  for (size_t i = 0; i < x.size(); ++i) series.points.push_back({x[i], y[i], margin[i]});
  return series;
}

// f(x) and f′(x), with the parameters at their initial values.
std::pair<Tensor, Tensor> value_and_slope(const Formula& formula) {
  Tensor x = shown_inputs();
  std::vector<Tensor> parameters;
  for (const Formula::Parameter& parameter : formula.parameters()) {
    parameters.push_back(Tensor::full({1}, parameter.initial, x.dtype()));
  }
  const Tensor y = activation(x.set_requires_grad(), formula, parameters);
  sum(y).backward();
  return {y.detach(), x.grad()};
}

// (points, functions): the function of every channel in every layer, for each seed. It is undefined
// if the runs did not keep their parameters.
Tensor learned_functions(const Formula& formula, const Runs& runs) {
  const size_t count = formula.parameters().size();
  std::vector<std::vector<double>> values(count);
  for (const RunRecord* run : runs.done) {
    for (size_t first = 0; count > 0 && first + count <= run->learned.size(); first += count) {
      size_t channels = 0;
      for (size_t i = 0; i < count; ++i)
        channels = std::max(channels, run->learned[first + i].values.size());
      for (size_t i = 0; i < count; ++i) {
        std::vector<double> learned = run->learned[first + i].values;
        learned.resize(channels, learned.empty() ? unknown : learned[0]);  // one may serve them all
        values[i].insert(values[i].end(), learned.begin(), learned.end());
      }
    }
  }
  if (count == 0 || values[0].empty()) return {};
  std::vector<Tensor> parameters;
  parameters.reserve(count);
  for (const std::vector<double>& each : values)
    parameters.push_back(Tensor::from(each).to(DType::float32));
  return activation(broadcast_to(shown_inputs(), {shown_inputs().size(0), std::ssize(values[0])}),
                    formula, parameters);
}

// By site, the mean over channels in each seed's run.
Series learned_series(const Entry& entry, const std::string& parameter) {
  std::map<int, std::vector<double>> by_site;
  for (const RunRecord* run : entry.runs().done) {
    int site = 0;
    for (const LearnedParameter& learned : run->learned) {
      if (learned.name == parameter) by_site[++site].push_back(estimate(learned.values).mean);
    }
  }
  Series series{parameter, entry.activation};
  for (const auto& [site, values] : by_site) series.points.push_back(point(site, estimate(values)));
  return series;
}

struct Diagnostic {
  const char* title;
  double (*of)(const LayerDiagnostics& row);
};

constexpr Diagnostic shown_diagnostics[] = {
    {"Mean output", [](const LayerDiagnostics& row) { return row.mean; }},
    {"Outputs’ deviation (log10)",
     [](const LayerDiagnostics& row) { return std::log10(row.deviation); }},
    {"Gradient’s norm (log10)",
     [](const LayerDiagnostics& row) { return std::log10(row.gradient_norm); }},
    {"Saturated values (%)", [](const LayerDiagnostics& row) { return 100 * row.saturated; }},
    {"Outputs near zero (%)", [](const LayerDiagnostics& row) { return 100 * row.zero; }},
    {"Dead channels (%)", [](const LayerDiagnostics& row) { return 100 * row.dead; }}};

// The mean over seeds for each layer after the last epoch, or over seeds and layers for each epoch.
Series diagnostic_series(const Analysis& analysis, const Entry& entry, const Diagnostic& diagnostic,
                         bool by_layer) {
  std::map<int64_t, std::vector<double>> values;
  for (const RunRecord* run : entry.runs().done) {
    int64_t layer = 0;
    for (const LayerDiagnostics& row : run->diagnostics) {
      if (by_layer && row.epoch != run->settings.epochs) continue;
      values[by_layer ? ++layer : run->settings.time_after(row.epoch)].push_back(
          diagnostic.of(row));
    }
  }
  Series series{marked_name(analysis, entry), entry.activation};
  for (const auto& [x, sample] : values)
    series.points.push_back({static_cast<double>(x), estimate(sample).mean, unknown});
  return series;
}

// Empty if no run has diagnostics.
Picture diagnostic_picture(const Analysis& analysis, const Model& model, bool by_layer) {
  Picture picture(2);
  for (const Diagnostic& diagnostic : shown_diagnostics) {
    LinePlot plot{.title = diagnostic.title,
                  .x_label = by_layer ? "layer" : model.recipe->time_unit(),
                  .whole_x = true};
    for (const Entry* entry : model.with_results()) {
      Series series = diagnostic_series(analysis, *entry, diagnostic, by_layer);
      if (!series.points.empty()) plot.series.push_back(std::move(series));
    }
    if (plot.series.empty()) return {};
    if (plot.title.ends_with("(%)") && std::isnan(plot.series[0].points[0].y))
      continue;  // an older run
    picture[0] = legend(plot.series);
    if (plot.title == "Mean output") plot.reach = 100;  // the deviation shows an explosion
    // An unseen point at 1% gives shares that are all 0 an axis that makes sense.
    if (plot.title.ends_with("(%)"))
      plot.series.push_back({.name = "", .points = {{1, 1, unknown}}, .band_alone = true});
    picture[1].push_back(draw(plot));
  }
  return picture;
}

}  // namespace

void add_function_figures(Document& document, const Analysis& analysis) {
  const LinePlot empty{
      .title = "", .x_label = "x", .marks = LinePlot::Marks::lines, .reach = shown_reach};
  LinePlot values = empty;
  LinePlot slopes = empty;
  std::vector<LinePlot> plots;
  for (int i = 0; i < std::ssize(analysis.activations); ++i) {
    const auto [value, slope] = value_and_slope(*analysis.activations[i].formula);
    values.series.push_back(curve_of({analysis.name(i), i}, value));
    slopes.series.push_back(curve_of({analysis.name(i), i}, slope));
    LinePlot& plot = plots.emplace_back(empty);
    plot.title = analysis.name(i);
    plot.series = {values.series.back(), slopes.series.back()};
    plot.series.back().dashed = true;
  }
  values.title = "Function";
  slopes.title = "Derivative";
  values.marks = slopes.marks = LinePlot::Marks::bands;  // whose markers tell the curves apart
  values.tall = slopes.tall = true;
  const std::string caption = "Learned parameters are at their initial values.";
  const std::vector<Tile> names = legend(values.series);
  document.add(
      Figure{"overlay", "All functions together", caption, {names, {draw(values), draw(slopes)}}});
  document.add(Figure{"functions",
                      "Each function and its derivative",
                      "The plots share their axes, and the derivative is dashed. " + caption,
                      {draw(plots)}});
}

void add_learned_function_figure(Document& document, const Analysis& analysis) {
  std::vector<LinePlot> plots;
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      const Formula formula = Formula::stored(entry.runs().activation);
      const Tensor y = learned_functions(formula, entry.runs());
      if (!y.defined()) continue;
      const Tensor low = min(y, 1).values;
      const Tensor high = max(y, 1).values;
      const int style = entry.activation;
      plots.push_back({.title = fmt::format("{}{} in {}", entry.runs().failed.empty() ? "" : "† ",
                                            shorten(analysis.name(style), 16), model.title),
                       .x_label = "x",
                       .series = {curve_of({.name = "range", .style = style, .band_alone = true},
                                           (low + high) / 2, (high - low) / 2),
                                  curve_of({.name = "initial", .style = style, .dashed = true},
                                           value_and_slope(formula).first),
                                  curve_of({"mean", style}, mean(y, 1))},
                       .marks = LinePlot::Marks::lines,
                       .reach = shown_reach});
    }
  }
  if (plots.empty()) return;
  document.add(
      Figure{"learned",
             "Learnable functions after training",
             "The band is the range over all layers, channels and seeds, and the solid line "
             "is their mean. The function that training started from is dashed.",
             {draw(plots)}});
}

void add_parameter_figure(Document& document, const Analysis& analysis) {
  std::vector<Tile> tiles;
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      for (const auto& parameter : analysis.activations[entry.activation].formula->parameters()) {
        const Series learned = learned_series(entry, parameter.name);
        if (learned.points.empty()) continue;
        const Series initial{"initial",
                             entry.activation,
                             {{1, parameter.initial, unknown},
                              {learned.points.back().x, parameter.initial, unknown}},
                             true};
        const std::string title =
            fmt::format("{}{}: {}", entry.runs().failed.empty() ? "" : "† ",
                        shorten(analysis.name(entry.activation), 16), parameter.name);
        tiles.push_back(draw(LinePlot{.title = title,
                                      .x_label = "layer of " + model.title,
                                      .series = {initial, learned},
                                      .whole_x = true}));
      }
    }
  }
  if (tiles.empty()) return;
  document.add(Figure{
      "parameters",
      "Learned parameters by layer",
      std::string("Layers count from the input, and the initial value is dashed. A per-channel "
                  "parameter is shown as its mean over the channels. ") +
          bands_caption,
      {tiles}});
}

void add_diagnostic_figures(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    const Picture by_layer = diagnostic_picture(analysis, model, true);
    if (by_layer.empty()) continue;
    document.add(
        Figure{"diagnostics-" + model.file_name, "Inside " + model.title,
               fmt::format("Each activation layer after training, on one batch of training "
                           "examples, as a mean over seeds. "
                           "A value is saturated where the function’s slope is within {} of zero, "
                           "and a channel is dead if all its values are. "
                           "The gradient is that of the loss with respect to the layer’s input.",
                           inspect::saturated_slope),
               by_layer});
    document.add(Figure{
        "diagnostics-training-" + model.file_name, "Inside " + model.title + " during training",
        "Means over seeds and activation layers.", diagnostic_picture(analysis, model, false)});
  }
}

}  // namespace wick::apps::report
