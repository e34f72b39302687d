#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include <wick/core/kernels/cuda/kernels.hpp>

namespace wick::kernels::cuda {
namespace {

// Launches a kernel of device/attention.cuh, with threads for so many tokens of each head.
void launch_heads(Stream& stream, std::string_view kernel, const Attention& sizes, int64_t tokens,
                  const std::vector<Strided>& arrays, const View& summaries) {
  const auto [batch, heads, queries, keys, key_width, value_width, scale, is_causal] = sizes;
  Views starts;
  Shape strides;
  bool in_registers = key_width == value_width && (key_width == 32 || key_width == 64);
  for (const auto& [array, steps, offset] : arrays) {
    starts.push_back({array.as<float>() + offset, DType::float32, {}});
    strides.insert(strides.end(), steps.begin(), steps.begin() + 3);
    in_registers &= (offset | steps[0] | steps[1] | steps[2]) % 4 == 0;  // as quads need
  }
  // Small blocks spread a small batch over more of the card.
  constexpr unsigned threads = 64;
  const Grid grid = {
      .blocks = {static_cast<unsigned>((batch * heads * tokens + threads - 1) / threads),
                 static_cast<unsigned>((std::max(key_width, value_width) + 31) / 32)},
      .threads = {threads}};
  stream.launch(kernel, grid,
                {Argument::of_type(fmt::format("HeadWidth<{}>", in_registers ? key_width : 0)),
                 starts, strides, Shape{batch, heads, queries, keys, key_width, value_width}, scale,
                 is_causal, summaries});
}

}  // namespace

void CudaBackend::attend(const Attention& sizes, const AttentionInputs& x, const Strided& y) {
  launch_heads(*this, "attend", sizes, sizes.queries, {x.query, x.key, x.value, y}, {});
}

// A sum over the keys and a sum over the queries, which one kernel could only do with atomic
// additions, in a different order each time.
void CudaBackend::attend_backward(const Attention& sizes, const AttentionInputs& x,
                                  const Strided& dy, const AttentionInputs& dx) {
  const std::vector<Strided> arrays = {x.query, x.key, x.value, dy, dx.query, dx.key, dx.value};
  const Temporary summaries(*this, DType::float32, {sizes.batch, sizes.heads, sizes.queries, 3});
  launch_heads(*this, "attend_backward_queries", sizes, sizes.queries, arrays, summaries.view());
  launch_heads(*this, "attend_backward_keys", sizes, sizes.keys, arrays, summaries.view());
}

}  // namespace wick::kernels::cuda
