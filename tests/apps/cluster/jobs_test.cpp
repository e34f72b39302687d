#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/runner.hpp>
#include <wick/tests/apps/cluster/results.hpp>

namespace wick::test {
namespace {

TEST_CASE("two jobs give the results of one, also after a kill and a Ctrl-C") {
  const Workplace place;
  const std::string command = small_study + "--epochs 3 --timing-rounds 0 --threads 1 --out ";
  place.run(command + "one");
  CHECK(contains(place.run(command + "two --jobs 2").err, "8 to train on 2 workers"));
  check_same_study(place, "two", "one");
  for (const apps::RunRecord& run : apps::read_study(place / "two").runs) CHECK(run.hosts.empty());

  for (const int signal : {SIGKILL, SIGINT}) {
    Process process = place.start(command + "stopped --jobs 2");
    REQUIRE(process.wait_for("epoch 2/3"));
    CHECK(process.stop(signal).status == -signal);
  }
  place.run(command + "stopped --jobs 2");
  check_same_study(place, "stopped", "one");
}

TEST_CASE("a search finds the same with two jobs as with one") {
  const Workplace place;
  const std::string command =
      "search" + tiny + "--epochs 1 --budget 3 --finalists 1 --seeds 1 --out ";
  place.run(command + "one");
  place.run(command + "two --jobs 2");
  CHECK(contains(place.read("two/search.json"), "\"ranks\": 2"));
  CHECK(without_times(place.read("two/candidates.csv")) ==
        without_times(place.read("one/candidates.csv")));
}

TEST_CASE("jobs divide many cores, within memory, unless the user has chosen the threads") {
  const int threads_before = get_num_threads();
  apps::RunSettings run;
  run.model = "resnet8";
  run.input_shape = {8, 8, 3};
  run.outputs = 2;
  run.train_examples = run.batch_size;
  // The workers, and the threads of each.
  const auto division = [&](int cores, size_t runs, const apps::Jobs::Options& options = {}) {
    set_num_threads(cores);
    apps::Jobs jobs(options);
    jobs.prepare(std::vector(runs, run), Device::cpu());
    int threads = 0;
    jobs.share({apps::Json()}, [&](size_t) { threads = get_num_threads(); }, {});
    CHECK(get_num_threads() == cores);
    return std::vector{jobs.workers(), threads};
  };
  CHECK(division(7, 100) == std::vector{1, 7});
  CHECK(division(16, 100) == std::vector{4, 4});
  CHECK(division(16, 2) == std::vector{2, 8});
  CHECK(division(16, 100, {.count = 3}) == std::vector{3, 5});
  CHECK(division(16, 100, {.keep_threads = true}) == std::vector{1, 16});
  CHECK(division(2, 100, {.count = 3, .keep_threads = true}) == std::vector{3, 2});
  run.model = "airbench8";
  CHECK(division(2, 100) == std::vector{2, 1});

  run.train_examples = run.batch_size = 1'000'000'000;
  CHECK(division(16, 100) == std::vector{1, 16});
  CHECK_THROWS_WITH(division(16, 100, {.count = 2}), doctest::Contains("--jobs 2 needs"));
  set_num_threads(threads_before);
}

TEST_CASE("a job that fails stops the others, and its error is the one that is reported") {
  apps::Jobs jobs({.count = 2, .keep_threads = true});
  apps::RunSettings run;
  run.input_shape = {8, 8, 3};
  run.outputs = run.train_examples = 2;
  jobs.prepare({run, run}, Device::cpu());
  const auto work = [&](size_t job) {
    require(job == 0, "job {} has failed", job);
    while (true) jobs.tick();
  };
  CHECK_THROWS_WITH(jobs.share(std::vector<apps::Json>(3), work, {}), "job 1 has failed");
}

TEST_CASE("a card of NVIDIA's is noticed without its driver") {
  const Scratch root;
  const std::string devices = "linux/sys/bus/pci/devices/";
  CHECK(!apps::has_nvidia_card(root / "missing"));
  root.write_all(devices + "sound", {{"vendor", "0x10de\n"}, {"class", "0x040300\n"}});
  root.write_all(devices + "intel", {{"vendor", "0x8086\n"}, {"class", "0x030000\n"}});
  CHECK(!apps::has_nvidia_card(root / "linux"));
  root.write_all(devices + "h100", {{"vendor", "0x10de\n"}, {"class", "0x030200\n"}});
  CHECK(apps::has_nvidia_card(root / "linux"));

  root.write_all("wsl/usr/lib/wsl/lib", {{"libd3d12.so", ""}});
  CHECK(!apps::has_nvidia_card(root / "wsl"));
  root.write_all("wsl/usr/lib/wsl/lib", {{"libcuda.so.1", ""}});
  CHECK(apps::has_nvidia_card(root / "wsl"));
}

}  // namespace
}  // namespace wick::test
