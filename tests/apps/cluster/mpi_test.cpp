#ifdef WICK_MPIEXEC

#include <wick/apps/experiment/machine.hpp>
#include <wick/tests/apps/cluster/results.hpp>

namespace wick::test {
namespace {

// For Open MPI: as any user, with more ranks than cores, and through shared memory alone.
const std::string mpi_settings =
    "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 "
    "OMPI_MCA_btl=self,vader OMPI_MCA_rmaps_base_oversubscribe=1 "
    "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe";

// `options` are mpirun's. Each rank leaves its process number in a file such as pid0.
Process mpirun(const Workplace& place, const std::string& options, const std::string& arguments) {
  return {place / "", arguments, mpi_settings,
          fmt::format(R"('{}' {} sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$0" "$@"')",
                      WICK_MPIEXEC, options)};
}

Ending run_on(const Workplace& place, int ranks, const std::string& arguments) {
  const Ending ending = mpirun(place, fmt::format("-n {}", ranks), arguments).finish();
  REQUIRE_MESSAGE(ending.status == 0, ending.err);
  return ending;
}

pid_t pid_of(const Workplace& place, int rank) {
  return std::stoi(place.read(fmt::format("pid{}", rank)));
}

TEST_CASE("three ranks give the results of a lone study, longest first, and report once") {
  const Workplace place;
  const std::string command = small_study + "--epochs 2 --timing-rounds 1 --json --out ";
  place.run(command + "lone");
  const Ending ending = run_on(place, 3, command + "ranks");
  CHECK(apps::parse_json(ending.out).size() == 8);
  check_same_study(place, "ranks", "lone");

  CHECK(count(ending.err, "8 to train on 3 ranks") == 1);
  CHECK(count(ending.err, "  epoch ") == 8 * 2);
  for (int rank = 0; rank < 3; ++rank) {
    const size_t first_run = ending.err.find(fmt::format("rank {}: resnet", rank));
    REQUIRE(first_run != std::string::npos);
    CHECK(ending.err.substr(first_run + 8, 8) == "resnet14");
  }
  for (const apps::RunRecord& run : apps::read_study(place / "ranks").runs) {
    CHECK(run.hosts == std::vector{apps::host_name()});
  }
}

TEST_CASE("after a kill or SIGTERM, any number of ranks finish the study from its last epochs") {
  const Workplace place;
  const std::string command = "study" + tiny + "--activations relu silu lsilu --timing-rounds 0 ";
  const auto epochs_done = [&] {
    int64_t epochs = 0;
    for (const auto& run : apps::read_study(place / "s").runs) epochs += std::ssize(run.metrics);
    return epochs;
  };

  // With so many epochs, the study cannot end before the signal comes.
  const auto interrupt = [&](int signal, const std::vector<int>& ranks) {
    Process process = mpirun(place, "-n 2", command + "--epochs 100000 --out s");
    REQUIRE(process.wait_for("rank 1: resnet8"));
    for (const int rank : ranks) kill(pid_of(place, rank), signal);
    const Ending ending = process.finish();
    CHECK(ending.status != 0);
    CHECK(epochs_done() >= count(ending.err, "  epoch "));
    return ending;
  };
  CHECK(count(interrupt(SIGTERM, {0, 1}).err, "Stopped. The same command") == 1);
  interrupt(SIGKILL, {1});

  int64_t epochs = 0;
  for (const auto& run : apps::read_study(place / "s").runs) {
    epochs = std::max(epochs, std::ssize(run.metrics) + 1);
  }
  const std::string to_the_end = command + fmt::format("--epochs {} --out ", epochs);
  const int64_t left = 3 * epochs - epochs_done();
  const int64_t trained = count(run_on(place, 3, to_the_end + "s").err, "  epoch ");
  // A rank that is killed between an epoch's row and its checkpoint trains that epoch again.
  CHECK(trained >= left);
  CHECK(trained <= left + 2);
  place.run(to_the_end + "lone");
  check_same_study(place, "s", "lone");
}

TEST_CASE("ranks that do not share the folder or the data are told so, once") {
  const Workplace place;
  place.write_all("elsewhere/shades", shades(21));
  const auto check_refused = [&](const std::string& out, const std::string& part) {
    const std::string command = "study" + tiny + "--out '" + out + "'";
    const std::string options =
        fmt::format("-n 1 '{}' {} : -n 2 -wdir '{}'", WICK_PROGRAM, command, place / "elsewhere");
    const Ending ending = mpirun(place, options, command).finish();
    INFO(ending.err);
    CHECK(ending.status == 2);
    CHECK(count(ending.err, part) == 1);
    CHECK(!contains(ending.err, "  epoch "));
  };
  place.write("elsewhere/s/notes.txt", "a folder of the same name");
  check_refused("s", "Ranks must share a file system");
  check_refused(place / "s", "its data or its settings differ");
}

TEST_CASE("a mistake in the command is reported once") {
  const Workplace place;
  const Ending ending = mpirun(place, "-n 3", "study" + tiny + "--activations 2+").finish();
  CHECK(ending.status == 2);
  CHECK(count(ending.err, "error: ") == 1);
}

TEST_CASE("ranks that MPI does not connect are refused") {
  const Workplace place;
  const Ending ending = place.start("study" + tiny, mpi_settings + " PMI_SIZE=2").finish();
  CHECK(ending.status == 2);
  CHECK(contains(ending.err, "each would do all of the work"));
}

TEST_CASE("a search on two ranks resumes, trains nothing twice, and finds what a lone one does") {
  const Workplace place;
  const std::string command =
      "search" + tiny + "--validation 12 --epochs 16 --finalists 2 --seeds 2 --budget 4 --out ";
  const auto trials_in = [&](const std::string& folder) {
    return apps::parse_json(place.read(folder + "/search.json")).at("trials");
  };
  place.run(command + "lone");

  Process first = mpirun(place, "-n 2", command + "s");
  REQUIRE(first.wait_for("run 5 "));
  for (const int rank : {0, 1}) kill(pid_of(place, rank), SIGTERM);
  CHECK(first.finish().status != 0);
  const size_t before = trials_in("s").size();
  REQUIRE(before < trials_in("lone").size());

  const Ending ending = run_on(place, 2, command + "s");
  CHECK(trials_in("s").size() == trials_in("lone").size());
  CHECK(before + count(ending.err, "\nrun ") == trials_in("lone").size());
  for (const std::string file : {"/candidates.csv", "/finalists.csv"}) {
    CHECK(without_times(place.read("s" + file)) == without_times(place.read("lone" + file)));
  }
  CHECK(trials_in("s").back().at("host").get<std::string>() == apps::host_name());
  CHECK(!trials_in("lone").back().contains("host"));
}

}  // namespace
}  // namespace wick::test

#endif
