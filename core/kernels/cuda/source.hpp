#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <wick/core/kernels/arguments.hpp>
#include <wick/core/support/checksum.hpp>

// The kernels are function templates in device/. To call one, the host writes an entry point whose
// parameters have the types of its own arguments. For fill(0.5, y.numel(), y) that is
//
//   extern "C" __global__ void wick_fill(double const a0, int64_t const a1, float* const a2) {
//     fill(a0, a1, a2);
//   }
//
// So the compiler checks each call and deduces the dtype, and a formula is inlined into the kernel
// that uses it. The source is made of types and numbers alone, never of text that a user typed.

namespace wick::kernels::cuda {

constexpr int block_size = 256;

// Either a value that is sent with each launch, or a constant that is written into the source.
struct Argument {
  Argument(bool flag) : Argument(int64_t{flag}) {}
  Argument(int64_t number);
  Argument(double number);
  Argument(const View& view);  // a pointer to its elements, or the constant nullptr
  // Each becomes a List.
  Argument(const std::vector<int64_t>& numbers);
  Argument(const std::vector<double>& numbers);
  Argument(const Views& views);
  // A constant of an empty type, whose run(inputs, outputs) computes one element.
  Argument(const formula::Program& program);
  // A constant of an empty type in device/, whose template arguments tell the compiler sizes.
  static Argument of_type(std::string_view name);

  std::string type;
  std::vector<int64_t> words;  // the value, laid out as on the card

  std::string constant;
  std::string definition;  // of the constant's type
};

std::string entry_name(std::string_view kernel);
std::string entry_source(std::string_view kernel, std::span<const Argument> arguments);

// The file in device/ that defines a kernel, as an #include names it. Each kernel is compiled with
// that file alone, which saves the time to read the others.
std::string_view header_of(std::string_view kernel);

// Machine code for a card, where `architecture` is 90 for sm_90. This needs no card or driver.
// For a card that NVRTC does not know, it is PTX, which the driver compiles as it loads it.
std::string compile(const std::string& source, int architecture);

// The same, but kept on disk for later starts, since a kernel can take NVRTC seconds.
std::string compile_cached(const std::string& source, int architecture,
                           const std::string& card_name);

// All that a kernel's code depends on, apart from its entry point.
Checksum key_of_code(int architecture, const std::string& card_name);

// What `make` returned for this key, in this process or an earlier one. An entry that is missing or
// damaged is made again, and without a folder that can be written, so is every entry.
//
// The folder is $WICK_KERNEL_CACHE, else $XDG_CACHE_HOME/wick/kernels, else ~/.cache/wick/kernels.
std::string cached_on_disk(const Checksum& key, const std::function<std::string()>& make);

}  // namespace wick::kernels::cuda
