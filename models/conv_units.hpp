#pragma once

#include <memory>
#include <string>
#include <vector>

#include <wick/layers/conv_norm_activate.hpp>

namespace wick {

// A module of units z ← f(norm(conv(z)) + shortcut), whose norms and activations are named bn1,
// act1, bn2 and so on.
class ConvUnits : public Module {
 protected:
  struct Unit {
    Conv2d& conv;
    BatchNorm2d& norm;
    Activation* activate;  // null in a linear unit

    Tensor operator()(const Tensor& x, const Tensor& shortcut = {}) const {
      if (activate == nullptr) return conv_norm(x, conv, norm, shortcut);
      return conv_norm_activate(x, conv, norm, *activate, shortcut);
    }
  };

  void add_unit(const std::string& name, std::unique_ptr<Conv2d> conv, const Formula* activation) {
    const std::string number = std::to_string(units.size() + 1);
    const int64_t outputs = conv->weight.size(0);
    units.push_back(
        {static_cast<Conv2d&>(register_module(name, std::move(conv))),
         add<BatchNorm2d>("bn" + number, outputs),
         activation ? &add<Activation>("act" + number, *activation, outputs) : nullptr});
  }

  // All of them in turn. The shortcut joins the last.
  Tensor run_units(const Tensor& x, const Tensor& shortcut = {}) {
    Tensor z = x;
    for (const Unit& unit : units) z = unit(z, &unit == &units.back() ? shortcut : Tensor());
    return z;
  }

  std::vector<Unit> units;
};

}  // namespace wick
