#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <wick/apps/cli/cluster/host.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/core/support/threads.hpp>

namespace wick::apps {

namespace {

// With the hardware threads of each core side by side, so that a rank gets whole cores.
std::vector<int> cpus_by_core() {
  std::multimap<int, int> by_core;
  for (const int cpu : allowed_cpus()) {
    int first_sibling = cpu;
    std::ifstream(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        first_sibling;
    by_core.emplace(first_sibling, cpu);
  }
  std::vector<int> cpus;
  for (const auto& [core, cpu] : by_core) cpus.push_back(cpu);
  return cpus;
}

// Threads that start later inherit it. If it fails, the system's scheduler places them.
void set_affinity([[maybe_unused]] const std::vector<int>& cpus) {
#ifdef __linux__
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
#endif
}

std::string first_line(const std::filesystem::path& file) {
  std::string line;
  std::ifstream stream(file);
  std::getline(stream, line);
  return line;
}

}  // namespace

// The tasks of a further srun inherit SLURM_PTY_PORT too, so the variables do not tell. But only
// the shell has a terminal, and only a batch script has the parent "slurmstepd: [JOB.batch]".
bool slurm_started_only_one(const std::filesystem::path& processes) {
  if (std::getenv("SLURM_PTY_PORT") == nullptr) return false;
  const char* task = std::getenv("SLURM_TASK_PID");
  if (task == nullptr) return true;
  // A container may hide the task. Its line reads "pid (name) state parent group session terminal".
  const std::string status =
      first_line(processes / (std::filesystem::exists(processes / task) ? task : "self") / "stat");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string parent;
  std::string skipped;
  int64_t terminal = 0;
  fields >> skipped >> parent >> skipped >> skipped >> terminal;
  return (terminal != 0 && task != std::to_string(getpid())) ||
         first_line(processes / parent / "cmdline").find(".batch]") != std::string::npos;
}

std::vector<int> part_of(const std::vector<int>& cpus, Place place) {
  const auto each = std::ssize(cpus) / place.count;
  if (each == 0) return cpus;
  return {cpus.begin() + place.index * each, cpus.begin() + (place.index + 1) * each};
}

void divide_cores(const Messages& messages, bool keep_threads) {
  const std::vector<int> cpus = cpus_by_core();
  const Place place = messages.place_on_host(fmt::to_string(fmt::join(cpus, " ")));
  if (!keep_threads) set_num_threads(std::max(1, get_num_threads() / place.count));
  set_affinity(part_of(cpus, place));
}

std::string gpus_seen(Device asked, int rank) {
  std::string seen = to_string(asked);
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"))
    seen += fmt::format(" {}", visible);
  // Slurm can give each task a GPU of its own, and call every one of them 0.
  for (const char* option : {"SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND"}) {
    const char* value = std::getenv(option);
    if (value != nullptr && !std::string_view(value).ends_with("none") &&
        seen.find(',') == std::string::npos) {
      return fmt::format("{} {}", seen, rank);
    }
  }
  return seen;
}

Device divide_gpus(const Messages& messages, Device asked, bool was_chosen) {
  const Place place = messages.place_on_host(gpus_seen(asked, messages.place().index));
  if (asked.is_cpu()) return asked;
  return Device::cuda(was_chosen ? asked.index + place.index
                                 : place.index % find_usable_gpus().count);
}

}  // namespace wick::apps
