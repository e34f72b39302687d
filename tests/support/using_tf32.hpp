#pragma once

#include <wick/core/gpu.hpp>

namespace wick::test {

// Sets the precision while this lives. With TF32, a convolution takes the emulator a third of the
// time.
struct UsingTf32 {
  Tf32 before = get_tf32();
  explicit UsingTf32(Tf32 where = Tf32::everywhere) { set_tf32(where); }
  ~UsingTf32() { set_tf32(before); }
};

}  // namespace wick::test
