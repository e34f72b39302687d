#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include <wick/core/support/stopwatch.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/inspect/support.hpp>

namespace wick::inspect {
namespace {

double norm_of(const Tensor& x) {
  return with_elements(x, [](auto elements) {
    double squares = 0;
    for (const double value : elements) squares += value * value;
    return std::isnan(squares) ? NAN : std::sqrt(squares);
  });
}

// An elementwise operation's backward function turns a gradient of ones into its slopes.
std::optional<Saturation> saturation_of(const Operation& operation) {
  const auto& [name, layer, output, inputs, backward] = operation;
  const bool is_activation = name == "activation" || name == "relu" || name == "sigmoid" ||
                             name == "tanh" || name == "softplus";
  if (!is_activation || inputs.empty() || output.numel() == 0) return {};
  if (!inputs[0].requires_grad() || inputs[0].shape() != output.shape()) return {};
  const Tensor slopes = backward(empty_like(output).fill_(1)).at(0);
  return slopes.defined() ? std::optional(Saturation(slopes)) : std::nullopt;
}

// The rows so far, with a clock that stands still while they are being worked out.
struct TraceLog {
  std::vector<Trace::Row> rows;
  Stopwatch stopwatch;

  double seconds(const Tensor& result) const {
    backend(result).synchronize();
    return stopwatch.seconds();
  }
  void add(Trace::Row row) {
    rows.push_back(std::move(row));
    stopwatch = {};
  }
};

Backward traced(Backward backward, const Operation& operation, const std::weak_ptr<TraceLog>& to) {
  std::vector<size_t> leaves;
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    const Tensor& x = operation.inputs[i];
    if (x.defined() && x.requires_grad() && !x.state().producer) leaves.push_back(i);
  }
  const Trace::Row blank = {true, operation.layer, operation.name, operation.output.shape()};

  return [backward = std::move(backward), leaves, blank, to](const Tensor& dy) {
    const std::shared_ptr<TraceLog> log = to.lock();
    if (!log) return backward(dy);  // the graph has outlived the trace
    Trace::Row row = blank;
    row.norm = norm_of(dy);  // first, as a backward function may write over dy
    log->stopwatch = {};
    Gradients gradients = backward(dy);
    row.seconds = log->seconds(dy);
    for (const size_t i : leaves) {
      if (i >= gradients.size() || !gradients[i].defined()) continue;
      row.leaf_norm = std::hypot(row.leaf_norm.value_or(0), norm_of(gradients[i]));
    }
    log->add(std::move(row));
    return gradients;
  };
}

struct Logger : Observer {
  std::shared_ptr<TraceLog> log = std::make_shared<TraceLog>();

  void see(const Operation& operation, Backward& backward) override {
    Trace::Row row = {false, operation.layer, operation.name, operation.output.shape()};
    row.seconds = log->seconds(operation.output);
    row.norm = norm_of(operation.output);
    row.saturation = saturation_of(operation);
    backward = traced(std::move(backward), operation, log);
    log->add(std::move(row));
  }
};

// One pass, under its own headings.
std::string pass_table(std::span<const Trace::Row> rows) {
  const bool is_backward = rows[0].is_backward;
  std::vector<TableRow> lines = {
      is_backward ? TableRow{"backward", "operation", "output", "ms", "gradient", "to parameters"}
                  : TableRow{"forward", "operation", "output", "ms", "norm", "flat", "dead"}};
  double seconds = 0;
  for (const Trace::Row& row : rows) {
    TableRow line = {row.layer, row.operation, fmt::format("{}", row.shape),
                     fmt::format("{:.2f}", 1e3 * row.seconds), fmt::format("{:.4g}", row.norm)};
    if (row.leaf_norm) line.push_back(fmt::format("{:.4g}", *row.leaf_norm));
    if (row.saturation) {
      line.push_back(fmt::format("{:.1f}%", 100 * row.saturation->flat));
      line.push_back(fmt::format("{:.1f}%", 100 * row.saturation->dead));
    }
    lines.push_back(line);
    seconds += row.seconds;
  }
  lines.push_back({"total", "", "", fmt::format("{:.2f}", 1e3 * seconds)});
  return format_table(lines, "lllr");
}

}  // namespace

Saturation::Saturation(const Tensor& slopes) {
  const int64_t channels = slopes.dim() > 0 ? slopes.size(-1) : 1;
  std::vector<int64_t> counts(channels);
  with_elements(slopes, [&](auto elements) {
    for (size_t row = 0; row < elements.size(); row += channels) {
      for (int64_t c = 0; c < channels; ++c) {
        counts[c] += std::abs(static_cast<double>(elements[row + c])) < saturated_slope ? 1 : 0;
      }
    }
  });
  flat = std::accumulate(counts.begin(), counts.end(), 0.0) / static_cast<double>(slopes.numel());
  dead = static_cast<double>(std::ranges::count(counts, slopes.numel() / channels)) /
         static_cast<double>(channels);
}

Trace::Trace(const std::function<void()>& step) {
  Logger logger;
  step();
  rows = std::move(logger.log->rows);
}

std::string Trace::table() const {
  std::string text;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = std::ranges::find(first, rows.end(), !first->is_backward, &Row::is_backward);
    text += (text.empty() ? "" : "\n") + pass_table({first, end});
    first = end;
  }
  return text;
}

}  // namespace wick::inspect

std::string wick::trace(const std::function<void()>& step) { return inspect::Trace(step).table(); }
