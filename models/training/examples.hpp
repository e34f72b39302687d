#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <wick/core/tensor.hpp>
#include <wick/models/training/recipe.hpp>

// All that training needs to know of a problem: its examples, and what makes an answer good.

namespace wick {

// Both have a row for each example.
struct Minibatch {
  Tensor inputs, targets;
};

// One way through some examples, epoch after epoch. A batch depends on the seed and its place
// alone, so a run can resume anywhere.
class Batches {
 public:
  virtual ~Batches() = default;
  // Chooses batch `index` of an epoch, which has `size` examples. All count from 0.
  virtual void select(int64_t epoch, int64_t index, int64_t size) = 0;
  // The chosen batch. A GPU may record this call and replay it, so it may only run operations.
  virtual Minibatch get() = 0;
};

// A training set, or a test set.
class Examples {
 public:
  virtual ~Examples() = default;
  virtual int64_t size() const = 0;
  // With the recipe's batch size, order and augmentation.
  virtual std::unique_ptr<Batches> batches(const Recipe& recipe, Device device) const = 0;
  // How many batches an epoch trains on. The last holds what is left over.
  virtual int64_t steps_per_epoch(int64_t batch_size) const {
    return (size() + batch_size - 1) / batch_size;
  }
  // A fixed few of them, for a quick score. Null if there is no need for one.
  virtual std::shared_ptr<const Examples> sample() const { return nullptr; }
  int64_t size_of_batch(int64_t index, int64_t batch_size) const {
    return std::min(batch_size, size() - index * batch_size);
  }
};
using SharedExamples = std::shared_ptr<const Examples>;

// Batches of `count` examples, which `gather` puts together on the CPU, given the epoch and their
// numbers.
using Rows = std::vector<int64_t>;
using Gather = std::function<Minibatch(int64_t epoch, const Rows& rows)>;
std::unique_ptr<Batches> gathered_batches(int64_t count, const Recipe& recipe, Device device,
                                          Gather gather);

// Example i is row i of both. They may have any shape, dtype and device.
SharedExamples tensor_examples(const Tensor& inputs, const Tensor& targets);

// Each function takes a network's outputs for a batch, and the batch's targets.
struct Objective {
  using Function = std::function<Tensor(const Tensor& outputs, const Tensor& targets)>;

  Function loss;  // the batch's mean
  // Each example's score, such as 1 for a right answer and 0 for a wrong one. Without this, the
  // score is the loss.
  Function score = {};
  Function prediction = {};  // a whole number for each example, for Evaluation::predictions
};

}  // namespace wick
