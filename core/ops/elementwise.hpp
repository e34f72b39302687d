#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include <wick/core/formula/program.hpp>
#include <wick/core/ops/support.hpp>

namespace wick {

// Records f of tensors that broadcast. The caller has seen to it that they share a device and a
// dtype, which is floating or int64.
Tensor elementwise(const char* name, const std::shared_ptr<const formula::Function>& f,
                   const std::vector<Tensor>& inputs);

// A formula as a template argument, so that each is compiled once, at its first use.
template <size_t size>
struct FormulaText {
  std::array<char, size> characters;
  constexpr FormulaText(const char (&text)[size]) : characters(std::to_array(text)) {}
};

// The same for a formula whose variables are a, b and c, or the first of them.
template <FormulaText expression>
Tensor elementwise(const char* name, const std::vector<Tensor>& inputs) {
  static const auto f = [&] {
    std::vector<std::string> variables = {"a", "b", "c"};
    variables.resize(inputs.size());
    return formula::compile(expression.characters.data(), variables);
  }();
  return elementwise(name, f, inputs);
}

// The operands as tensors of one dtype: that of the floating tensors among them, or else float32
// if a number is floating, or else `otherwise`. Numbers alone go to the device of `beside`.
std::vector<Tensor> promoted(const char* name, const std::vector<TensorOrNumber>& operands,
                             DType otherwise = DType::int64, const Tensor& beside = {});

}  // namespace wick
