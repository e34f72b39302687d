#include <algorithm>
#include <cmath>

#include <wick/apps/experiment/run/diagnostics.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>
#include <wick/layers/inspect/support.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/cost.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view diagnostics_header =
    "epoch,layer,mean,deviation,saturated,dead,gradient_norm,zero";

// The pass sees each layer apart, which takes more memory for an example than training does.
int64_t examples_to_diagnose(const RunSettings& settings) {
  const auto bytes = [&](int64_t examples) {
    return model_cost(settings.model_options(), examples, Pass::training).peak_bytes;
  };
  const double room = std::max(bytes(settings.examples_per_step()) / 2, 64e6);
  const Unfused unfused;
  int64_t examples = std::min<int64_t>(settings.examples_per_step(), 32);
  while (examples >= 4 && bytes(examples) > room) examples /= 2;
  return examples;
}

// All but the gradient, for y = f(x), where x is (…, channels).
LayerDiagnostics measure_layer(const Activation& layer, const Tensor& input, const Tensor& output) {
  LayerDiagnostics found;
  std::vector<Tensor> parameters;
  for (const Tensor& parameter : layer.parameters()) {
    parameters.push_back(parameter.detach());
    found.parameters.push_back(mean(parameters.back()).item());
  }
  const Tensor y = output.detach();
  found.mean = mean(y).item();
  const Tensor centred = y - found.mean;
  found.deviation = std::sqrt(mean(centred * centred).item());
  found.zero = mean((abs(y) <= std::hypot(found.mean, found.deviation) / 100).to(y.dtype())).item();

  Tensor x = reshape(input.detach(), {-1, input.size(-1)});
  sum(activation(x.set_requires_grad(), layer.formula(), parameters)).backward();  // f′(x)
  const inspect::Saturation saturation(x.grad());
  found.saturated = saturation.flat;
  found.dead = saturation.dead;
  return found;
}

std::string diagnostics_rows(const std::vector<LayerDiagnostics>& rows) {
  std::string csv;
  for (const LayerDiagnostics& row : rows) {
    csv +=
        fmt::format("{},{},{:.6g},{:.6g},{:.6g},{:.6g},{:.6g},{:.6g}", row.epoch, row.layer,
                    row.mean, row.deviation, row.saturated, row.dead, row.gradient_norm, row.zero);
    for (const double value : row.parameters) csv += fmt::format(",{:.6g}", value);
    csv += '\n';
  }
  return csv;
}

std::optional<LayerDiagnostics> parse_diagnostics(data::CsvRow cells, const data::CsvRow& heading) {
  if (cells.size() < 7 || cells.size() != heading.size() || !parse_integer(cells[0]))
    return std::nullopt;
  if (heading.size() == 7 || heading[7] != "zero")
    cells.insert(cells.begin() + 7, "nan");  // 0.2.0's
  std::vector<double> n;
  for (size_t i = 2; i < cells.size(); ++i) {
    if (!parse_double(cells[i])) return std::nullopt;
    n.push_back(*parse_double(cells[i]));
  }
  return LayerDiagnostics{*parse_integer(cells[0]), cells[1], n[0], n[1], n[2], n[3], n[4], n[5],
                          {n.begin() + 6, n.end()}};
}

}  // namespace

std::vector<LayerDiagnostics> diagnose(Module& network, const Minibatch& batch,
                                       const Objective::Function& loss_of) {
  std::vector<LayerDiagnostics> rows;
  std::vector<Tensor> inputs;
  std::vector<HookHandle> hooks;
  for (const NamedModule& named : network.named_modules()) {
    const auto* layer = dynamic_cast<Activation*>(named.module);
    if (layer == nullptr) continue;
    hooks.push_back(named.module->register_forward_hook(
        [&, layer, name = named.name](const Tensor& x, const Tensor& y) {
          rows.push_back(measure_layer(*layer, x, y));
          rows.back().layer = name;
          std::ranges::replace(rows.back().layer, ',', ' ');
          if (x.requires_grad()) x.retain_grad();
          inputs.push_back(x);
        }));
  }
  const Tensor loss = loss_of(network(batch.inputs), batch.targets);
  for (const HookHandle& hook : hooks) hook.remove();
  loss.backward();
  network.zero_grad();

  // The loss is a mean over the examples. Scaled so, the norm does not depend on their number: it
  // is about the root mean square of the norms that the examples would give one at a time.
  const auto examples = static_cast<double>(batch.targets.size(0));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Tensor gradient = inputs[i].grad();
    rows[i].gradient_norm =
        gradient.defined() ? std::sqrt(examples * sum(gradient * gradient).item()) : 0;
  }
  return rows;
}

std::vector<LayerDiagnostics> read_diagnostics(const fs::path& folder, int64_t last_epoch) {
  const fs::path path = folder / diagnostics_name;
  if (!fs::exists(path)) return {};
  const std::vector<data::CsvRow> table = read_growing_csv(path);
  std::vector<LayerDiagnostics> rows;
  for (size_t i = 1; i < table.size(); ++i) {
    const std::optional<LayerDiagnostics> row = parse_diagnostics(table[i], table[0]);
    require(
        row.has_value(),
        "cannot use {}: its row {} is damaged. No result rests on this file, so you may delete it.",
        path.string(), i);
    if (row->epoch <= last_epoch) rows.push_back(*row);
  }
  return rows;
}

Diagnostics::Diagnostics(fs::path folder, const RunSettings& settings, const Inputs& inputs)
    : folder_(std::move(folder)), formula_(Formula::stored(settings.activation)) {
  if (settings.freeze) return;
  // The first examples of a data set that is sorted by class would be no fair sample.
  const int64_t count = examples_to_diagnose(settings);
  const Device device = inputs.execution.device;
  const auto batches = inputs.data.train->batches({.batch_size = count, .augment = false}, device);
  batches->select(0, 0, count);
  batch_ = batches->get();
  loss_ = settings.task().objective({}).loss;
  copy_ = make_network(settings, device);
}

void Diagnostics::begin(int64_t epoch, const Module& network) {
  if (!copy_) return;
  std::string csv(diagnostics_header);
  for (const Formula::Parameter& parameter : formula_.parameters())
    csv += ",learned_" + parameter.name;
  csv += '\n' + (epoch == 0 ? "" : diagnostics_rows(read_diagnostics(folder_, epoch)));
  write_file(folder_ / diagnostics_name, csv);
  if (epoch == 0) record(0, network);
}

void Diagnostics::record(int64_t epoch, const Module& network) {
  if (!copy_) return;
  copy_->load_state_dict(network.state_dict());
  // With the same masks each time, a resumed run gives the same rows.
  for (const auto& [name, module] : copy_->named_modules()) {
    if (auto* dropout = dynamic_cast<Dropout*>(module)) dropout->set_step(0);
  }
  std::vector<LayerDiagnostics> rows = diagnose(*copy_, batch_, loss_);
  for (LayerDiagnostics& row : rows) row.epoch = epoch;
  append_to_file(folder_ / diagnostics_name, diagnostics_rows(rows));
}

}  // namespace wick::apps
