#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <wick/core/tensor.hpp>

namespace wick {

class Module;

struct NamedModule {
  std::string name;
  Module* module;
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
  Module() = default;
  virtual ~Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // A module with other inputs, such as a recurrent cell, declares a function of its own instead.
  virtual Tensor forward(const Tensor& x);
  Tensor operator()(const Tensor& x);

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

 protected:
  // A parameter is learned. A buffer is saved with the parameters, and has no gradient.
  Tensor register_parameter(std::string name, Tensor tensor);
  Tensor register_buffer(std::string name, Tensor tensor);
  Module& register_module(std::string name, std::unique_ptr<Module> module);

  // Constructs a module and registers it.
  template <class M, class... Args>
  M& add(std::string name, Args&&... args) {
    return static_cast<M&>(
        register_module(std::move(name), std::make_unique<M>(std::forward<Args>(args)...)));
  }

 private:
  struct Child {
    std::string name;
    std::unique_ptr<Module> module;
  };

  std::string path() const;
  void require_unused(const std::string& name) const;
  void collect(const std::string& prefix, bool with_buffers, NamedTensors& found) const;

  NamedTensors parameters_;
  NamedTensors buffers_;
  std::vector<Child> children_;
  const Module* parent_ = nullptr;
  bool training_ = true;
};

}  // namespace wick
