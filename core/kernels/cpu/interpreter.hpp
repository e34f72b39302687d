#pragma once

#include <wick/core/formula/program.hpp>
#include <wick/core/kernels/cpu/packet.hpp>

namespace wick::kernels {

// Runs a formula one instruction at a time over a block of elements. Choosing an instruction costs
// little beside running it on a whole block, and the blocks stay in the first-level cache, so a
// typed formula needs no compiler to be about as fast as a kernel written for it.
class Interpreter {
 public:
  // Longer blocks are slower, because their fetches from memory come in larger bursts.
  static constexpr int64_t usual_block = 256;

  Interpreter(const formula::Program& program, int64_t block);

  // The caller fills in an input, which keeps its values from one run to the next, or else says
  // before each run where its values are.
  float* input(int64_t index) const { return own(index); }
  void read_input(int64_t index, const float* values, int64_t count);

  // The next run fetches a later block of this array, some of it before each instruction. Memory
  // and arithmetic then work at the same time.
  void fetch_after(const float* block) { streams_.push_back(block); }

  // Writes the first output to `to`, which may be where an input is.
  void run(int64_t count, float* to);
  const float* output(int64_t index) const { return registers_[program_.outputs[index]]; }

 private:
  float* own(int64_t index) const { return memory_.data() + index * block_; }
  bool can_work_in_place(int64_t count) const;

  const formula::Program& program_;
  int64_t block_;
  Scratch memory_;
  std::vector<const float*> registers_;  // each in `memory_` or in the caller's arrays
  std::vector<const float*> streams_;    // for the next run to fetch
};

}  // namespace wick::kernels
