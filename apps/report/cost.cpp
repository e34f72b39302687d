#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <wick/apps/report/sections.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/core/kernels/dry_run.hpp>
#include <wick/layers/layers.hpp>

// What each activation costs in each model.

namespace wick::apps::report {
namespace {

struct Row {
  const Model* model;
  const Entry* entry;
  NetworkCost network = {};
};

// After training, as a mean over the layers and the seeds.
double share_of_zeros(const Runs& runs) {
  std::vector<double> shares;
  for (const RunRecord* run : runs.done) {
    for (const LayerDiagnostics& layer : run->diagnostics) {
      if (layer.epoch == run->settings.epochs) shares.push_back(layer.zero);
    }
  }
  return estimate(shares).mean;
}

Table cost_table(std::vector<Column<Row>> columns, const std::vector<Row>& rows) {
  const auto add = [&](const char* title, int decimals, double (*value)(const Row&)) {
    columns.push_back(
        {{title, true}, [=](const Row& row) { return Cell{number(value(row), decimals)}; }});
  };
  columns.push_back({{"Parameters", true},
                     [](const Row& row) { return Cell{fmt::to_string(row.network.parameters)}; }});
  add("Multiply-adds (M)", 2,
      [](const Row& row) { return row.network.training.multiply_adds / 1e6; });
  add("Operations", 0, [](const Row& row) {
    return static_cast<double>(
        Formula::stored(row.entry->runs().activation).function()->value.instructions.size());
  });
  add("Memory (MiB)", 1,
      [](const Row& row) { return row.network.training.peak_bytes / (1 << 20); });
  add("Zeros (%)", 1, [](const Row& row) { return 100 * share_of_zeros(row.entry->runs()); });
  return fill(
      {.title = "Size, arithmetic and sparsity",
       .caption =
           "Multiply-adds are the layers’, for one example. Operations are the activation’s for "
           "one value, "
           "where exp counts as one. Memory is the peak of a training step’s tensors, with Adam. "
           "Zeros are the trained activation’s outputs that are under 1% of their layer’s root "
           "mean square.",
       .name = "cost"},
      columns, rows);
}

Table speed_table(const Analysis& analysis, std::vector<Column<Row>> columns,
                  const std::vector<Row>& rows) {
  std::vector<std::string> sources;
  bool is_unsteady = false;
  for (const auto& [group, pass] :
       {std::pair("Training step", &Entry::training), std::pair("Inference", &Entry::inference)}) {
    columns.push_back({{"Time (ms)", true, group}, [&, pass = pass](const Row& row) {
                         const Estimate& seconds = (row.entry->*pass).seconds;
                         is_unsteady |= seconds.count > 0 && std::isnan(seconds.mean);
                         if (std::isnan(seconds.mean))
                           return Cell{seconds.count > 0 ? "unsteady" : "–"};
                         return Cell{with_margin(seconds, 1000, 2)};
                       }});
    columns.push_back({{"Ratio", true, group}, [pass = pass](const Row& row) {
                         const Comparison& comparison = (row.entry->*pass).log_ratio;
                         const Estimate& logarithm = comparison.difference;
                         if (logarithm.count < 2) return Cell{"–"};
                         const auto ratio = [&](double side) {
                           return number(std::exp(logarithm.mean + side * logarithm.margin()), 2);
                         };
                         const Cell verdict = verdict_cell(comparison, "faster", "slower");
                         return Cell{
                             .text = fmt::format("{} ({} to {})", ratio(0), ratio(-1), ratio(1)),
                             .strong = verdict.strong,
                             .note = verdict.strong ? verdict.text : ""};
                       }});
  }
  for (const Row& row : rows) {
    const ModelTiming& timing = *row.model->timing;
    sources.push_back(fmt::format(
        "{} of {} with wick {} on {}",
        count_of(std::ssize(timing.activations[0].seconds_per_step), "interleaved round"),
        count_of(timing.steps_per_round, "step"), timing.version, timing.hardware));
  }
  remove_repeats(sources);
  Table table =
      fill({.title = "Speed",
            .caption = fmt::format("The time for one batch, from {}. The ratio is to the time of "
                                   "{} in the same round. Both "
                                   "have 95% intervals, and a verdict has Holm’s correction.",
                                   list_of(sources), analysis.name(0)),
            .name = "speed"},
           columns, rows);
  if (is_unsteady)
    table.caption +=
        " An unsteady time is uncertain by more than a quarter: give --retime on an idle machine.";
  return table;
}

}  // namespace

std::optional<NetworkCost> network_cost(const RunSettings& settings) {
  if (family_key(settings.model) == settings.model) return std::nullopt;
  NetworkCost cost{.training = model_cost(settings.model_options(), settings.examples_per_step(),
                                          Pass::training)};
  const kernels::DryRun without_elements;
  const std::unique_ptr<Module> network = make_model(settings.model_options());
  for (const Tensor& parameter : network->parameters()) cost.parameters += parameter.numel();
  for (const auto& [name, module] : network->named_modules())
    cost.has_batch_norm |= dynamic_cast<BatchNorm2d*>(module) != nullptr;
  return cost;
}

void add_cost_tables(Document& document, const Analysis& analysis) {
  std::vector<Column<Row>> columns = {
      {{"Activation"}, [&](const Row& row) { return name_cell(analysis, row.entry->activation); }}};
  if (analysis.models.size() > 1)
    columns.insert(columns.begin(),
                   {{"Model"}, [](const Row& row) { return Cell{row.model->title}; }});
  std::vector<Row> sized;
  std::vector<Row> timed;
  for (const Model& model : analysis.models) {
    for (const Entry* entry : model.with_results()) {
      if (const auto network = network_cost(entry->runs().listed[0]->settings))
        sized.push_back({&model, entry, *network});
      if (entry->training.seconds.count > 0) timed.push_back({&model, entry});
    }
  }
  if (!sized.empty()) document.add(cost_table(columns, sized));
  if (!timed.empty()) document.add(speed_table(analysis, columns, timed));
}

void add_time_figure(Document& document, const Analysis& analysis) {
  std::vector<BarPlot> plots;
  for (const Model& model : analysis.models) {
    const RunSettings& recipe = *model.recipe;
    const double steps = static_cast<double>(recipe.epochs * recipe.examples_per_epoch()) /
                         static_cast<double>(recipe.examples_per_step());
    BarPlot plot{model.title, "seconds"};
    for (const Entry& entry : model.entries) {
      const Point time = point(0, entry.training.seconds, steps);
      if (std::isfinite(time.y))
        plot.bars.push_back(
            {analysis.name(entry.activation), entry.activation, time.y, time.margin});
    }
    if (!plot.bars.empty()) plots.push_back(plot);
  }
  if (!plots.empty())
    document.add(
        Figure{"figure2",
               "Total training time",
               "A timed step multiplied by a run’s steps, with 95% intervals over the rounds.",
               {draw(plots)}});
}

}  // namespace wick::apps::report
