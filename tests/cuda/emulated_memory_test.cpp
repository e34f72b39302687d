#include <filesystem>
#include <map>
#include <regex>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <unistd.h>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/apps/experiment/run/diagnostics.hpp>
#include <wick/core/formula/syntax.hpp>
#include <wick/core/kernels/cuda/source.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/support/files.hpp>
#include <wick/data/loader.hpp>
#include <wick/tests/cuda/changed.hpp>
#include <wick/tests/cuda/emulator/emulator.hpp>
#include <wick/tests/cuda/large_formula.hpp>
#include <wick/tests/cuda/small_training.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/tests/support/kernel_checks.hpp>
#include <wick/tests/support/using_tf32.hpp>

// A card's memory, mostly at real sizes, on cards that only count it.

namespace wick::test {
namespace {

namespace fs = std::filesystem;

using emulator::machine;

struct Counting {
  const Changed<bool> only_counts{machine().only_counts, true};
  const Changed<int> cards{machine().cards, 100};
  const Changed<int64_t> memory{machine().memory, int64_t{80} << 30};
  const Changed<int64_t> peak{machine().peak_memory, 0};
};

// Colour images of 224 pixels, in batches of 128, 128 and 120 for training, and 128 and 72 to test.
struct CountedRuns : Counting {
  const fs::path folder = fs::temp_directory_path() / ("wick-counted-" + std::to_string(getpid()));
  const UsingTf32 precision{get_tf32()};  // which commands change
  bool resumes = false;

  CountedRuns() {
    fs::create_directories(folder / "data");
    for (const auto& [split, count] : {std::pair<std::string, int>{"train", 376}, {"t10k", 200}}) {
      const auto word = [](int n) {
        return std::string{0, 0, static_cast<char>(n >> 8), static_cast<char>(n)};
      };
      std::string images = word(0x804) + word(count) + word(224) + word(224) + word(3);
      std::string labels = word(0x801) + word(count);
      for (int i = 0; i < count; ++i) {
        images.append(224 * 224 * 3 / 2, static_cast<char>(i));
        images.append(224 * 224 * 3 / 2, static_cast<char>(count + i / 256));
        labels += static_cast<char>(i % 10);
      }
      write_file(folder / "data" / (split + "-images-idx3-ubyte"), images);
      write_file(folder / "data" / (split + "-labels-idx1-ubyte"), labels);
    }
  }
  ~CountedRuns() { fs::remove_all(folder); }

