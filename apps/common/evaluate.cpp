#include <wick/apps/common/evaluate.hpp>
#include <wick/core/autograd.hpp>
#include <wick/core/ops.hpp>
#include <wick/data/loader.hpp>

namespace wick::apps {

Evaluation evaluate(Module& model, const Dataset& dataset, const Normalization& normalization,
                    Device device, Progress* progress, int64_t batch_size) {
  const NoGrad no_grad;
  const bool was_training = model.is_training();
  model.eval();

  Evaluation result;
  DataLoader loader(dataset, normalization, {.batch_size = batch_size, .device = device});
  for (int64_t step = 0; step < loader.steps_per_epoch(); ++step) {
    const Batch batch = loader.next();
    const Tensor logits = model(batch.images);
    result.loss += cross_entropy(logits, batch.labels).item() * static_cast<double>(logits.size(0));
    for (const int64_t predicted : argmax(logits, 1).to_vector<int64_t>()) {
      result.predictions.push_back(predicted);
    }
    if (progress != nullptr) progress->update(std::ssize(result.predictions));
  }
  model.train(was_training);

  const auto labels = dataset.labels.to_vector<int64_t>();
  for (size_t i = 0; i < labels.size(); ++i) {
    if (result.predictions[i] == labels[i]) ++result.accuracy;
  }
  result.loss /= static_cast<double>(labels.size());
  result.accuracy /= static_cast<double>(labels.size());
  return result;
}

}  // namespace wick::apps
