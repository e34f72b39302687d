#include <array>

#include <wick/core/kernels/cpu/interpreter.hpp>
#include <wick/core/kernels/cpu/packet_math.hpp>

namespace wick::kernels {
namespace packet_math {
namespace {

using Operands = std::array<const float*, formula::max_operands>;

// A function like exp is one long chain of steps that each wait for the last. The processor stays
// busy only if the compiler weaves several chains together.
constexpr int packets_at_once = 4;
constexpr int64_t stride = packets_at_once * lanes;

template <class Value>
[[gnu::flatten]] void apply(Operands from, float* to, int64_t count, const Value& value) {
  for (int64_t first = 0; first < count; first += stride) {
    std::array<Packet, packets_at_once> results;
#pragma GCC unroll 4
    for (int k = 0; k < packets_at_once; ++k) {
      const int64_t i = first + k * lanes;
      results[k] =
          value(load(from[0] + i), load(from[1] + i), load(from[2] + i), load(from[3] + i));
    }
#pragma GCC unroll 4
    for (int k = 0; k < packets_at_once; ++k) store(to + first + k * lanes, results[k]);
  }
}

// The value column of the table of primitives, with packets for a, b, c and d.
void execute(formula::Primitive primitive, const Operands& from, float* to, int64_t count) {
  switch (primitive) {
#define WICK_CASE(name, operands, value, derivative)                                \
  case formula::Primitive::name:                                                    \
    return apply(from, to, count,                                                   \
                 [](Packet a, [[maybe_unused]] Packet b, [[maybe_unused]] Packet c, \
                    [[maybe_unused]] Packet d) -> Packet { return value; });
    WICK_PRIMITIVES(WICK_CASE)
#undef WICK_CASE
  }
}

}  // namespace
}  // namespace packet_math

Interpreter::Interpreter(const formula::Program& program, int64_t block)
    : program_(program),
      block_(round_up(block, packet_math::stride)),
      registers_(program.registers() * block_) {
  // The last packets may reach past the elements, and should find harmless numbers there.
  std::fill(at(0), at(program.inputs), 0.0F);
  int64_t index = program.inputs;
  for (const double constant : program.constants) {
    std::fill_n(at(index++), block_, static_cast<float>(constant));
  }
}

void Interpreter::run(int64_t count) const {
  int64_t result = program_.first_result();
  for (const auto& [primitive, o] : program_.instructions) {
    packet_math::execute(primitive, {at(o[0]), at(o[1]), at(o[2]), at(o[3])}, at(result++), count);
  }
}

}  // namespace wick::kernels
