#include <cstring>
#include <map>

#include <wick/core/kernels/sampling.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/models/training/examples.hpp>

namespace wick {
namespace {

// y[i] = x[rows[i]], on the CPU and for any dtype.
Tensor copy_of_rows(const Tensor& x, const Rows& rows) {
  Shape shape = x.shape();
  shape[0] = std::ssize(rows);
  const Tensor y = Tensor::empty(shape, x.dtype());
  const int64_t bytes = x.numel() / x.size(0) * element_size(x.dtype());
  const char* from = view(x).as<char>();
  for (char* to = view(y).as<char>(); const int64_t row : rows) {
    std::memcpy(to, from + row * bytes, bytes);
    to += bytes;
  }
  return y;
}

class GatheredBatches final : public Batches {
 public:
  GatheredBatches(int64_t count, const Recipe& recipe, Device device, Gather gather)
      : count_(count),
        gather_(std::move(gather)),
        batch_size_(recipe.batch_size),
        sampling_{.seed = static_cast<uint64_t>(recipe.seed), .shuffle = recipe.shuffle},
        device_(device) {}

  void select(int64_t epoch, int64_t index, int64_t size) override {
    Rows rows(size);
    for (int64_t position = epoch * count_ + index * batch_size_; int64_t& row : rows) {
      row = kernels::sample_at(position++, count_, sampling_).image;
    }
    const Minibatch batch = gather_(epoch, rows);
    // A replayed step reads the memory that it was recorded with, so each size keeps its own.
    chosen_ = &by_size_[size];
    for (const auto part : {&Minibatch::inputs, &Minibatch::targets}) {
      const Tensor values = (batch.*part).to(device_);
      if ((chosen_->*part).defined()) {
        (chosen_->*part).copy_(values);
      } else {
        chosen_->*part = values;
      }
    }
  }
  Minibatch get() override { return *chosen_; }

 private:
  int64_t count_;
  Gather gather_;
  int64_t batch_size_;
  kernels::Sampling sampling_;
  Device device_;
  std::map<int64_t, Minibatch> by_size_;
  Minibatch* chosen_ = nullptr;
};

class TensorExamples final : public Examples {
 public:
  explicit TensorExamples(Minibatch all) : all_(std::move(all)) {}
  int64_t size() const override { return all_.inputs.size(0); }
  std::unique_ptr<Batches> batches(const Recipe& recipe, Device device) const override {
    return gathered_batches(size(), recipe, device, [all = all_](int64_t, const Rows& rows) {
      return Minibatch{copy_of_rows(all.inputs, rows), copy_of_rows(all.targets, rows)};
    });
  }

 private:
  Minibatch all_;
};

}  // namespace

std::unique_ptr<Batches> gathered_batches(int64_t count, const Recipe& recipe, Device device,
                                          Gather gather) {
  return std::make_unique<GatheredBatches>(count, recipe, device, std::move(gather));
}

SharedExamples tensor_examples(const Tensor& inputs, const Tensor& targets) {
  require(inputs.dim() > 0 && targets.dim() > 0 && inputs.size(0) == targets.size(0),
          "the inputs are {} and the targets {}, but both need a row for each example",
          inputs.shape(), targets.shape());
  require(inputs.numel() > 0 && targets.numel() > 0,
          "there is nothing to learn from: the inputs are {} and the targets {}", inputs.shape(),
          targets.shape());
  return std::make_shared<TensorExamples>(
      Minibatch{inputs.detach().to(Device::cpu()), targets.detach().to(Device::cpu())});
}

}  // namespace wick
