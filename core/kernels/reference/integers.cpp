#include <algorithm>

#include <wick/core/indexing.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/require.hpp>

namespace wick::kernels {
namespace {

int64_t evaluate_integers(formula::Primitive primitive, int64_t a, int64_t b, int64_t c,
                          int64_t d) {
  using formula::Primitive;
  const auto wrapping = static_cast<uint64_t>(a);  // a signed overflow would be undefined
  switch (primitive) {
      // clang-format off
    case Primitive::add:           return static_cast<int64_t>(wrapping + b);
    case Primitive::subtract:      return static_cast<int64_t>(wrapping - b);
    case Primitive::multiply:      return static_cast<int64_t>(wrapping * b);
    case Primitive::negate:        return static_cast<int64_t>(-wrapping);
    case Primitive::divide:        return a / b;  // the caller has a positive b
    case Primitive::min:           return std::min(a, b);
    case Primitive::max:           return std::max(a, b);
    case Primitive::if_less:       return a < b ? c : d;
    case Primitive::if_less_equal: return a <= b ? c : d;
    default:                       fail("{} does not take integers", formula::rule_of(primitive).name);
      // clang-format on
  }
}

}  // namespace

void map_integers(const formula::Program& program, const Views& inputs, const View& y) {
  std::vector<Shape> strides;
  for (const View& input : inputs) strides.push_back(broadcast_strides(input.shape, y.shape));
  std::vector<int64_t> r(program.registers());
  std::ranges::copy(program.constants, r.begin() + program.inputs);

  auto* next = y.as<int64_t>();
  for_each_index(y.shape, [&](const Shape& index) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      r[i] = inputs[i].as<int64_t>()[offset_of(index, strides[i])];
    }
    int result = program.first_result();
    for (const auto& [primitive, o] : program.instructions) {
      r[result++] = evaluate_integers(primitive, r[o[0]], r[o[1]], r[o[2]], r[o[3]]);
    }
    *next++ = r[program.outputs[0]];
  });
}

}  // namespace wick::kernels
