#include <algorithm>
#include <functional>
#include <unordered_set>
#include <utility>

#include <wick/core/random.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/inspect/support.hpp>

namespace wick::inspect {
namespace {

class Summarizer : public Observer, kernels::KernelWatcher {
 public:
  Summarizer(const Module& model, std::vector<Summary::Row>& rows) : rows_(rows) {
    for (const Tensor& parameter : model.parameters()) unused_.insert(&parameter.state());
  }

  void see(const Operation& operation, Backward& /*backward*/) override {
    const Shape& shape = operation.output.shape();
    if (!rows_.empty() && rows_.back().layer == operation.layer && rows_.back().shape == shape) {
      rows_.back().operations += ", " + operation.name;
    } else {
      rows_.push_back({operation.layer, operation.name, shape});
    }
    rows_.back().flops += std::exchange(flops_, 0);
    for (const Tensor& x : operation.inputs) {
      if (x.defined() && unused_.erase(&x.state()) > 0) rows_.back().parameters += x.numel();
    }
  }

 private:
  void see(const kernels::KernelCall& call, const std::function<void()>& run) override {
    flops_ += 2 * static_cast<int64_t>(call.multiply_adds());
    run();
  }

  std::vector<Summary::Row>& rows_;
  int64_t flops_ = 0;  // since the last operation
  std::unordered_set<const TensorState*> unused_;
};

// Undoes what a forward pass changes: running statistics, and the random generator.
class Rollback {
 public:
  explicit Rollback(const Module& model) : model_(model) {
    for (const auto& [name, tensor] : model.state_dict()) {
      if (tensor.requires_grad()) continue;
      kept_.push_back(
          {name, tensor, empty_like(tensor).copy_(tensor.detach()), version_of(tensor)});
    }
  }
  ~Rollback() {
    default_random() = random_;
    // Writing to the others would spoil a graph that has saved them.
    const NamedTensors now = model_.state_dict();
    for (auto& [name, tensor, copy, version] : kept_) {
      if (version_of(tensor) != version) tensor.copy_(copy);
      // A buffer may also have been assigned another tensor.
      const auto current = std::ranges::find(now, name, &NamedTensor::name);
      if (current != now.end() && &current->tensor.state() != &tensor.state()) {
        current->tensor.state() = tensor.state();
      }
    }
  }
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;

 private:
  struct Kept {
    std::string name;
    Tensor tensor, copy;
    uint64_t version;
  };
  static uint64_t version_of(const Tensor& x) { return x.state().storage->version(); }

  const Module& model_;
  std::vector<Kept> kept_;
  Random random_ = default_random();
};

// 269722 → "269,722"
std::string with_commas(int64_t count) {
  std::string text = std::to_string(count);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace

Summary::Summary(Module& model, const Tensor& input) {
  const NoGrad no_grad;
  const Rollback rollback(model);
  Summarizer summarizer(model, rows);
  model(input);
  for (const Tensor& parameter : model.parameters()) parameters += parameter.numel();
  for (const Row& row : rows) flops += row.flops;
}

std::string Summary::table() const {
  const auto unless_zero = [](int64_t count) { return count > 0 ? with_commas(count) : ""; };
  std::vector<TableRow> lines = {{"layer", "operations", "output", "parameters", "FLOPs"}};
  for (const Row& row : rows) {
    lines.push_back({row.layer, row.operations, fmt::format("{}", row.shape),
                     unless_zero(row.parameters), unless_zero(row.flops)});
  }
  lines.push_back({"total", "", "", with_commas(parameters), with_commas(flops)});
  return format_table(lines, "lllr");
}

}  // namespace wick::inspect

std::string wick::summary(Module& model, const Tensor& input) {
  return inspect::Summary(model, input).table();
}
