#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <unistd.h>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/core/support/files.hpp>
#include <wick/data/loader.hpp>
#include <wick/models/tasks/classification.hpp>
#include <wick/tests/cuda/changed.hpp>
#include <wick/tests/cuda/emulator/emulator.hpp>
#include <wick/tests/cuda/small_training.hpp>
#include <wick/tests/support/using_tf32.hpp>

// What training asks of the card, which only the emulator can count, and whole commands on it.

namespace wick::test {
namespace {

namespace fs = std::filesystem;

using emulator::machine;

[[maybe_unused]] const bool counts_waits =
    (count_waits = [] { return machine().waits; }) != nullptr;

TEST_CASE("emulated: a steady training step is one graph, and asks for no memory") {
  const UsingTf32 tf32;
  SmallTrainer trainer = small_trainer("adam", Device::cuda());
  trainer.train(6);
  const emulator::Machine before = machine();
  trainer.advance(3);
  CHECK(machine().replays - before.replays == 3);
  CHECK(machine().launches - before.launches == 5);  // for three rates and two batch positions
  CHECK(machine().allocations == before.allocations);
  cudaDeviceSynchronize();
  CHECK(machine().kernels - before.kernels - 5 <= 3 * 98);
  CHECK(trainer.train(1).diverged_step == 0);
}

TEST_CASE("emulated: scoring keeps its images on the card, replays its batches and waits once") {
  const UsingTf32 tf32;
  SmallTrainer trainer = small_trainer("adam", Device::cuda());
  const SharedExamples test =
      image_examples(random_images(9, 8), {{0.5, 0.4, 0.3}, {0.2, 0.25, 0.3}});
  const double loss = trainer.evaluate(test).loss;

  emulator::Machine before = machine();
  CHECK(trainer.evaluate(test).loss == loss);
  CHECK(machine().replays - before.replays == 3);
  CHECK(machine().waits - before.waits == 1);
  CHECK(machine().bytes_uploaded == before.bytes_uploaded);

  Dataset images = random_images(9, 8);
  CHECK(trainer.evaluate(images).loss == loss);
  images.images.fill_(7);
  CHECK(trainer.evaluate(images).loss != loss);

  before = machine();
  std::vector<int64_t> waits;
  trainer.finish([&] { waits.push_back(machine().waits); });
  CHECK(waits == std::vector<int64_t>(3, machine().waits));
  CHECK(machine().replays - before.replays == 1);                       // the second batch of four
  CHECK(machine().bytes_uploaded - before.bytes_uploaded < 8 * 8 * 3);  // less than one image
}

TEST_CASE("emulated: loaders share one copy of their images, whatever their streams") {
  const Dataset data = random_images(100, 8);
  const auto first_batch_of = [&](std::optional<DataLoader>& loader) {
    loader.emplace(data, Normalization{{0, 0, 0}, {1, 1, 1}},
                   LoaderOptions{.device = Device::cuda()});
    return loader->next().images.to_vector<float>();
  };
  const int64_t before = machine().bytes_uploaded;
  std::optional<DataLoader> one;
  std::optional<DataLoader> other;
  std::vector<float> batch;
  on_own_stream(Device::cuda(), [&] { batch = first_batch_of(one); });
  CHECK((first_batch_of(other) == batch));
  CHECK((machine().bytes_uploaded - before) / data.images.numel() == 1);
}

TEST_CASE("emulated: a data set that is larger than the card gives the bits of one that fits") {
  const Dataset data = random_images(1003, 65);
  const auto train = [&] {
    SmallTrainer trainer(seeded_model({"mlp1x4", Formula("silu"), {65, 65, 3}, 5}, Device::cuda()),
                         data, {.batch_size = 8, .mirror = true, .cutout = 9}, true);
    trainer.advance(4);
    trainer.restore(trainer.state_dict(), trainer.steps_per_epoch() - 2);
    trainer.advance(4);  // over a short batch, and into the next epoch
    return trainer.network().parameters()[0].to_vector<float>();
  };
  // On a new stream, which brings no idle memory with it.
  on_own_stream(Device::cuda(), [&] {
    CHECK_THROWS(
        Tensor::empty({int64_t{1} << 40}, DType::uint8, Device::cuda()));  // frees all else
    const std::vector<float> streamed = [&] {
      size_t free = 0;
      size_t total = 0;
      REQUIRE(cudaMemGetInfo(&free, &total) == cudaSuccess);
      const Changed memory(machine().memory,
                           static_cast<int64_t>(total - free) + data.images.numel() / 2);
      return train();
    }();
    const int64_t before = machine().bytes_uploaded;
    CHECK((train() == streamed));
    CHECK(machine().bytes_uploaded - before > data.images.numel());
  });
}

// Runs commands in this process, in a folder that holds 8×8 grey images as `data`.
struct Commands {
  const fs::path folder = fs::temp_directory_path() / ("wick-emulated-" + std::to_string(getpid()));
  const UsingTf32 precision{get_tf32()};  // which commands change

