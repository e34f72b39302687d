#include <list>

#include <wick/core/autograd.hpp>
#include <wick/models/training/precise_norm.hpp>
#include <wick/models/training/support.hpp>

namespace wick {
namespace {

constexpr int64_t images_for_statistics = 10'000;

// Borrows a norm's own averaging, and gives its momentum and its counter back afterwards.
class AveragingNorm {
 public:
  explicit AveragingNorm(BatchNorm2d& norm)
      : norm_(norm), momentum_(norm.momentum), batches_(norm.num_batches_tracked.item()) {
    norm.train();
    norm.running_mean.fill_(0);
    norm.running_var.fill_(1);
  }
  ~AveragingNorm() {
    norm_.momentum = momentum_;
    norm_.num_batches_tracked.fill_(batches_);
  }
  AveragingNorm(const AveragingNorm&) = delete;
  AveragingNorm& operator=(const AveragingNorm&) = delete;

  void weight_next_batch(double share) { norm_.momentum = share; }

 private:
  BatchNorm2d& norm_;
  double momentum_;
  double batches_;
};

}  // namespace

// running ← (1 − m)·running + m·batch is the mean over all batches so far, if m is the newest
// batch's share of their images.
void recompute_norm_statistics(Module& network, const Dataset& images,
                               const Normalization& normalization, LoaderOptions options,
                               const std::function<void()>& on_batch) {
  std::vector<BatchNorm2d*> training_norms;
  for (const auto& [name, module] : network.named_modules()) {
    auto* norm = dynamic_cast<BatchNorm2d*>(module);
    if (norm != nullptr && norm->is_training()) training_norms.push_back(norm);
  }
  if (training_norms.empty()) return;

  const NoGrad no_grad;
  const KeepModes keep_modes(network);
  network.eval();  // the statistics are for evaluation, where dropout is off
  std::list<AveragingNorm> norms;
  for (BatchNorm2d* norm : training_norms) norms.emplace_back(*norm);

  // The first part of a data set that is sorted by class would be no fair sample.
  if (images.size() > images_for_statistics) options.shuffle = true;
  DataLoader loader(images, normalization, options);
  int64_t seen = 0;
  for (int64_t step = 0; step < steps_without_lone_image(loader) && seen < images_for_statistics;
       ++step) {
    if (on_batch) on_batch();
    const Tensor batch = loader.next().images;
    seen += batch.size(0);
    for (AveragingNorm& norm : norms) {
      norm.weight_next_batch(static_cast<double>(batch.size(0)) / static_cast<double>(seen));
    }
    network(batch);
  }
}

}  // namespace wick
