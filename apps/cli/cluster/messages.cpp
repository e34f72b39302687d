#include <climits>
#include <cstdlib>
#include <list>

#ifdef WICK_MPI
#include <mpi.h>
#endif

#include <wick/apps/cli/cluster/host.hpp>
#include <wick/apps/cli/cluster/messages.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>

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

}  // namespace wick::apps
