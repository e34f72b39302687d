#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <wick/core/tensor.hpp>

namespace wick {

class Module;

struct NamedModule {
  std::string name;
  Module* module;
};

using ForwardHook = std::function<void(const Tensor& input, const Tensor& output)>;

// A hook stays until remove() is called on its handle.
struct HookHandle {
  std::shared_ptr<ForwardHook> hook;
  void remove() const { *hook = nullptr; }
};

// A part of a network. It owns its parameters and the modules inside it, and knows them by name:
//
//   struct Perceptron : Module {
//     Linear& hidden = add<Linear>("hidden", 2, 16);
//     Linear& output = add<Linear>("output", 16, 1);
//     Tensor forward(const Tensor& x) override { return output(relu(hidden(x))); }
//   };
class Module {
 public:
  Module();
  virtual ~Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // A module with other inputs, such as a recurrent cell, declares a function of its own instead.
  virtual Tensor forward(const Tensor& x);
  Tensor operator()(const Tensor& x);

  // Has module(x) call `hook` after forward(x).
  HookHandle register_forward_hook(ForwardHook hook);
  // A hook only watches, so one that returns another output does not compile.
  template <class Hook>
    requires std::is_same_v<std::invoke_result_t<Hook, const Tensor&, const Tensor&>, Tensor>
  HookHandle register_forward_hook(Hook hook) = delete;
  bool has_hooks() const;

  // These include the modules inside, under names such as "layer1.0.conv1.weight". The tensors are
  // the module's own, not copies.
  std::vector<Tensor> parameters() const;
  NamedTensors named_parameters() const;
  NamedTensors state_dict() const;  // parameters and buffers

  // This module, whose name is empty, and then every module inside it, such as "layer1.0.conv1".
  std::vector<NamedModule> named_modules();

  // Copies values in, from any dtype and device. If any tensor is missing, unexpected or misshapen,
  // the error lists them and nothing changes. Only num_batches_tracked may be absent.
  void load_state_dict(const NamedTensors& state);

  // A new module is in training mode.
  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const { return training_; }

  // Convert in place; a dtype applies to floating tensors only. Make the optimizer afterwards.
  void to(DType dtype);
  void to(Device device);

  void zero_grad();

  // What save_weights writes beside the tensors. wick's models name themselves and their
  // activation.
  std::map<std::string, std::string> metadata;

 protected:
  // A parameter is learned. A buffer is saved with the parameters, if it is `persistent`, and has
  // no gradient. Keep the result as a member: assigning to that replaces the registered tensor.
  Tensor register_parameter(std::string name, Tensor tensor);
  Tensor register_buffer(std::string name, Tensor tensor, bool persistent = true);
  Module& register_module(std::string name, std::unique_ptr<Module> module);

  // Constructs a module and registers it.
  template <class M, class... Args>
  M& add(std::string name, Args&&... args) {
    return static_cast<M&>(
        register_module(std::move(name), std::make_unique<M>(std::forward<Args>(args)...)));
  }
  // Options in braces have no type for the template above to deduce.
  template <class M>
  M& add(std::string name, int64_t inputs, int64_t outputs, int64_t size,
         const typename M::Options& options) {  // NOLINT(readability-redundant-typename): Clang 14
    return static_cast<M&>(
        register_module(std::move(name), std::make_unique<M>(inputs, outputs, size, options)));
  }

 private:
  struct Child {
    std::string name;
    std::unique_ptr<Module> module;
  };

  // Each takes in one more Registration::Kind.
  enum class Listed { parameters, saved, all };

  std::string path() const;
  const Module& outermost() const { return parent_ ? parent_->outermost() : *this; }
  void join_network(uint64_t network);
  void require_unused(const std::string& name) const;
  void require_registered_in(const Module& caller) const;
  static void require_known_order(const Tensor& x);
  Tensor register_tensor(Registration registration, Tensor tensor);
  NamedTensors collect(Listed listed, const std::string& prefix = "") const;

  std::vector<std::shared_ptr<Registration>> tensors_;
  std::vector<std::shared_ptr<ForwardHook>> hooks_;
  std::vector<Child> children_;
  const Module* parent_ = nullptr;
  uint64_t birth_;  // counts up from one new module to the next
  bool training_ = true;
};

}  // namespace wick
