#pragma once

#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/core/support/text_table.hpp>

// What the tools in this folder share.

namespace wick::inspect {

// Calls read(elements) with a span of x's own element type, from any device.
template <class Read>
auto with_elements(const Tensor& x, const Read& read) {
  const Unobserved unobserved;
  const Tensor host = x.detach().to(Device::cpu());
  return with_type(x.dtype(), [&]<class T>() { return read(host.data<T>()); });
}

}  // namespace wick::inspect
