#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <stdexcept>

#include <doctest/doctest.h>
#include <unistd.h>

#include <wick/core/kernels/cpu/parallel.hpp>
#include <wick/core/kernels/host_memory.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/wick.hpp>

// Threads and memory.

namespace wick::test {
namespace {

// Trains a small ResNet, calling `after_step` each time, and returns its first filters.
std::vector<float> train_briefly(const std::function<void(int)>& after_step) {
  manual_seed(0);
  ResNet network({.depth = 8}, Formula("lsilu"));
  Adam adam(network.parameters());
  const Tensor images = Tensor::randn({9, 16, 16, 3});
  const Tensor labels = Tensor::zeros({9}, DType::int64);
  for (int step = 0; step < 5; ++step) {
    adam.zero_grad();
    cross_entropy(network(images), labels).backward();
    adam.step();
    after_step(step);
  }
  return network.parameters()[0].to_vector<float>();
}

TEST_CASE("the same seed and number of threads give the same bits") {
  const int before = get_num_threads();
  for (const int threads : {1, 2, 5}) {
    set_num_threads(threads);
    CHECK(train_briefly([](int) {}) == train_briefly([](int) {}));
  }
  set_num_threads(before);
}

// On several threads, how many scratch blocks are out at once can vary with timing.
TEST_CASE("a steady step asks the system for no memory") {
  const int before = get_num_threads();
  set_num_threads(1);
  std::vector<int64_t> allocations;
  train_briefly(
      [&](int) { allocations.push_back(kernels::host_pool_counters().system_allocations); });
  CHECK(allocations[2] > 0);
  CHECK(allocations[4] == allocations[2]);
  set_num_threads(before);
}

TEST_CASE("the pool does not grow without bound when sizes keep changing") {
  constexpr int64_t mebibyte = 1 << 20;
  const int64_t before = kernels::host_pool_counters().bytes_held;
  for (int64_t size = 100; size < 200; ++size) {
    kernels::release_on_host(kernels::allocate_on_host(size * mebibyte), size * mebibyte);
  }
  CHECK(kernels::host_pool_counters().bytes_held - before < 600 * mebibyte);
}

TEST_CASE("the pool's blocks never overlap, and released ones merge into room for a larger one") {
  Random random(3);
  std::vector<std::pair<char*, int64_t>> blocks;
  for (int round = 0; round < 2000; ++round) {
    if (blocks.size() < 100 || random.below(2) == 0) {
      const int64_t bytes = (16 << 10) + random.below(4 << 20);
      blocks.emplace_back(static_cast<char*>(kernels::allocate_on_host(bytes)), bytes);
    } else {
      std::swap(blocks[random.below(std::ssize(blocks))], blocks.back());
      kernels::release_on_host(blocks.back().first, blocks.back().second);
      blocks.pop_back();
    }
  }
  std::ranges::sort(blocks);
  for (size_t i = 1; i < blocks.size(); ++i) {
    CHECK(blocks[i - 1].first + blocks[i - 1].second <= blocks[i].first);
  }
  for (const auto& [block, bytes] : blocks) kernels::release_on_host(block, bytes);

  const int64_t before = kernels::host_pool_counters().system_allocations;
  kernels::release_on_host(kernels::allocate_on_host(100 << 20), 100 << 20);
  CHECK(kernels::host_pool_counters().system_allocations == before);
}

TEST_CASE("blocks of one size fill the pool's regions, whatever that size") {
  constexpr int64_t bytes = 128 << 20;  // so that two, with their padding, just miss one region
  const int64_t before = kernels::host_pool_counters().bytes_held;
  std::vector<void*> blocks(6);
  for (void*& block : blocks) block = kernels::allocate_on_host(bytes);
  CHECK(kernels::host_pool_counters().bytes_held - before < 7 * bytes);
  for (void* block : blocks) kernels::release_on_host(block, bytes);
}

TEST_CASE("a batch gives sixty-four threads equal work, and a failure reaches the caller") {
  const int before = get_num_threads();
  set_num_threads(64);
  const kernels::Split last_stage(128 * 2, 2 * 4 * 8 * 64);  // the strips of 8×8×64 images
  std::vector<int64_t> shares(last_stage.parts());
  last_stage.run([&](int part, kernels::Range jobs) { shares[part] = jobs.size(); });
  CHECK(shares == std::vector<int64_t>(64, 4));
  CHECK(kernels::Split(100, 1).parts() == 1);

  const auto fail_in_one = [](int part, kernels::Range) {
    if (part == 40) throw std::length_error("too long");
  };
  CHECK_THROWS_AS(last_stage.run(fail_in_one), std::length_error);
  set_num_threads(before);
}

TEST_CASE("a container's limits on cores and memory are read from every group above the process") {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("wick-cgroup-" + std::to_string(getpid()));
  fs::create_directories(root / "job/step");
  fs::create_directories(root / "cpu,cpuacct/job");
  std::ofstream(root / "job/step/cpu.max") << "max 100000\n";
  CHECK(ControlGroups("0::/job/step\n", root).cores() == INFINITY);
  std::ofstream(root / "job/cpu.max") << "250000 100000\n";
  CHECK(ControlGroups("0::/job/step\n", root).cores() == 3);
  std::ofstream(root / "cpu,cpuacct/job/cpu.cfs_quota_us") << "50000\n";
  std::ofstream(root / "cpu,cpuacct/job/cpu.cfs_period_us") << "100000\n";
  CHECK(ControlGroups("5:memory:/other\n4:cpu,cpuacct:/job\n", root).cores() == 1);
  CHECK(ControlGroups("4:cpuacct,cpu:/job\n", root).cores() == 1);
  CHECK(ControlGroups("4:cpuacct,cpu:/\n3:cpuset:/job\n", root).cores() == INFINITY);

  CHECK(ControlGroups("0::/job/step\n", root).free_memory() == INFINITY);
  std::ofstream(root / "job/step/memory.max") << "max\n";
  std::ofstream(root / "job/memory.max") << "1000\n";
  std::ofstream(root / "job/memory.stat") << "anon 300\nfile 600\n";
  CHECK(ControlGroups("0::/job/step\n", root).free_memory() == 700);
  std::ofstream(root / "job/memory.stat") << "anon 300\nfile 600\nshmem 250\nshmem_thp 1\n";
  CHECK(ControlGroups("0::/job/step\n", root).free_memory() == 450);
  std::ofstream(root / "job/memory.high") << "800\n";
  CHECK(ControlGroups("0::/job/step\n", root).free_memory() == 250);
  fs::create_directories(root / "memory");
  std::ofstream(root / "memory/memory.limit_in_bytes") << "500\n";
  std::ofstream(root / "memory/memory.stat") << "rss 1\ntotal_rss 100\ntotal_shmem 50\n";
  CHECK(ControlGroups("5:memory:/other\n4:cpu,cpuacct:/job\n", root).free_memory() == 350);
  fs::remove_all(root);
}

}  // namespace
}  // namespace wick::test
