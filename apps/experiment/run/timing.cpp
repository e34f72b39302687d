#include <algorithm>

#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/run/timing.hpp>
#include <wick/core/autograd.hpp>
#include <wick/core/kernels/backend.hpp>
#include <wick/models/training/passes.hpp>

namespace wick::apps {
namespace {

// A GPU's step takes about a millisecond, and a CPU's a tenth of a second.
int64_t steps_per_round(Device device) { return device.is_cpu() ? 3 : 50; }

// The weights stay where they start, so that no activation is timed on NaNs after diverging.
Recipe without_learning(Recipe recipe) {
  recipe.lr = 0;
  recipe.schedule = "constant";
  recipe.steps = 0;
  return recipe;
}

SharedExamples noise(const RunSettings& settings) {
  return settings.task().noise(settings.model_options(), settings.examples_per_step());
}

// With the statistics that norms start with, values grow from layer to layer. Some kernels are much
// slower on huge values, which a trained network does not have.
void settle_norms(Module& network, RunSettings settings) {
  settings.batch_size = std::max<int64_t>(settings.examples_per_step(), 2);  // one has no spread
  const SharedExamples examples =
      settings.task().noise(settings.model_options(), settings.batch_size);
  recompute_norm_statistics(network, examples, settings, {}, false);
}

double count_bytes(const NamedTensors& tensors) {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.numel() * element_size(tensor.dtype());
  return static_cast<double>(bytes);
}

}  // namespace

TimedSteps::TimedSteps(const RunSettings& settings, Device device, bool replay, Pass pass)
    : device_(device),
      network_(make_network(settings, device)),
      trainer_(*network_, noise(settings), settings.task().objective, without_learning(settings),
               replay) {
  if (pass == Pass::inference) {
    settle_norms(*network_, settings);
    network_->eval();
    const auto batches = noise(settings)->batches(settings, device);
    batches->select(0, 0, settings.examples_per_step());
    inputs_ = batches->get().inputs;
  }
  seconds_per_step(device.is_cpu() ? 1 : steps_per_round(device));
}

double TimedSteps::seconds_per_step(int64_t steps) {
  const Stopwatch stopwatch;
  if (inputs_.defined()) {
    const NoGrad no_grad;
    for (int64_t i = 0; i < steps; ++i) (*network_)(inputs_);
  } else {
    trainer_.advance(steps);
  }
  kernels::backend_for(device_).synchronize();
  return stopwatch.seconds() / static_cast<double>(steps);
}

ModelTiming time_activations(RunSettings settings, const std::vector<std::string>& activations,
                             int64_t rounds, const Execution& execution, Listener& listener) {
  const Device device = execution.device;
  require_training_memory(settings, device);
  ModelTiming timing{settings.data,
                     settings.model,
                     version(),
                     Hardware::of(device).text(),
                     steps_per_round(device),
                     {}};
  for (const std::string& activation : activations) timing.activations.push_back({activation, {}});

  // Every other round goes backwards, so that a steady drift favours no activation. Each turn
  // makes its network anew, because all of them together may not fit in memory.
  const int64_t count = std::ssize(activations);
  Progress progress(listener, "timing " + settings.model, rounds * count, "turns");
  for (int64_t turn = 0; turn < rounds * count; ++turn) {
    listener.stop_if_asked();
    const int64_t index = turn / count % 2 == 0 ? turn % count : count - 1 - turn % count;
    settings.activation = activations[index];
    const auto time = [&](Pass pass) {
      return TimedSteps(settings, device, execution.replay, pass)
          .seconds_per_step(timing.steps_per_round);
    };
    timing.activations[index].seconds_per_step.push_back(time(Pass::training));
    timing.activations[index].seconds_per_inference.push_back(time(Pass::inference));
    progress.update(turn + 1);
  }
  return timing;
}

RunCost estimate_cost(const RunSettings& settings, const Execution& execution) {
  TimedSteps steps(settings, execution.device, execution.replay);
  const double seconds_per_example = steps.seconds_per_step(steps_per_round(execution.device)) /
                                     static_cast<double>(settings.examples_per_step());
  // Scoring an example is one of the three passes that training it takes. A run of some steps
  // mostly scores samples.
  const double examples = static_cast<double>(settings.examples_per_epoch()) +
                          static_cast<double>(settings.test_examples + settings.validation) /
                              (settings.steps > 0 ? 15 : 3);
  return {seconds_per_example * examples, count_bytes(steps.trainer().state_dict()) +
                                              count_bytes(steps.trainer().network().state_dict())};
}

}  // namespace wick::apps
