#pragma once

#include <wick/core/observer.hpp>
#include <wick/core/ops/fused.hpp>
#include <wick/layers/layers.hpp>

namespace wick {

// activate(norm(conv(x)) + shortcut), as one fused operation where the activation is a formula.
// A trace or a hook wants to see each part, and gets the last two lines.
inline Tensor conv_norm_activate(const Tensor& x, Conv2d& conv, BatchNorm2d& norm, Module& activate,
                                 const Tensor& shortcut = {}) {
  const auto* activation = dynamic_cast<const Activation*>(&activate);
  const bool is_watched =
      Observer::is_watching() || conv.has_hooks() || norm.has_hooks() || activate.has_hooks();
  if (activation != nullptr && !conv.bias.defined() && !is_watched) {
    const NormTail tail = {activation->formula().function(), activation->parameters(), shortcut};
    return fused_conv_norm_activate(x, conv.weight, {conv.options().stride, conv.options().padding},
                                    norm, norm.is_training(), tail, conv.options().groups);
  }
  const Tensor z = norm(conv(x));
  return activate(shortcut.defined() ? z + shortcut : z);
}

// norm(conv(x)) + shortcut, fused in the same way.
inline Tensor conv_norm(const Tensor& x, Conv2d& conv, BatchNorm2d& norm,
                        const Tensor& shortcut = {}) {
  if (Observer::is_watching() || conv.has_hooks() || norm.has_hooks() || conv.bias.defined()) {
    return shortcut.defined() ? norm(conv(x)) + shortcut : norm(conv(x));
  }
  static const auto identity = formula::compile("x", {"x"});
  return fused_conv_norm_activate(x, conv.weight, {conv.options().stride, conv.options().padding},
                                  norm, norm.is_training(), {identity, {}, shortcut},
                                  conv.options().groups);
}

// activate(norm(x)), fused in the same way.
inline Tensor norm_activate(const Tensor& x, BatchNorm2d& norm, Activation& activate) {
  if (Observer::is_watching() || norm.has_hooks() || activate.has_hooks()) return activate(norm(x));
  return batch_norm("norm_activate", x, norm, norm.is_training(),
                    {activate.formula().function(), activate.parameters(), {}});
}

}  // namespace wick
