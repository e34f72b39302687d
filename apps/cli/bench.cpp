#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <sys/resource.h>

#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/run/timing.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/launch.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

struct BenchFlags {
  ShapeFlags shape;
  int64_t steps = 20;
  bool eval = false;
  bool profile = false;
};

// The median, which other work on the machine disturbs less than the mean. A GPU is waited for
// once in several steps, so that it works ahead as it does in training.
double median_seconds(TimedSteps& timed, int64_t steps, Device device) {
  const int64_t steps_per_wait = device.is_cpu() ? 1 : 10;
  Progress progress(terminal(), "bench", steps, "steps");
  std::vector<double> seconds;
  for (int64_t done = 0; done < steps; done += steps_per_wait) {
    const int64_t count = std::min(steps_per_wait, steps - done);
    seconds.push_back(timed.seconds_per_step(count));
    progress.update(done + count);
  }
  std::ranges::sort(seconds);
  return (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
}

double peak_memory_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<double>(usage.ru_maxrss) / 1024 / 1024;  // bytes there, and KiB elsewhere
#else
  return static_cast<double>(usage.ru_maxrss) / 1024;
#endif
}

// The calls of one kernel on one size.
struct KernelTotals {
  std::string name;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  // for a convolution, those of the direct method
  double bytes = 0;  // each large array counted once for reading and once for writing
};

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
  std::map<std::string, KernelTotals> totals;

 private:
  void see(const kernels::KernelCall& call, const std::function<void()>& run) override {
    KernelTotals& total = totals[profile_row(call)];
    const Stopwatch stopwatch;
    run();
    total.seconds += stopwatch.seconds();
    total.calls += 1;
    total.flops += 2 * call.multiply_adds();
    total.bytes += call.bytes;
  }
};

// Runs `work` with a stopwatch around each CPU kernel. The slowest come first.
std::vector<KernelTotals> profile_kernels(const std::function<void()>& work) {
  Profiler profiler;
  work();
  std::vector<KernelTotals> rows;
  for (const auto& [name, total] : profiler.totals) rows.emplace_back(total).name = name;
  std::ranges::sort(rows, std::greater(), &KernelTotals::seconds);
  return rows;
}

// Adds a step's profile to both forms of the result.
void add_profile(TimedSteps& timed, int64_t steps, Json& json, std::string& text) {
  const Stopwatch stopwatch;
  std::vector<KernelTotals> kernels = profile_kernels([&] { timed.seconds_per_step(steps); });
  const double total = stopwatch.seconds();
  KernelTotals rest{.name = "everything else", .seconds = total};
  for (const KernelTotals& kernel : kernels) rest.seconds -= kernel.seconds;
  kernels.push_back(rest);

  const auto blank_if_zero = [](double x) { return x > 0 ? fmt::format("{:.1f}", x) : ""; };
  std::vector<TableRow> table = {
      {"kernel, input size", "calls", "ms/step", "share", "GFLOP/s", "GB/s"}};
  Json rows = Json::array();
  for (const auto& [name, calls, seconds, flops, bytes] : kernels) {
    const double ms = 1e3 * seconds / static_cast<double>(steps);
    table.push_back({name, calls > 0 ? std::to_string(calls / steps) : "",
                     fmt::format("{:.2f}", ms), fmt::format("{:.1f}%", 100 * seconds / total),
                     blank_if_zero(flops / seconds / 1e9), blank_if_zero(bytes / seconds / 1e9)});
    rows.push_back(Json::object({{"kernel", name},
                                 {"calls_per_step", calls / steps},
                                 {"ms_per_step", ms},
                                 {"share", seconds / total},
                                 {"gflops", flops / seconds / 1e9},
                                 {"gigabytes_per_second", bytes / seconds / 1e9}}));
  }

  const double peak = kernels::measure_peak_flops() / 1e9;
  const double memory = kernels::measure_memory_bytes_per_second() / 1e9;
  table.push_back({"this machine's peak", "", "", "", blank_if_zero(peak), blank_if_zero(memory)});
  text += "\n" + format_table(table, "lr") +
          "\nConvolutions count the direct method's operations, so Winograd's can pass the peak.\n"
          "GB/s can pass main memory's rate where arrays fit in the cache.\n";
  json.update({{"profile", rows}, {"peak_gflops", peak}, {"peak_gigabytes_per_second", memory}});
}

void bench(const Command& command, const BenchFlags& flags) {
  const Device device = flags.profile && !command.chose_device() ? Device::cpu() : command.device();
  require(!flags.profile || (device.is_cpu() && get_kernels() == Kernels::fast),
          "--profile times the fast CPU kernels, so it needs --device cpu and --kernels fast");
  const RunSettings settings = flags.shape.settings(command);
  require_training_memory(settings, device);

  TimedSteps timed(settings, device, true, flags.eval ? Pass::inference : Pass::training);
  timed.seconds_per_step(2);  // which makes three to warm up
  const double seconds = median_seconds(timed, flags.steps, device);
  const bool is_text = settings.uses("context");
  const std::string unit = is_text ? "token" : settings.example;
  const double rate =
      static_cast<double>(settings.batch_size * (is_text ? settings.input_shape[0] : 1)) / seconds;
  const double memory = peak_memory_mib();

  Json json = {{unit + "s_per_second", rate},
               {"ms_per_step", 1e3 * seconds},
               {"peak_memory_mib", memory},
               {"hardware", Hardware::of(device).text()}};
  std::string text = fmt::format(
      "{} {} with {} at batch {}, on {}:\n{:.0f} {}s/s, {:.1f} ms a step, {:.0f} MiB at most\n",
      flags.eval ? "Evaluating" : "Training", settings.model,
      printable(Formula::stored(settings.activation).name()), settings.batch_size,
      Hardware::of(device).text(), rate, unit, 1e3 * seconds, memory);
  if (flags.profile) add_profile(timed, flags.steps, json, text);
  command.json() ? print_json(json) : fmt::print("{}", text);
}

}  // namespace

void declare_bench(Command& command) {
  command.describe("Time training steps on random images or tokens",
                   "wick bench --model resnet20 --activation silu --profile");
  auto& flags = command.keep<BenchFlags>();
  flags.shape.add_to(command);
  command.flag("--steps", &flags.steps, "How many to time, after three to warm up").at_least(1);
  command.flag("--eval", &flags.eval, "Time inference instead");
  command.flag("--profile", &flags.profile, "Also show each kernel's time and rate");
  command.add_json_flag();
  command.on_run([&] { bench(command, flags); });
}

}  // namespace wick::apps
