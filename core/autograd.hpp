#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <wick/core/tensor.hpp>

// Reverse-mode automatic differentiation. An operation computes its result, then hands `record` a
// function that turns the result's gradient into the gradients of its inputs:
//
//   // y = x³        dx = 3x² dy
//   Tensor cube(const Tensor& x) {
//     const Tensor value = x.detach();
//     return record("cube", value * value * value, {x}, [x = save(x)](const Tensor& dy) {
//       return Gradients{3 * *x * *x * dy};
//     });
//   }

namespace wick {

// One for each input, in order, with that input's shape. An undefined one stands for zero.
using Gradients = std::vector<Tensor>;
using Backward = std::function<Gradients(const Tensor& output_gradient)>;

// Returns `output` as a node of the graph if any input requires a gradient, and as it is otherwise.
// Inputs may be undefined. `backward` runs under NoGrad, and captures tensors through `save`.
Tensor record(std::string name, const Tensor& output, const std::vector<Tensor>& inputs,
              Backward backward);

// A tensor kept for the backward pass. It holds the elements and none of the graph, so saving an
// operation's own output makes no cycle. Reading it after the elements have changed is an error.
class Saved {
 public:
  explicit Saved(const Tensor& tensor);
  const Tensor& operator*() const;
  const Tensor* operator->() const { return &**this; }

 private:
  Tensor tensor_;
  uint64_t version_ = 0;
};

inline Saved save(const Tensor& tensor) { return Saved(tensor); }

// While one of these lives, its thread records no graph.
class NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

bool is_grad_enabled();

}  // namespace wick
