#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include <wick/layers/module.hpp>
#include <wick/models/training/evaluate.hpp>
#include <wick/models/training/examples.hpp>

// Passes over examples: what training, scoring and measuring the norms have in common.

namespace wick {

// A function of batches that reads nothing back. With `replay`, a GPU records it once for each size
// of batch, and then runs it without the host.
class BatchFunction {
 public:
  using Function = std::function<Tensor(const Minibatch&)>;

  BatchFunction(SharedExamples examples, const Recipe& recipe, Device device, bool replay,
                Function function);
  BatchFunction(const BatchFunction&) = delete;
  BatchFunction& operator=(const BatchFunction&) = delete;

  int64_t size_of(int64_t index) const { return examples_->size_of_batch(index, batch_size_); }
  // The result for batch `index` of an epoch, which a later call may overwrite.
  const Tensor& operator()(int64_t epoch, int64_t index);

 private:
  struct Call {
    std::function<void()> run;
    Tensor result;
  };

  SharedExamples examples_;
  int64_t batch_size_;
  std::unique_ptr<Batches> batches_;
  Device device_;
  bool replay_;
  Function function_;
  std::map<int64_t, Call> calls_;  // by batch size
};

// Scores a network in evaluation mode, as often as its weights change. Between calls a GPU keeps
// the examples and the recorded batches.
class Evaluator {
 public:
  Evaluator(Module& network, const SharedExamples& examples, const Objective& objective,
            int64_t batch_size, bool replay);

  // `on_progress` hears how many examples are done.
  Evaluation operator()(const std::function<void(int64_t)>& on_progress = {});

 private:
  Module& network_;
  int64_t count_;
  bool predicts_;
  BatchFunction score_;
};

// The examples as `head` is given them in evaluation mode. It is null unless the network's output
// is that module's, and they fit in memory. `on_progress` hears how many are done.
SharedExamples features_of(Module& network, Module& head, const SharedExamples& examples,
                           int64_t batch_size,
                           const std::function<void(int64_t)>& on_progress = {});

// A batch norm's running statistics are an average over past steps, so they describe weights that
// the network no longer has. This replaces them with the statistics of the present weights (Wu and
// Johnson, 2021), measured on the first 10,000 or so examples as the recipe serves them. Norms that
// are in evaluation mode are frozen, and keep theirs. It returns whether there were others.
bool recompute_norm_statistics(Module& network, const SharedExamples& examples, Recipe recipe,
                               const std::function<void()>& on_batch, bool replay);

// Sums over training steps. They stay on the device until they are read.
class Tally {
 public:
  struct Totals {
    double loss = 0;  // summed over examples, as a short last batch must count for less
    double score = 0;
    int64_t finite_steps = 0;  // before the first whose loss was not finite
  };

  explicit Tally(Device device = {});
  // `loss` is the batch's mean.
  void add(const Objective& objective, const Tensor& loss, const Tensor& outputs,
           const Tensor& targets);
  Totals read() const;
  void clear();

 private:
  Tensor totals_;  // the three of them, in float64
};

}  // namespace wick
