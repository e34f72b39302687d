#pragma once

#include <wick/core/device.hpp>

namespace wick::test {

// Where the tests put their tensors and modules. A test program's --device=cuda sets it.
inline Device device;

}  // namespace wick::test
