#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <wick/core/autograd.hpp>

// The hooks through which the tools in layers/inspect, and export, watch a computation.

namespace wick {

class Formula;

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

// An operation's argument that is no tensor, such as {"stride", 2}.
struct Attribute {
  std::string_view name;
  std::variant<int64_t, double, std::vector<int64_t>, const Formula*> value;

  bool operator==(const Attribute&) const = default;
};

class Tracer;

// An operation's one description of itself, which lives while it runs. It returns its output
// through `record`, or through `result` if other operations made it and know its gradient.
class Call {
 public:
  Call(const char* operation, std::vector<Tensor> tensors, std::vector<Attribute> others = {});
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Tensor record(const Tensor& output, Backward backward) const;
  Tensor result(Tensor output) const;

  const char* name;
  std::vector<Tensor> inputs;  // optional ones may be undefined
  std::vector<Attribute> attributes;

 private:
  Tracer* tracer_ = nullptr;
};

// An observer that sees whole calls, and nothing of how they are computed. Only the operations that
// have no Call reach its `see`.
class Tracer : public Observer {
 public:
  Tracer();
  ~Tracer() override;

  virtual void see_call(const Call& call, const Tensor& output) = 0;
  // The program takes x's elements out of the tensor, where a trace cannot follow them.
  virtual void see_read(const Tensor& x, const std::string& layer) = 0;

 private:
  Tracer* outer_;
};

void trace_read(const Tensor& x);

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
