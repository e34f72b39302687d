#include <wick/core/autograd.hpp>
#include <wick/core/kernels/backend.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/models/training/passes.hpp>
#include <wick/models/training/support.hpp>

namespace wick {
namespace {

// The mean loss, the sum of the scores, and then any predictions, in float64.
Tensor score_batch(Module& network, const Objective& objective, const Minibatch& batch) {
  const Tensor outputs = network(batch.inputs);
  const Tensor loss = objective.loss(outputs, batch.targets);
  std::vector<Tensor> parts = {loss, total_score(objective, loss, outputs, batch.targets)};
  if (objective.prediction) parts.push_back(objective.prediction(outputs, batch.targets));
  for (Tensor& part : parts) part = reshape(part.to(DType::float64), {-1});
  return cat(parts);
}

}  // namespace

Tensor total_score(const Objective& objective, const Tensor& loss, const Tensor& outputs,
                   const Tensor& targets) {
  require(loss.numel() == 1, "a loss must be one number for the whole batch, and is {}",
          loss.shape());
  if (!objective.score) return loss.to(DType::float64) * targets.size(0);
  return sum(objective.score(outputs, targets).to(DType::float64));
}

BatchFunction::BatchFunction(SharedExamples examples, const Recipe& recipe, Device device,
                             bool replay, Function function)
    : examples_(std::move(examples)),
      batch_size_(recipe.batch_size),
      batches_(examples_->batches(recipe, device)),
      device_(device),
      replay_(replay),
      function_(std::move(function)) {
  require(batch_size_ > 0, "the batch size must be positive, not {}", batch_size_);
}

const Tensor& BatchFunction::operator()(int64_t epoch, int64_t index) {
  batches_->select(epoch, index, size_of(index));
  Call& call = calls_[size_of(index)];
  if (!call.run) {
    call.run = [this, &call] { call.result = function_(batches_->get()); };
    if (replay_) call.run = kernels::backend_for(device_).replayable(call.run);
  }
  call.run();
  return call.result;
}

Evaluator::Evaluator(Module& network, const SharedExamples& examples, const Objective& objective,
                     int64_t batch_size, bool replay)
    : network_(network),
      count_(examples->size()),
      predicts_(objective.prediction != nullptr),
      score_(examples, {.batch_size = batch_size, .shuffle = false, .augment = false},
             device_of(network), replay, [&network, objective](const Minibatch& batch) {
               return score_batch(network, objective, batch);
             }) {}

Evaluation Evaluator::operator()(const std::function<void(int64_t)>& on_progress) {
  const NoGrad no_grad;
  const KeepModes keep_modes(network_);
  network_.eval();

  std::vector<Tensor> scores;
  for (int64_t index = 0, done = 0; done < count_; ++index) {
    scores.push_back(score_(0, index).clone());
    done += score_.size_of(index);
    if (on_progress) on_progress(done);
  }

  const std::vector<double> values = cat(scores).to_vector<double>();  // the one wait for a GPU
  auto next = values.begin();
  Evaluation result;
  for (int64_t index = 0; next != values.end(); ++index) {
    const int64_t size = score_.size_of(index);
    result.loss += *next++ * static_cast<double>(size);
    result.accuracy += *next++;
    for (int64_t i = 0; predicts_ && i < size; ++i) {
      result.predictions.push_back(static_cast<int64_t>(*next++));
    }
  }
  result.loss /= static_cast<double>(count_);
  result.accuracy /= static_cast<double>(count_);
  return result;
}

}  // namespace wick
