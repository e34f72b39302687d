#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include <wick/core/tensor.hpp>

namespace wick {

// Moves parameters against their gradients. The parameters share a device and a dtype.
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  // Updates each parameter that has a gradient.
  virtual void step() = 0;
  void zero_grad();

  double lr() const { return setting("lr"); }
  void set_lr(double lr);

  // Gives some of the parameters a weight decay of their own.
  void set_weight_decay(const std::vector<Tensor>& parameters, double weight_decay);

  // What the optimizer remembers, under names such as "3.exp_avg" for the fourth parameter. Those
  // tensors are its own, not copies. Its settings are there too, such as "lr", "beta1" and, with a
  // value for each parameter, "weight_decay". Loading keeps a setting that the state lacks.
  NamedTensors state_dict() const;
  void load_state_dict(const NamedTensors& state);

 protected:
  struct Slot {
    Tensor parameter;
    double weight_decay = 0;
    NamedTensors state;
  };

  Optimizer(const std::vector<Tensor>& parameters, double lr, double weight_decay);

  // A number that is saved with the state. It is at least 0, and below `limit`.
  void add_setting(const std::string& name, double value, double limit = unlimited);
  double setting(const std::string& name) const { return settings_.at(name).value; }

  std::vector<Slot>& slots() { return slots_; }
  // What a step updates. Each slot's state must begin with a tensor like its parameter.
  std::vector<const Slot*> slots_with_gradients() const;
  // The rate as one float64 beside the parameters, where a replayed GPU step can read it.
  const Tensor& lr_tensor() const { return lr_tensor_; }

 private:
  static constexpr double unlimited = std::numeric_limits<double>::infinity();
  struct Setting {
    double value, limit;
  };

  std::vector<Slot> slots_;
  std::map<std::string, Setting> settings_;
  Tensor lr_tensor_;
};

// Scales the gradients so that their joint Euclidean norm is at most `max_norm`, and returns the
// norm that they had. It stays on their device, so a replayed GPU step can do this.
Tensor clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm);

}  // namespace wick