  struct Counts {
    int64_t peak, recordings, replays;
  };
  // Epochs with their scores and diagnostics, and then the precise pass.
  Counts train(const std::string& model, int epochs, int64_t mebibytes,
               std::vector<std::string> words = {}) {
    machine().memory = mebibytes << 20;
    machine().peak_memory = 0;
    const emulator::Machine before = machine();
    if (!resumes) fs::remove_all(folder / "run");
    words.insert(words.begin(),
                 {"train", "--model", model, "--epochs", std::to_string(epochs), "--data",
                  folder / "data", "--out", folder / "run", "--device", to_string(new_card())});
    apps::Command wick;
    declare_train(wick.subcommand("train"));
    wick.parse_and_run(words);
    const apps::RunRecord record = apps::read_run(folder / "run").value();
    CHECK(record.status == apps::RunStatus::done);
    return {machine().peak_memory, machine().recordings - before.recordings,
            machine().replays - before.replays};
  }
};

TEST_CASE_FIXTURE(CountedRuns, "memory: whole runs at real sizes") {
  const Counts eager = train("resnet18-imagenet", 3, 80'000, {"--eager"});
  const Counts replayed = train("resnet18-imagenet", 3, 80'000);
  MESSAGE("MiB: ", replayed.peak >> 20, " replayed, and ", eager.peak >> 20, " eager");
  CHECK(replayed.peak <= 1.25 * static_cast<double>(eager.peak));
  // Two sizes each in training and scoring, the pass, and one graph that the test images displace.
  CHECK(replayed.recordings <= 6);
  CHECK(replayed.replays >= 10);
  CHECK(train("resnet50-imagenet", 3, 14'800).replays == replayed.replays);

  // What does not fit is refused before any work, with a batch size that does.
  std::string refusal;
  try {
    train("resnet8", 1, 2'000);
  } catch (const Error& error) {
    refusal = error.what();
  }
  CHECK(!fs::exists(folder / "run"));
  std::smatch advice;
  REQUIRE(std::regex_search(refusal, advice, std::regex("Use --batch-size (\\d+) or less")));
  CHECK(train("resnet8", 1, 2'000, {"--batch-size", advice[1]}).peak > 1'500 << 20);

  // A batch for scoring may be larger than all that there is to train on.
  train("resnet8", 1, 500, {"--limit", "2", "--test-limit", "48", "--no-precise-norm"});
  CHECK(apps::read_run(folder / "run")->metrics.at(0).test_loss > 0);  // which this card cannot say

  const Changed greedy(machine().greedy_neighbour, true);
  CHECK(train("resnet8", 2, 80'000).replays == 0);

  // The diagnostics of so small a batch take more than its step. Only a resumed run finds that out
  // after an epoch.
  const std::vector<std::string> few = {"--limit=4", "--test-limit=2", "--batch-size=2",
                                        "--no-precise-norm"};
  machine().greedy_neighbour = false;
  train("resnet8", 1, 80'000, few);
  machine().greedy_neighbour = resumes = true;
  train("resnet8", 2, 80'000, few);
  CHECK(apps::read_diagnostics(folder / "run", 2).back().epoch == 1);
}

TEST_CASE("memory: steps that find no room to be recorded give the same bits without a graph") {
  const UsingTf32 tf32;
  const auto weights = [](bool is_crowded_out) {
    const Changed memory(machine().memory, machine().memory);
    const Changed greedy(machine().greedy_neighbour, is_crowded_out);
    const int64_t replays = machine().replays;
    SmallTrainer trainer = small_trainer("adam", Device::cuda());
    trainer.advance(5);
    CHECK((machine().replays == replays) == is_crowded_out);
    return trainer.network().parameters()[0].to_vector<float>();
  };
  const std::vector<float> replayed = weights(false);
  CHECK((weights(true) == replayed));
}

TEST_CASE_FIXTURE(Counting, "memory: blocks never overlap, and their gaps join up again") {
  kernels::Backend& card = kernels::backend_for(new_card());
  constexpr int64_t whole = 1 << 30;
  card.release(card.allocate(whole), whole);
  Random random(5);
  std::map<char*, int64_t> blocks;
  for (int i = 0; i < 3000 || !blocks.empty(); ++i) {
    if (i >= 3000 || random.below(80) < std::ssize(blocks)) {
      const auto block = std::next(blocks.begin(), random.below(std::ssize(blocks)));
      card.release(block->first, block->second);
      blocks.erase(block);
      continue;
    }
    const int64_t bytes = random.below(4) == 0 ? 1 + random.below(9) : 1 + random.below(90 << 20);
    char* const start = static_cast<char*>(card.allocate(bytes));
    REQUIRE(std::bit_cast<uintptr_t>(start) % 256 == 0);
    REQUIRE(emulator::on_card(start, bytes));
    const auto after = blocks.lower_bound(start);
    REQUIRE((after == blocks.end() || start + bytes <= after->first));
    REQUIRE(
        (after == blocks.begin() || std::prev(after)->first + std::prev(after)->second <= start));
    blocks[start] = bytes;
  }
  const int64_t allocations = machine().allocations;
  card.release(card.allocate(whole), whole);
  CHECK(machine().allocations == allocations);
}

TEST_CASE_FIXTURE(Counting, "memory: a data set leaves the room that training was promised") {
  const Device card = new_card();
  const Dataset data = random_images(100, 64);
  const int64_t available = reserve_gpu_memory(card, 0);
  reserve_gpu_memory(card, available - data.images.numel() / 2);
  const int64_t before = machine().bytes_uploaded;
  const DataLoader loader(data, {{0, 0, 0}, {1, 1, 1}}, {.device = card});
  CHECK(machine().bytes_uploaded - before < data.images.numel());
}

TEST_CASE_FIXTURE(Counting, "memory: attention's does not grow with the square of the context") {
  Tensor qkv = Tensor::zeros({1, 1 << 16, 3 * 64}, DType::float32, new_card());
  sum(self_attention(qkv.set_requires_grad(), 2, {.is_causal = true, .rotary = true})).backward();
  CHECK(machine().peak_memory < 8 * 4 * qkv.numel());  // the weights would be 680 times qkv
}

// The last source of each kernel, after calls of them all.
std::map<std::string, std::string> sources_of_kernels(const Formula& formula) {
  const Counting counting;
  const Changed sources(machine().sources, {});
  const Device card = new_card();
  KernelChecks calls(kernels::backend_for(card));
  calls.set_tolerance(INFINITY);  // nothing is computed
  calls.everything();
  calls.fused({{1, 32, 32, 16}, {16, 16, 3, 3}}, formula_with(8, 0), true);
  calls.norm({8, 8}, formula, true, true);
  Tensor qkv = Tensor::zeros({1, 1, 3 * 64}, DType::float32, card);
  sum(self_attention(qkv.set_requires_grad(), 1)).backward();
  const kernels::Views x = {kernels::View{&qkv, DType::float32, {1}}};
  kernels::backend_for(card).map(formula.function()->gradients, x, x);
  return machine().sources;
}

// This takes minutes, so it runs only with --no-skip.
TEST_CASE("every kernel compiles for each kind of card" * doctest::skip()) {
  const Formula largest = [] {
    for (int gelus = 60;; --gelus) {
      try {
        return formula_with(formula::max_parameters, gelus);
      } catch (const Error& error) {
        REQUIRE(contains(error.what(), "the limit is 4096"));
      }
    }
  }();
  CHECK(largest.function()->gradients.instructions.size() > 4000);
  const auto sources = sources_of_kernels(largest);

  // The backend names its kernels in quotes.
  const std::regex quoted("\"([a-z_]+)\"");
  for (const auto& file : fs::directory_iterator(WICK_CUDA_SOURCES)) {
    const std::string text = file.is_regular_file() ? read_file(file, 1 << 20) : "";
    for (std::sregex_iterator it(text.begin(), text.end(), quoted), end; it != end; ++it) {
      const std::string name = (*it)[1];
      if (kernels::cuda::header_of(name).ends_with("common.cuh")) continue;
      CHECK_MESSAGE(sources.contains(kernels::cuda::entry_name(name)), name);
    }
  }
  const Changed optimises(machine().optimises, true);
  for (const int architecture : {75, 86, 90, 120}) {
    for (const auto& [name, source] : sources) {
      if (architecture < 80 && name.starts_with("wick_convolve_tiles")) continue;
      const std::string what = fmt::format("{} for sm_{}", name, architecture);
      CAPTURE(what);
      CHECK_NOTHROW(kernels::cuda::compile(source, architecture));
    }
  }
  MESSAGE(sources.size(), " kernels");
}

}  // namespace
}  // namespace wick::test
