#include <algorithm>

#include <fmt/format.h>
#include <sys/resource.h>

#include <wick/apps/bench/profile.hpp>
#include <wick/apps/common/command.hpp>
#include <wick/apps/common/machine.hpp>
#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/text.hpp>
#include <wick/apps/train/trainer.hpp>
#include <wick/core/autograd.hpp>
#include <wick/core/kernels/backend.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {
namespace {

constexpr int64_t warm_up_steps = 3;
constexpr int64_t batches_of_images = 4;

struct BenchFlags {
  RunSettings settings;
  int64_t steps = 20;
  bool eval = false;
  bool profile = false;
};

// Noise of CIFAR-10's shape. The time of a step does not depend on what the images show.
Dataset noise_images(int64_t count, int64_t classes) {
  return {(Tensor::rand({count, 32, 32, 3}) * 255).to(DType::uint8),
          (Tensor::rand({count}) * static_cast<double>(classes - 1)).to(DType::int64)};
}

// The median, which other work on the machine disturbs less than the mean. A GPU is waited for
// once in several steps, so that it works ahead as it does in training.
double seconds_per_step(const std::function<void()>& step, int64_t steps, Device device) {
  const int64_t steps_per_wait = device.is_cpu() ? 1 : 10;
  Progress progress("bench", steps, "steps");
  std::vector<double> seconds;
  kernels::backend_for(device).synchronize();
  for (int64_t done = 0; done < steps; done += steps_per_wait) {
    const int64_t count = std::min(steps_per_wait, steps - done);
    const Stopwatch stopwatch;
    for (int64_t i = 0; i < count; ++i) step();
    kernels::backend_for(device).synchronize();
    seconds.push_back(stopwatch.seconds() / static_cast<double>(count));
    progress.update(done + count);
  }
  std::ranges::sort(seconds);
  return (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
}

double peak_memory_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

// Adds a step's profile to both forms of the result.
void add_profile(const std::function<void()>& step, int64_t steps, Json::Members& members,
                 std::string& text) {
  const Stopwatch stopwatch;
  std::vector<KernelTotals> kernels = profile_kernels([&] {
    for (int64_t i = 0; i < steps; ++i) step();
  });
  const double total = stopwatch.seconds();
  KernelTotals rest{.name = "everything else", .seconds = total};
  for (const KernelTotals& kernel : kernels) rest.seconds -= kernel.seconds;
  kernels.push_back(rest);

  const auto blank_if_zero = [](double x) { return x > 0 ? fmt::format("{:.1f}", x) : ""; };
  text += fmt::format("\n{:<36}{:>6}{:>9}{:>8}{:>9}{:>7}\n", "kernel, input size", "calls",
                      "ms/step", "share", "GFLOP/s", "GB/s");
  std::vector<Json> rows;
  for (const auto& [name, calls, seconds, flops, bytes] : kernels) {
    const double ms = 1e3 * seconds / static_cast<double>(steps);
    text += fmt::format("{:<36}{:>6}{:>9.2f}{:>7.1f}%{:>9}{:>7}\n", name,
                        calls > 0 ? std::to_string(calls / steps) : "", ms, 100 * seconds / total,
                        blank_if_zero(flops / seconds / 1e9), blank_if_zero(bytes / seconds / 1e9));
    rows.push_back(Json::object({{"kernel", name},
                                 {"calls_per_step", calls / steps},
                                 {"ms_per_step", ms},
                                 {"share", seconds / total},
                                 {"gflops", flops / seconds / 1e9},
                                 {"gigabytes_per_second", bytes / seconds / 1e9}}));
  }

  const double peak = kernels::measure_peak_flops() / 1e9;
  const double memory = kernels::measure_memory_bytes_per_second() / 1e9;
  text += fmt::format(
      "{:<59}{:>9.1f}{:>7.1f}\n\n"
      "Convolutions count the direct method's operations, so Winograd's can pass the peak.\n"
      "GB/s can pass main memory's rate where arrays fit in the cache.\n",
      "this machine's peak", peak, memory);
  members.insert(members.end(), {{"profile", Json::array(rows)},
                                 {"peak_gflops", peak},
                                 {"peak_gigabytes_per_second", memory}});
}

void bench(const Command& command, BenchFlags flags) {
  const Device device = command.device();
  require(!flags.profile || (device.is_cpu() && get_kernels() == Kernels::fast),
          "--profile times the fast CPU kernels, so it needs --device cpu and --kernels fast");
  RunSettings& settings = flags.settings;
  settings.model = ResNetOptions::parse(settings.model).name();
  settings.classes = 10;
  settings.image_shape = {32, 32, 3};
  settings.train_images = batches_of_images * settings.batch_size;
  require_training_memory(settings, device);

  const Dataset images = noise_images(settings.train_images, settings.classes);
  const Normalization normalization{{0.5, 0.5, 0.5}, {0.25, 0.25, 0.25}};
  Trainer trainer(settings, images, normalization, device);
  std::function<void()> step = [&] { trainer.advance(1); };
  if (flags.eval) {
    DataLoader loader(images, normalization, {.batch_size = settings.batch_size, .device = device});
    trainer.network().eval();
    step = [&trainer, batch = loader.next()] {
      const NoGrad no_grad;
      trainer.network()(batch.images);
    };
  }

  for (int64_t i = 0; i < warm_up_steps; ++i) step();
  const double seconds = seconds_per_step(step, flags.steps, device);
  const double rate = static_cast<double>(settings.batch_size) / seconds;
  const double memory = peak_memory_mib();

  Json::Members members{{"images_per_second", rate},
                        {"ms_per_step", 1e3 * seconds},
                        {"peak_memory_mib", memory},
                        {"hardware", describe_hardware(device)}};
  std::string text = fmt::format(
      "{} {} with {} at batch {}, on {}:\n{:.0f} images/s, {:.1f} ms a step, {:.0f} MiB at most\n",
      flags.eval ? "Evaluating" : "Training", settings.model,
      printable(Formula(settings.activation).name()), settings.batch_size,
      describe_hardware(device), rate, 1e3 * seconds, memory);
  if (flags.profile) add_profile(step, flags.steps, members, text);
  command.json() ? print_json(Json::object(members)) : fmt::print("{}", text);
}

}  // namespace

void declare_bench(Command& command) {
  command.describe("Time training steps on random images of CIFAR-10's size",
                   "wick bench --model resnet20 --activation silu --profile");
  auto& flags = command.keep<BenchFlags>();
  command.flag("--model", &flags.settings.model, "resnetN or plainN, N = 6n+2");
  command.flag("--activation", &flags.settings.activation, "A built-in's name, or a formula in x");
  command.flag("--batch-size", &flags.settings.batch_size, "Images in a step")
      .at_least(1)
      .at_most(65536);
  command.flag("--steps", &flags.steps, "How many to time, after three to warm up").at_least(1);
  command.flag("--eval", &flags.eval, "Time inference instead");
  command.flag("--profile", &flags.profile, "Also show each kernel's time and rate");
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] { bench(command, flags); });
}

}  // namespace wick::apps
