#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/inspect/support.hpp>
#include <wick/models/training/trainer.hpp>

// wick trace takes the steps that wick train would, so a run's seed leads back to any step of it.

namespace wick::apps {
namespace {

struct TraceFlags {
  TrainingFlags training;
  int64_t step = 1;
  bool detect_anomaly = false;
};

Json row_to_json(const inspect::Trace::Row& row) {
  Json json = {{"pass", row.is_backward ? "backward" : "forward"},
               {"layer", row.layer},
               {"operation", row.operation},
               {"shape", row.shape},
               {"seconds", row.seconds},
               {"norm", row.norm}};
  if (row.leaf_norm) json["to_parameters"] = *row.leaf_norm;
  if (row.saturation) {
    json["flat"] = row.saturation->flat;
    json["dead"] = row.saturation->dead;
  }
  return json;
}

void advance_to(Trainer& trainer, int64_t steps) {
  Progress progress(terminal(), "training", steps, "steps");
  while (trainer.step() < steps) {
    try {
      trainer.advance(1);
    } catch (const Error& error) {
      fail("step {}: {}", trainer.step() + 1, error.what());
    }
    progress.update(trainer.step());
  }
}

void print_trace(Trainer& trainer, bool json) {
  const inspect::Trace trace([&] { trainer.advance(1); });
  if (!json) return fmt::print("{}", trace.table());
  std::vector<Json> rows;
  rows.reserve(trace.rows.size());
  for (const auto& row : trace.rows) rows.push_back(row_to_json(row));
  print_json(rows);
}

void trace_run(const Command& command, const TraceFlags& flags) {
  const Inputs inputs = load_inputs(flags.training.request(command), terminal());
  const RunSettings& settings = inputs.recipe;
  {
    const Unfused as_a_trace_is;  // which keeps more tensors than training does
    require_training_memory(settings, inputs.execution.device);
  }
  warn_of_hazards(settings.activation, terminal());
  const std::unique_ptr<Module> network = make_network(settings, inputs.execution.device);
  if (inputs.init) {
    if (const auto change = inputs.init->initialize(*network, inputs.data.classes)) note(*change);
  }
  // A replayed GPU step runs no operations to watch.
  Trainer trainer(*network, inputs.data.train, settings.task().objective, settings, false);
  const int64_t last = trainer.steps_after(settings.epochs);
  require(flags.step <= last, "--step {} is past the run's last step, {}. Raise --{}s.", flags.step,
          last, settings.time_unit());

  if (!flags.detect_anomaly) {
    advance_to(trainer, flags.step - 1);
    return print_trace(trainer, command.json());
  }
  const DetectAnomaly detect_anomaly;
  advance_to(trainer, command.given("--step") ? flags.step : last);
  if (command.json()) return print_json(Json::object({{"steps", trainer.step()}}));
  fmt::print("No operation produced a NaN up to step {}.\n", trainer.step());
}

}  // namespace

void declare_trace(Command& command) {
  command.describe("Show a step of a training run operation by operation, or find its first NaN",
                   "wick trace --data fashion-mnist --model resnet8 --step 100\n"
                   "wick trace --data fashion-mnist --activation 'log(x)' --detect-anomaly");
  auto& flags = command.keep<TraceFlags>();
  command.flag("--step", &flags.step, "The step to show, after training up to it").at_least(1);
  command.flag("--detect-anomaly", &flags.detect_anomaly,
               "Instead, name the first operation to produce a NaN, up to --step or the end");
  flags.training.add_to(command);
  command.on_run([&] { trace_run(command, flags); });
}

}  // namespace wick::apps
