#include <cmath>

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
    // Where a logit is NaN, the network has given no answer, even if argmax hits the label.
    const Tensor predictions = argmax(logits, 1);
    const Tensor answered = sum(logits <= HUGE_VAL, 1) == logits.size(1);
    result.accuracy += sum(answered * (predictions == batch.labels)).item();
    for (const int64_t predicted : predictions.to_vector<int64_t>())
      result.predictions.push_back(predicted);
    if (on_progress) on_progress(std::ssize(result.predictions));
  }

  result.loss /= static_cast<double>(dataset.size());
  result.accuracy /= static_cast<double>(dataset.size());
  return result;
}

}  // namespace wick
