#include <wick/core/autograd.hpp>
#include <wick/core/ops.hpp>
#include <wick/data/loader.hpp>
#include <wick/models/training/evaluate.hpp>
#include <wick/models/training/support.hpp>

namespace wick {

Evaluation evaluate(Module& network, const Dataset& dataset, const Normalization& normalization,
                    int64_t batch_size, const std::function<void(int64_t)>& on_progress) {
  const NoGrad no_grad;
  const KeepModes keep_modes(network);
  network.eval();

  Evaluation result;
  DataLoader loader(dataset, normalization,
                    {.batch_size = batch_size, .device = device_of(network)});
  for (int64_t step = 0; step < loader.steps_per_epoch(); ++step) {
    const Batch batch = loader.next();
    const Tensor logits = network(batch.images);
    result.loss += cross_entropy(logits, batch.labels).item() * static_cast<double>(logits.size(0));
    for (const int64_t predicted : argmax(logits, 1).to_vector<int64_t>()) {
      result.predictions.push_back(predicted);
    }
    if (on_progress) on_progress(std::ssize(result.predictions));
  }

  const auto labels = dataset.labels.to_vector<int64_t>();
  for (size_t i = 0; i < labels.size(); ++i) {
    if (result.predictions[i] == labels[i]) ++result.accuracy;
  }
  result.loss /= static_cast<double>(labels.size());
  result.accuracy /= static_cast<double>(labels.size());
  return result;
}

}  // namespace wick
