#pragma once

#include <string>
#include <vector>

#include <wick/core/autograd.hpp>

// The one hook through which the tools in layers/inspect watch a computation.

namespace wick {

// An operation that has just computed its result.
struct Operation {
  const std::string& name;
  const std::string& layer;  // the innermost module at work, such as "layer1.0.bn2", if any
  const Tensor& output;
  const std::vector<Tensor>& inputs;
  const Backward& backward;
};

// While one of these lives, it sees each operation of its thread, and layers are not fused.
class Observer {
 public:
  Observer();
  virtual ~Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  // `backward` is what the graph will keep. To watch the backward pass too, wrap it.
  virtual void see(const Operation& operation, Backward& backward) = 0;

  static bool is_watching();
  static void show_all(const std::string& name, const Tensor& output,
                       const std::vector<Tensor>& inputs, Backward& backward);

 private:
  Observer* next_;
};

// Watches only to keep layers from fusing.
struct Unfused final : Observer {
  void see(const Operation& /*operation*/, Backward& /*backward*/) override {}
};

// Hides operations from the observers: their own, and those inside a backward function.
class Unobserved {
 public:
  Unobserved();
  ~Unobserved();
  Unobserved(const Unobserved&) = delete;
  Unobserved& operator=(const Unobserved&) = delete;

 private:
  bool was_hidden_;
};

// Gives operations their `layer`.
class InLayer {
 public:
  explicit InLayer(std::string name);
  ~InLayer();
  InLayer(const InLayer&) = delete;
  InLayer& operator=(const InLayer&) = delete;

 private:
  std::string name_;
  const std::string* outer_;
};

}  // namespace wick
