#include <array>

#include <wick/core/kernels/cpu/interpreter.hpp>
#include <wick/core/kernels/cpu/packet_math.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>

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

bool all_moderate(const float* x, int64_t count) {
  int large = 0;
  for (int64_t i = 0; i < count; ++i) large |= std::abs(x[i]) >= moderate ? -1 : 0;
  return large == 0;
}

// The value column of the table of primitives, with packets for a, b, c and d.
void execute(formula::Primitive primitive, const Operands& from, float* to, int64_t count) {
  // One look at the whole block spares sin and cos a branch for each packet. A large element can
  // therefore change its neighbours' last bits.
  const bool is_cosine = primitive == formula::Primitive::cos;
  if ((is_cosine || primitive == formula::Primitive::sin) && all_moderate(from[0], count)) {
    return apply(from, to, count, [=](Packet a, Packet, Packet, Packet) {
      return moderate_sine(a, is_cosine ? 1 : 0);
    });
  }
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
      memory_(program.registers() * block_) {
  for (int index = 0; index < program.registers(); ++index) registers_.push_back(own(index));
  // The last packets may reach past the elements, and should find harmless numbers there.
  std::fill_n(memory_.data(), program.inputs * block_, 0.0F);
  int64_t index = program.inputs;
  for (const double constant : program.constants) {
    std::fill_n(own(index++), block_, static_cast<float>(constant));
  }
}

// Copies in and out can be left out if no packet reaches past the caller's arrays, and nothing is
// read after the output has been written.
bool Interpreter::can_work_in_place(int64_t count) const {
  return count % packet_math::stride == 0 && !program_.instructions.empty() &&
         program_.outputs.size() == 1 && program_.outputs[0] == program_.registers() - 1;
}

void Interpreter::read_input(int64_t index, const float* values, int64_t count) {
  const bool in_place = can_work_in_place(count);
  if (!in_place) std::copy_n(values, count, own(index));
  registers_[index] = in_place ? values : own(index);
}

void Interpreter::run(int64_t count, float* to) {
  const bool in_place = can_work_in_place(count);
  const int64_t steps = std::max<int64_t>(std::ssize(program_.instructions), 1);
  const int64_t share = round_up(divide_up(count, steps), floats_in_line);
  Range fetched;
  auto& r = registers_;
  int result = program_.first_result();
  for (const auto& [primitive, o] : program_.instructions) {
    fetched = {fetched.end, std::min(fetched.end + share, count)};
    for (const float* stream : streams_) prefetch_after(stream, fetched);
    float* target = in_place && result == program_.outputs[0] ? to : own(result);
    packet_math::execute(primitive, {r[o[0]], r[o[1]], r[o[2]], r[o[3]]}, target, count);
    r[result++] = target;
  }
  for (const float* stream : streams_) prefetch_after(stream, {fetched.end, count});
  streams_.clear();
  if (!in_place) std::copy_n(output(0), count, to);
}

}  // namespace wick::kernels
