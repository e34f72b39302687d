#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <wick/apps/cli/profile.hpp>
#include <wick/core/kernels/launch.hpp>
#include <wick/core/support/stopwatch.hpp>

namespace wick::apps {
namespace {

// Such as "convolve 32x32x16 to 32, 3x3 /2". Images and linear layers get a row for each size.
std::string profile_row(const kernels::KernelCall& call) {
  std::string row(call.name);
  const Shape input = call.arrays.empty() ? Shape() : call.arrays[0].shape;
  if (input.size() == 4) row += fmt::format(" {}x{}x{}", input[1], input[2], input[3]);
  if (row == "linear") row += fmt::format(" {} to {}", input[1], call.arrays.back().shape[1]);
  if (const kernels::Convolution* conv = call.convolution) {
    const Shape& filters = conv->weight.shape;
    row += fmt::format(" to {}, {}x{}", filters[0], filters[2], filters[3]);
    if (conv->sliding.stride > 1) row += fmt::format(" /{}", conv->sliding.stride);
  }
  return row;
}

struct Profiler : kernels::KernelWatcher {
  void see(const kernels::KernelCall& call, const std::function<void()>& run) override {
    KernelTotals& total = totals[profile_row(call)];
    const Stopwatch stopwatch;
    run();
    total.seconds += stopwatch.seconds();
    total.calls += 1;
    total.flops += 2 * call.multiply_adds();
    total.bytes += call.bytes;
  }

  std::map<std::string, KernelTotals> totals;
};

}  // namespace

std::vector<KernelTotals> profile_kernels(const std::function<void()>& work) {
  Profiler profiler;
  work();
  std::vector<KernelTotals> rows;
  for (const auto& [name, total] : profiler.totals) rows.emplace_back(total).name = name;
  std::ranges::sort(rows, std::greater(), &KernelTotals::seconds);
  return rows;
}

}  // namespace wick::apps