  Commands() {
    fs::create_directories(folder / "data");
    Random random(0);
    for (const auto& [split, count] : {std::pair<std::string, char>{"train", 12}, {"t10k", 4}}) {
      std::string images = {0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 8, 0, 0, 0, 8};
      std::string labels = {0, 0, 8, 1, 0, 0, 0, count};
      for (int i = 0; i < 64 * count; ++i) images += static_cast<char>(random.bits());
      for (int i = 0; i < count; ++i) labels += static_cast<char>(i % 3);
      write_file(folder / "data" / (split + "-images-idx3-ubyte"), images);
      write_file(folder / "data" / (split + "-labels-idx1-ubyte"), labels);
    }
  }
  ~Commands() { fs::remove_all(folder); }

  void run(const std::string& out, std::vector<std::string> words) const {
    words.insert(words.end(), {"--data", folder / "data", "--out", folder / out, "--batch-size",
                               "4", "--activation", learned_activation});
    apps::Command wick;
    declare_train(wick.subcommand("train"));
    declare_study(wick.subcommand("study"));
    wick.parse_and_run(words);
  }
};

TEST_CASE_FIXTURE(Commands,
                  "emulated: with its streams interleaved, --jobs 3 has the bits of --jobs 1") {
  const Changed crowded(machine().crowded, true);
  for (const std::string jobs : {"3", "1"}) {
    const int64_t before = machine().shared_turns;
    run(jobs, {"study", "--models", "resnet8", "vit1x32", "--seeds", "2", "--epochs", "1",
               "--timing-rounds", "0", "--jobs", jobs});
    CHECK((machine().shared_turns - before > 200) == (jobs == "3"));
    machine().crowded = false;
  }
  const std::vector<apps::RunRecord> one = apps::read_study(folder / "1").runs;
  const std::vector<apps::RunRecord> three = apps::read_study(folder / "3").runs;
  REQUIRE(one.size() == 4);
  for (size_t i = 0; i < one.size(); ++i) {
    REQUIRE(three.at(i).result() != nullptr);
    CHECK(three[i].result()->test_loss == one[i].result()->test_loss);
    for (const char* file : {"model.safetensors", "checkpoint.safetensors"}) {
      CHECK((read_file(folder / "3" / one[i].folder / file, INT64_MAX) ==
             read_file(folder / "1" / one[i].folder / file, INT64_MAX)));
    }
  }
}

TEST_CASE_FIXTURE(Commands,
                  "emulated: a run takes the card, or the device and precision it recorded") {
  // Each call adds an epoch, and gives all the hardware that the run has had.
  int epochs = 0;
  const auto hardware = [&](const std::string& out, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"train", "--model", "mlp1x4", "--schedule", "constant", "--epochs",
                                 std::to_string(++epochs)});
    run(out, flags);
    std::string all;
    const apps::RunRecord record = apps::read_run(folder / out).value();
    for (const apps::Hardware& used : record.hardware) {
      all += (all.empty() ? "" : " + ") + used.text();
    }
    return all;
  };
  CHECK(hardware("default") == "Emulated GPU, TF32 convolutions");
  CHECK(hardware("exact", {"--no-tf32"}) == "Emulated GPU");
  CHECK(hardware("exact") == "Emulated GPU");
  CHECK(hardware("exact", {"--tf32"}) == "Emulated GPU + Emulated GPU, TF32");
  hardware("exact");
  CHECK(get_tf32() == Tf32::everywhere);

  const std::string cpu = hardware("cpu", {"--device", "cpu"});
  CHECK(cpu.find("thread") != std::string::npos);
  CHECK(hardware("cpu") == cpu);
  CHECK(hardware("cpu", {"--device", "cuda"}) == cpu + " + Emulated GPU, TF32 convolutions");
  {
    const Changed cards(machine().cards, 0);
    CHECK(hardware("default") == "Emulated GPU, TF32 convolutions + " + cpu);
    machine().cards = 1;
    const Changed too_old(machine().architecture, 70);
    CHECK(hardware("old") == cpu);
  }
  {
    const Changed taken(machine().taken, true);
    CHECK(hardware("busy") == cpu);
    CHECK_THROWS_WITH(hardware("asked", {"--device", "cuda"}), doctest::Contains("busy"));
  }

  const std::vector<std::string> study = {"study", "--model",         "mlp1x4", "--epochs",
                                          "1",     "--timing-rounds", "0"};
  for (const auto& flags : {std::vector<std::string>{"--device", "cpu"}, {"--seeds", "2"}}) {
    std::vector<std::string> words = study;
    words.insert(words.end(), flags.begin(), flags.end());
    run("study", words);
  }
  CHECK(apps::read_study(folder / "study").runs.at(1).hardware.at(0).text() == cpu);
}

TEST_CASE_FIXTURE(Commands, "emulated: --freeze trains the classifier as the CPU does") {
  run("first", {"train", "--model", "resnet8", "--epochs", "1", "--device", "cpu"});
  const auto tuned_on = [&](const std::string& device) {
    run(device, {"train", "--init", folder / "first/model.safetensors", "--freeze", "--epochs", "1",
                 "--device", device, "--no-tf32"});
    return *apps::read_run(folder / device).value().result();
  };
  const apps::EpochRecord expected = tuned_on("cpu");
  const apps::EpochRecord actual = tuned_on("cuda");
  CHECK(actual.train_loss == doctest::Approx(expected.train_loss));
  CHECK(actual.test_loss == doctest::Approx(expected.test_loss));
}

}  // namespace
}  // namespace wick::test
