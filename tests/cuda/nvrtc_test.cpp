#include <array>
#include <cstring>
#include <stdexcept>
#include <string>

#include <elf.h>

#include <wick/core/formula.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/core/kernels/cuda/source.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/tests/support/random_formula.hpp>

// NVIDIA's own compiler turns formulas into machine code for an H100. That takes no card.

namespace wick::kernels::cuda {
namespace {

void check_compiles(std::string_view kernel, std::initializer_list<Argument> arguments) {
  const std::string code = compile(entry_source(kernel, arguments), 90);
  Elf64_Ehdr header{};
  REQUIRE(code.size() > sizeof(header));
  std::memcpy(&header, code.data(), sizeof(header));
  CHECK(header.e_machine == EM_CUDA);
  // The architecture is one byte of the flags, which moved with version 8 of NVIDIA's format.
  CHECK((header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff) == 90);
  CHECK(test::contains(code, ".text." + entry_name(kernel)));
}

// The two kernels of a training step that hold the activation. Only the arguments' types count.
void check_activation(const Formula& formula, DType dtype) {
  CAPTURE(formula.text());
  double anywhere = 0;
  const View x = {&anywhere, dtype, {}};
  const View partials = {&anywhere, DType::float64, {}};
  const int64_t size = 1;
  const bool quads = dtype == DType::float32;
  check_compiles(
      quads ? "normalize_quads" : "normalize",
      {formula.function()->value, x, size, size, Views{x}, 1e-5, x, Views{x}, Shape{}, x});
  check_compiles(quads ? "start_gradient_quads" : "start_gradient_sums",
                 {formula.function()->gradients, x, size, size, Views{x}, 1e-5, x, Views{x},
                  Shape{}, x, x, partials});
}

// A formula is the same code in every kernel, and `map` takes a fifth of their time to compile.
void check_formula(const Formula& formula, DType dtype) {
  CAPTURE(formula.text());
  double anywhere = 0;
  const Views x = {{&anywhere, dtype, {}}};
  for (const auto& program : {formula.function()->value, formula.function()->gradients}) {
    check_compiles("map", {program, int64_t{1}, Shape{}, Shape{}, x, x});
  }
}

TEST_CASE("every built-in compiles to sm_90") {
  for (const std::string& name : formula::builtin_names()) {
    check_formula(Formula(name), DType::float32);
  }
}

TEST_CASE("random formulas compile to sm_90") {
  Random random(0);
  for (int i = 0; i < 12; ++i) {
    const std::string text = test::random_formula(random, 3, {"x", "a", "b"});
    check_formula(Formula("x + a*b*(" + text + ") where a=1, b=2 per channel"),
                  i % 3 == 0 ? DType::float64 : DType::float32);
  }
}

TEST_CASE("the norm's kernels compile to sm_90, with and without an activation's parameters") {
  for (const char* text : {"silu", "x*sigmoid(a*x) + b*x where a=1, b=2 per channel"}) {
    for (const DType dtype : {DType::float32, DType::float64})
      check_activation(Formula(text), dtype);
  }
}

// The emulator has every kernel compiled too, but not optimised. These tiles need the most memory.
TEST_CASE("the tile kernels compile to sm_90") {
  double anywhere = 0;
  const View x = {&anywhere, DType::float32, {}};
  const View partials = {&anywhere, DType::float64, {}};
  const int64_t batch = 1;
  const Argument tiling = Argument::of_type("TilingOf<32, 32, 16, 16, 1, 8, 32, true>");
  check_compiles("convolve_tiles", {tiling, x, x, batch, x, partials});
  check_compiles("convolve_tiles_backward",
                 {tiling, x, x, batch, x, x, Views{x}, 1e-5, 1.0, x, x, x, true, x});
}

TEST_CASE("a card that NVRTC does not know gets PTX for an older one, with no fused products") {
  double anywhere = 0;
  const Views x = {{&anywhere, DType::float32, {}}};
  const auto f = formula::compile("a*b + c", {"a", "b", "c"});
  const std::array<Argument, 6> arguments = {f->value, int64_t{1}, Shape{}, Shape{}, x, x};
  const std::string ptx = compile(entry_source("map", arguments), 95);
  CHECK(test::contains(ptx, ".target sm_90"));
  CHECK(test::contains(ptx, "mul.rn.f32"));  // the driver may fuse a product that names no rounding
  CHECK(ptx.back() == '\0');
}

TEST_CASE("the names that a user typed stay out of the source") {
  const Formula formula("my_own = x*sigmoid(my_slope*x) where my_slope=1");
  const std::array<Argument, 1> arguments = {formula.function()->gradients};
  CHECK_FALSE(test::contains(entry_source("map", arguments), "my_"));
}

TEST_CASE("a kernel that does not compile is reported with the compiler's words") {
  CHECK_THROWS_WITH_AS(compile(entry_source("no_such_kernel", {}), 90),
                       doctest::Contains("no member \"no_such_kernel\""), std::runtime_error);
}

}  // namespace
}  // namespace wick::kernels::cuda
