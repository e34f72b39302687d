#include <list>

#include <wick/core/autograd.hpp>
#include <wick/core/gpu.hpp>
#include <wick/core/kernels/backend.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/tensor_state.hpp>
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
  try {
    call.run();
  } catch (const kernels::NoRoomToRecord&) {
    return (*this)(epoch, index);
  }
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

SharedExamples features_of(Module& network, Module& head, const SharedExamples& examples,
                           int64_t batch_size, const std::function<void(int64_t)>& on_progress) {
  const NoGrad no_grad;
  const KeepModes keep_modes(network);
  network.eval();
  const auto seen = std::make_shared<std::pair<Tensor, Tensor>>();
  const HookHandle hook =
      head.register_forward_hook([seen](const Tensor& x, const Tensor& y) { *seen = {x, y}; });
  const auto batches = examples->batches(
      {.batch_size = batch_size, .shuffle = false, .augment = false}, device_of(network));
  std::vector<Tensor> features;
  std::vector<Tensor> targets;
  bool suits = true;
  for (int64_t done = 0; suits && done < examples->size(); done += batch_size) {
    if (on_progress) on_progress(done);
    batches->select(0, done / batch_size, examples->size_of_batch(done / batch_size, batch_size));
    const Minibatch batch = batches->get();
    const Tensor outputs = network(batch.inputs);
    const auto& [x, y] = *seen;
    suits = view(outputs).data == view(y).data && outputs.shape() == y.shape();
    if (suits && done == 0) {  // they exist twice while they are joined
      const double each =
          static_cast<double>(x.numel() * element_size(x.dtype())) / static_cast<double>(x.size(0));
      suits = 2 * each * static_cast<double>(examples->size()) < available_memory() / 2;
    }
    if (suits)
      features.push_back(x.to(Device::cpu()).clone());  // a batch's memory may be used again
    targets.push_back(batch.targets.to(Device::cpu()).clone());
  }
  hook.remove();
  return suits ? tensor_examples(cat(features), cat(targets)) : nullptr;
}

namespace {

constexpr int64_t examples_for_statistics = 10'000;

// While this lives, a norm's running statistics are those of the last batch alone.
class ForgetfulNorm {
 public:
  explicit ForgetfulNorm(BatchNorm2d& norm)
      : norm_(norm), momentum_(norm.momentum), batches_(norm.num_batches_tracked.clone()) {
    norm.train();
    norm.momentum = 1;
    norm.running_mean.fill_(0);  // since 0 times infinity is NaN
    norm.running_var.fill_(1);
  }
  ~ForgetfulNorm() {
    norm_.momentum = momentum_;
    norm_.num_batches_tracked.copy_(batches_);
  }
  ForgetfulNorm(const ForgetfulNorm&) = delete;
  ForgetfulNorm& operator=(const ForgetfulNorm&) = delete;

 private:
  BatchNorm2d& norm_;
  double momentum_;
  Tensor batches_;
};

}  // namespace

// Each statistic becomes the mean of the batches' own, weighted by their numbers of examples.
bool recompute_norm_statistics(Module& network, const SharedExamples& examples, Recipe recipe,
                               const std::function<void()>& on_batch, bool replay) {
  std::vector<BatchNorm2d*> training_norms;
  for (const auto& [name, module] : network.named_modules()) {
    auto* norm = dynamic_cast<BatchNorm2d*>(module);
    if (norm != nullptr && norm->is_training()) training_norms.push_back(norm);
  }
  if (training_norms.empty()) return false;

  const NoGrad no_grad;
  const KeepModes keep_modes(network);
  network.eval();  // the statistics are for evaluation, where dropout is off
  std::list<ForgetfulNorm> norms;
  std::vector<Tensor> statistics;
  for (BatchNorm2d* norm : training_norms) {
    norms.emplace_back(*norm);
    statistics.insert(statistics.end(), {norm->running_mean, norm->running_var});
  }

  // The first part of a data set that is sorted by class would be no fair sample.
  if (examples->size() > examples_for_statistics) recipe.shuffle = true;
  const auto statistics_of_batch = [&](const Minibatch& batch) {
    network(batch.inputs);
    return cat(statistics).to(DType::float64) * batch.inputs.size(0);
  };
  BatchFunction statistics_of(examples, recipe, device_of(network), replay, statistics_of_batch);
  Tensor sums = zeros_like(cat(statistics).to(DType::float64));
  int64_t seen = 0;
  for (int64_t index = 0; seen < std::min(examples->size(), examples_for_statistics); ++index) {
    const int64_t size = statistics_of.size_of(index);
    if (size == 1 && seen > index) break;  // one example that is left over has no spread
    if (on_batch) on_batch();
    sums += statistics_of(0, index);
    seen += size;
  }

  const Tensor means = sums / seen;
  for (int64_t start = 0; Tensor& statistic : statistics) {
    statistic.copy_(slice(means, 0, start, start + statistic.numel()));
    start += statistic.numel();
  }
  return true;
}

Tally::Tally(Device device) : totals_(Tensor::zeros({3}, DType::float64, device)) {}

// On a GPU each kernel costs a launch however small it is, so these formulas work in place.
void Tally::add(const Objective& objective, const Tensor& loss, const Tensor& outputs,
                const Tensor& targets) {
  static const auto add = formula::compile("a + b", {"a", "b"});
  static const auto add_product = formula::compile("a + b*c", {"a", "b", "c"});
  static const auto count_finite =
      formula::compile("a + if(abs(b - c) < 1, 1, 0)", {"a", "b", "c"});
  const NoGrad no_grad;
  const Unobserved unobserved;  // bookkeeping has no place in a trace
  const Device device = totals_.device();
  const kernels::View totals = view(totals_);

  const Tensor score = total_score(objective, loss, outputs, targets);
  const Tensor mean_loss = loss.to(DType::float64);
  const Tensor count = empty_like(score).fill_(static_cast<double>(targets.size(0)));
  launch<&Backend::map>(device, add_product->value, {totals[0], view(mean_loss), view(count)},
                        {totals[0]});
  launch<&Backend::map>(device, add->value, {totals[1], view(score)}, {totals[1]});
  // The difference is 0 until a loss is not finite, and then NaN, which stops the count for good.
  launch<&Backend::map>(device, count_finite->value, {totals[2], totals[0], totals[0]},
                        {totals[2]});
}

Tally::Totals Tally::read() const {
  const std::vector<double> totals = totals_.to_vector<double>();
  return {totals[0], totals[1], static_cast<int64_t>(totals[2])};
}

void Tally::clear() { totals_.fill_(0); }

}  // namespace wick
