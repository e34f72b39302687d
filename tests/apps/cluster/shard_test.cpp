#include <algorithm>

#include <wick/apps/cli/cluster/ranks.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/study/study.hpp>
#include <wick/core/random.hpp>
#include <wick/tests/apps/cluster/results.hpp>

namespace wick::test {
namespace {

TEST_CASE("two shards at once give the results of a lone study, and only they name their host") {
  const Workplace place;
  const std::string command = small_study + "--epochs 2 --timing-rounds 1 --out ";
  place.run(command + "lone");
  Process first = place.start(command + "shards --shard 0/2");
  const Ending second = place.run(command + "shards --shard=1/2");
  const Ending ending = first.finish();
  CHECK(ending.status == 0);
  CHECK(contains(ending.err, "4 runs in this shard"));
  CHECK(contains(second.err, "4 runs in this shard"));
  check_same_study(place, "shards", "lone");

  const apps::StudyRecord study = apps::read_study(place / "shards");
  CHECK(study.timings.size() == 2);
  CHECK(study.commands == std::vector{"wick " + command + "shards"});
  for (const apps::RunRecord& run : study.runs) {
    CHECK(run.hosts == std::vector{apps::host_name()});
    CHECK(!contains(place.read("lone/" + run.folder + "/run.json"), "host"));
  }
}

TEST_CASE("a shard leaves the rest to the others, and wick report gathers what there is") {
  const Workplace place;
  const std::string command = small_study + "--epochs 1 --out s --shard ";
  CHECK(contains(place.run(command + "0/4").out, "the others have 6 runs to go"));
  CHECK(contains(place.run(command + "99/100").err, "0 runs in this shard"));
  CHECK(apps::read_study(place / "s").timings.empty());
  CHECK(place.json("report s").size() == 2);
  CHECK(place.json(command + "1/4 --dry-run").at("runs").size() == 2);

  for (const char* shard : {"''", "1", "1/", "/2", "1/0", "a/b", "1/2/3", "0/99999999999"}) {
    place.check_refused(command + shard, "--shard takes I/N");
  }
  place.check_refused(command + "2/2", "counts from 0");
  place.check_refused("study --retime --out s --shard 0/2", "takes no --shard");
}

TEST_CASE("two shards that start on the same run train it once") {
  const Workplace place;
  const std::string command = "study" + tiny + "--epochs 3 --timing-rounds 0 --out ";
  place.run(command + "lone");
  std::optional<apps::FolderLock> gate(std::in_place, place / "twice/resnet8-relu-lr0.001-seed0",
                                       silent);
  Process one = place.start(command + "twice --shard 0/1");
  Process other = place.start(command + "twice --shard 0/2");
  REQUIRE(one.wait_for("Waiting for it"));
  REQUIRE(other.wait_for("Waiting for it"));
  gate.reset();
  const Ending endings[] = {one.finish(), other.finish()};
  CHECK(endings[0].status == 0);
  CHECK(endings[1].status == 0);
  CHECK(count(endings[0].err + endings[1].err, "images/s") == 2 * 3);
  check_same_study(place, "twice", "lone");
}

TEST_CASE("shards hold every run once, and differ in work by one run at most") {
  Random random(0);
  const auto below = [&](int limit) { return static_cast<int>(random.uniform() * limit); };
  for (int round = 0; round < 20; ++round) {
    std::vector<apps::RunRecord> runs(1 + below(40));
    double longest = 0;
    for (size_t i = 0; i < runs.size(); ++i) {
      runs[i].folder = std::to_string(i);
      runs[i].settings.model = fmt::format("resnet{}", 8 + 6 * below(9));
      runs[i].settings.input_shape = {32, 32, 3};
      runs[i].settings.outputs = 10;
      runs[i].settings.train_examples = 100;
      longest = std::max(longest, apps::multiply_adds(runs[i].settings));
    }
    std::multiset<std::string> seen;
    std::vector<double> work(1 + below(12));
    for (int i = 0; i < std::ssize(work); ++i) {
      for (const auto& run : apps::runs_of_shard(runs, {i, static_cast<int>(work.size())})) {
        seen.insert(run.folder);
        work[i] += apps::multiply_adds(run.settings);
      }
    }
    for (const apps::RunRecord& run : runs) CHECK(seen.count(run.folder) == 1);
    CHECK(std::ranges::max(work) - std::ranges::min(work) <= longest);
  }
}

TEST_CASE("ranks get equal parts of a host's CPUs, which do not overlap") {
  const std::vector<int> cpus{0, 4, 1, 5, 2, 6, 3, 7};
  CHECK(apps::part_of(cpus, {1, 2}) == std::vector{2, 6, 3, 7});
  CHECK(apps::part_of(cpus, {0, 3}) == std::vector{0, 4});
  CHECK(apps::part_of(cpus, {2, 3}) == std::vector{2, 6});
  CHECK(apps::part_of(cpus, {8, 9}) == cpus);
}

TEST_CASE("ranks that Slurm has bound to GPUs do not take them for one and the same") {
  CHECK(apps::gpus_seen(Device::cuda(), 0) == apps::gpus_seen(Device::cuda(), 1));
  setenv("SLURM_GPU_BIND", "closest", 1);
  CHECK(apps::gpus_seen(Device::cuda(), 0) != apps::gpus_seen(Device::cuda(), 1));
  unsetenv("SLURM_GPU_BIND");
}

TEST_CASE("a batch script's count of tasks starts no ranks, and nor does a shard's") {
  const Workplace place;
  const std::string command = "study" + tiny + "--epochs 1 --timing-rounds 0";
  CHECK(place.start(command, "SLURM_NTASKS=4").finish().status == 0);
  CHECK(place.start(command, "SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1").finish().status == 0);
  CHECK(place.start(command + " --shard 0/4", "SLURM_STEP_NUM_TASKS=4").finish().status == 0);
}

TEST_CASE("srun starts ranks from an interactive shell too, and the shell itself does not") {
  const Scratch processes;
  const std::string self = std::to_string(getpid());
  processes.write_all("proc", {{"shell/stat", "20 (a) b) S 10 20 20 34817 20"},
                               {"batch/stat", "21 (slurm_script) S 11 21 11 0 -1"},
                               {"task/stat", "22 (wrapper.sh) S 10 22 10 0 -1"},
                               {"self/stat", "1 (wick) R 0 1 1 0 -1"},
                               {self + "/stat", "23 (wick) R 10 23 23 34817 23"},
                               {"10/cmdline", "slurmstepd: [7.1]"},
                               {"11/cmdline", "slurmstepd: [8.batch]"}});
  const auto starts_once = [&](const std::string& task) {
    setenv("SLURM_TASK_PID", task.c_str(), 1);
    return apps::slurm_started_only_one(processes / "proc");
  };
  setenv("SLURM_PTY_PORT", "1", 1);
  CHECK(starts_once("shell"));
  CHECK(starts_once("batch"));
  CHECK(!starts_once("task"));
  CHECK(!starts_once("hidden"));
  CHECK(!starts_once(self));  // srun --pty wick
  unsetenv("SLURM_PTY_PORT");
  CHECK(!starts_once("shell"));
  unsetenv("SLURM_TASK_PID");
}

#ifndef WICK_MPIEXEC
TEST_CASE("without MPI, several ranks are refused before they write anything") {
  const Workplace place;
  for (const char* launch : {"OMPI_COMM_WORLD_SIZE=2", "PMI_SIZE=2", "SLURM_STEP_NUM_TASKS=2"}) {
    for (const char* command : {"study", "search"}) {
      const Ending ending = place.start(command + tiny + "--out s", launch).finish();
      CHECK(ending.status == 2);
      CHECK(contains(ending.err, "built without MPI"));
    }
  }
  CHECK(!fs::exists(place / "s"));
}
#endif

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)  // which insists on being loaded first
TEST_CASE("a file system that cannot lock is named as the cause") {
  const Workplace place;
  const Ending ending =
      place.start("train --out r" + tiny, "LD_PRELOAD='" WICK_NO_FLOCK "'").finish();
  CHECK(ending.status == 2);
  CHECK(contains(ending.err, "its file system has no flock"));
}
#endif

}  // namespace
}  // namespace wick::test
