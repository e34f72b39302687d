#include <list>

#include <wick/core/autograd.hpp>
#include <wick/core/ops.hpp>
#include <wick/models/training/passes.hpp>
#include <wick/models/training/support.hpp>

namespace wick {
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
void recompute_norm_statistics(Module& network, const SharedExamples& examples, Recipe recipe,
                               const std::function<void()>& on_batch, bool replay) {
  std::vector<BatchNorm2d*> training_norms;
  for (const auto& [name, module] : network.named_modules()) {
    auto* norm = dynamic_cast<BatchNorm2d*>(module);
    if (norm != nullptr && norm->is_training()) training_norms.push_back(norm);
  }
  if (training_norms.empty()) return;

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
}

}  // namespace wick
