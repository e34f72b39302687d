#pragma once

#include <wick/core/formula/program.hpp>
#include <wick/core/kernels/cpu/packet.hpp>

namespace wick::kernels {

// Runs a formula one instruction at a time over a block of elements. Choosing an instruction costs
// little beside running it on a whole block, and the blocks stay in the first-level cache, so a
// typed formula needs no compiler to be about as fast as a kernel written for it.
class Interpreter {
 public:
  static constexpr int64_t usual_block = 256;

  Interpreter(const formula::Program& program, int64_t block);

  // The caller fills in the inputs, which keep their values from one run to the next.
  float* input(int64_t index) const { return at(index); }
  void run(int64_t count) const;
  const float* output(int64_t index) const { return at(program_.outputs[index]); }

 private:
  float* at(int64_t index) const { return registers_.data() + index * block_; }

  const formula::Program& program_;
  int64_t block_;
  Scratch registers_;
};

}  // namespace wick::kernels
