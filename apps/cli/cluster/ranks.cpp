#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <list>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <wick/apps/cli/cluster/ranks.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/threads.hpp>

#ifdef WICK_MPI
#include <mpi.h>
#endif

namespace wick::apps {
namespace {

struct Launch {
  const char* variable = "";
  int64_t ranks = 1;
};

// What Open MPI's mpirun, MPICH's and srun tell their ranks. srun comes last, as the others use it
// to reach their hosts. SLURM_NTASKS would not do: a batch script has it too.
Launch find_launch() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (std::string_view(variable).starts_with("SLURM") && slurm_started_only_one()) break;
    if (const char* value = std::getenv(variable)) {
      return {variable, std::strtol(value, nullptr, 10)};
    }
  }
  return {};
}

[[noreturn]] void refuse_launch(const Launch& launch, const char* cause, const char* cure) {
  fail(
      "{} ranks were started ({} says so), but {}, so each would do all of the work.\n{}, or give "
      "each process of a study its own --shard I/N.",
      launch.ranks, launch.variable, cause, cure);
}

#ifdef WICK_MPI

// By default a failed MPI call ends the job, so there are no statuses to check.
class Mpi : public Messages {
 public:
  Mpi() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  }

  Place place() const override { return place_in(MPI_COMM_WORLD); }

  Place place_on_host(const std::string& key) const override {
    const auto colour = Checksum().add(key).value() % INT_MAX;
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm alike = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_split(host, static_cast<int>(colour), 0, &alike);
    const Place place = place_in(alike);
    MPI_Comm_free(&alike);
    MPI_Comm_free(&host);
    return place;
  }

  void send(Message message) override {
    Outgoing& sent = outgoing_.emplace_back(Outgoing{std::move(message.text)});
    MPI_Isend(sent.text.data(), static_cast<int>(sent.text.size()), MPI_CHAR, message.rank,
              static_cast<int>(message.kind), MPI_COMM_WORLD, &sent.request);
  }

  std::optional<Message> receive() override {
    outgoing_.remove_if([](Outgoing& sent) {
      int gone = 0;
      MPI_Test(&sent.request, &gone, MPI_STATUS_IGNORE);
      return gone != 0;
    });
    // Open MPI looks first and fetches afterwards, so it takes two probes to see what has come.
    int found = 0;
    MPI_Status status;
    for (int probe = 0; probe < 2 && found == 0; ++probe) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    }
    if (found == 0) return std::nullopt;

    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    std::string text(length, '\0');
    MPI_Recv(text.data(), length, MPI_CHAR, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    return Message{static_cast<Message::Kind>(status.MPI_TAG), status.MPI_SOURCE, text};
  }

  void close() override {
    for (Outgoing& sent : outgoing_) MPI_Wait(&sent.request, MPI_STATUS_IGNORE);
    MPI_Finalize();
  }

 private:
  // MPI reads the text until the request is complete.
  struct Outgoing {
    std::string text;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static Place place_in(MPI_Comm ranks) {
    Place place;
    MPI_Comm_rank(ranks, &place.index);
    MPI_Comm_size(ranks, &place.count);
    return place;
  }

  std::list<Outgoing> outgoing_;
};

#endif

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

std::unique_ptr<Messages> Messages::connect() {
  const Launch launch = find_launch();
  if (launch.ranks <= 1) return nullptr;
#ifdef WICK_MPI
  auto mpi = std::make_unique<Mpi>();
  if (mpi->place().count > 1) return mpi;
  mpi->close();
  refuse_launch(launch, "MPI does not connect them",
                "Use srun --mpi=pmix or the mpirun of the MPI that wick was built with");
#else
  refuse_launch(launch, "this wick was built without MPI",
                "Install libopenmpi-dev and build with -DWICK_MPI=ON");
#endif
}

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
