#pragma once

#include <wick/core/tensor.hpp>

namespace wick {

// Copies each tensor of `source` into the one of the same name in `target`. Unless names and shapes
// all match, nothing is copied, and the error lists what differs from `owner`. A tensor that
// `target` has under several names needs only one of them, and may not get two different values.
void copy_by_name(const NamedTensors& source, const NamedTensors& target, const char* owner);

}  // namespace wick
