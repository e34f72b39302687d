#pragma once

#include <wick/core/gpu.hpp>

namespace wick::test {

// TF32 is on while this lives. A convolution then takes the emulator a third of the time.
struct UsingTf32 {
  bool before = get_tf32();
  UsingTf32() { set_tf32(true); }
  ~UsingTf32() { set_tf32(before); }
};

}  // namespace wick::test
