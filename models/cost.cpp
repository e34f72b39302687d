#include <algorithm>
#include <optional>

#include <wick/core/autograd.hpp>
#include <wick/core/kernels/dry_run.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/models/cost.hpp>
#include <wick/optim/adam.hpp>

namespace wick {

ModelCost model_cost(const ModelOptions& options, int64_t batch_size, Pass pass) {
  kernels::DryRun counts;
  const Random unused_numbers = default_random();
  const std::unique_ptr<Module> network = make_model(options);
  default_random() = unused_numbers;
  ModelCost cost{.weight_bytes = counts.bytes};
  for (const Tensor& weight : network->parameters()) {
    if (weight.dim() == 4)
      cost.kept_bytes += 4.0 * sizeof(float) * static_cast<double>(weight.numel());
  }

  // In training mode, a norm would refuse a single pixel.
  network->train(pass == Pass::training && batch_size > 1);
  std::optional<Adam> optimizer;
  std::optional<NoGrad> no_grad;
  if (pass == Pass::training) {
    optimizer.emplace(network->parameters());
  } else {
    no_grad.emplace();
  }

  const Task& task = family_of(options.name).task;
  const Minibatch batch = task.empty_batch(options, batch_size);
  const Tensor outputs = (*network)(batch.inputs);
  cost.multiply_adds = counts.multiply_adds / static_cast<double>(batch_size);
  if (optimizer) task.objective({}).loss(outputs, batch.targets).backward();
  cost.peak_bytes = counts.peak_bytes;
  return cost;
}

int64_t evaluation_batch(const ModelOptions& options, const std::string& example) {
  constexpr double budget = 256 << 20;
  const ModelCost cost = model_cost(options, 1, Pass::inference);
  // Twice what the tensors take leaves room for the kernels' own arrays.
  const double bytes = 2 * (cost.peak_bytes - cost.weight_bytes);
  require_memory(bytes + cost.kept_bytes, fmt::format("running {} on {}", options.name, example));
  const double fitting = std::min(budget, (available_memory() - cost.kept_bytes) / 2) / bytes;
  return static_cast<int64_t>(std::clamp(fitting, 1.0, 128.0));
}

}  // namespace wick
