#include <array>
#include <cmath>
#include <numeric>

#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/models/tasks/language.hpp>
#include <wick/tests/apps/program.hpp>
#include <wick/wick.hpp>

// Text as data, and runs whose length is given in steps.

namespace wick::test {
namespace {

const std::string small_llama = " --model llama1x32 --context 8 --batch-size 4 ";

// Words in a seeded order, so that there is something to learn and something left to chance.
std::string prose(size_t bytes) {
  const std::array words = {"wick ", "flame ", "wax ", "light "};
  Random random(3);
  std::string text;
  while (text.size() < bytes) text += words.at(random.below(4));
  return text.substr(0, bytes);
}

std::string as_16_bits(const std::string& text, int offset = 0) {
  std::string bytes;
  for (const unsigned char c : text)
    bytes += {static_cast<char>((c + offset) % 256), static_cast<char>((c + offset) / 256)};
  return bytes;
}

class Library : public Workplace {
 public:
  Library() { write("book.txt", prose(4000)); }
  double loss_on(const std::string& data, const std::string& flags = "") const {
    return json("train --steps 2 --data " + data + small_llama + flags).at("test_loss");
  }
};

TEST_CASE(
    "text: passages do not overlap, their targets follow them, and a seed fixes their order") {
  std::vector<uint8_t> counting(203);
  std::iota(counting.begin(), counting.end(), 0);
  const SharedExamples examples = passages({Tensor::from(counting)}, 10, 0, "");
  REQUIRE(examples->size() == 20);
  const auto starts = [&](const Recipe& recipe, int64_t epoch) {
    const auto batches = examples->batches(recipe, {});
    batches->select(epoch, 0, 20);
    const Minibatch batch = batches->get();
    CHECK(sum(batch.targets - batch.inputs != 1).item() == 0);
    return slice(batch.inputs, 1, 0, 1).to_vector<int64_t>();
  };
  CHECK(starts({.shuffle = false}, 5) ==
        (arange(0, 20) * 10).to(DType::int64).to_vector<int64_t>());
  CHECK(starts({.seed = 1}, 2) == starts({.seed = 1}, 2));
  CHECK(starts({.seed = 1}, 2) != starts({.seed = 2}, 2));
  std::set<int64_t> offsets;
  for (int64_t epoch = 0; epoch < 8; ++epoch) {
    std::vector<int64_t> sorted = starts({}, epoch);
    std::ranges::sort(sorted);
    for (size_t i = 1; i + 1 < sorted.size(); ++i) CHECK(sorted[i] - sorted[i - 1] == 10);
    offsets.insert(sorted[0]);
  }
  CHECK(offsets.size() > 2);
}

TEST_CASE("text: a file, its compressed copy, a folder and token files give one result") {
  const Library place;
  const std::string text = place.read("book.txt");
  place.write_all("parts", {{"train.txt", text.substr(0, 3600)}, {"valid.txt", text.substr(3600)}});
  place.write_all("tokens", {{"train.bin", as_16_bits(text.substr(0, 3600))},
                             {"val.bin", as_16_bits(text.substr(3600))}});
  REQUIRE(place.start("--version", "gzip -k book.txt; tar -cJf book.tar.xz book.txt;")
              .finish()
              .status == 0);
  const double loss = place.loss_on("book.txt");
  CHECK(loss < std::log(256));
  CHECK(place.loss_on("parts") == loss);
  CHECK(place.loss_on("tokens --vocabulary 256") == loss);
#ifndef WICK_HEADER_ONLY_DEPENDENCIES
  CHECK(place.loss_on("book.txt.gz") == loss);
  CHECK(place.loss_on("book.tar.xz") == loss);
#endif
  place.run("train --steps 1 --data tokens --out few" + small_llama);
  CHECK(apps::read_run(place / "few")->settings.outputs == 'x' + 1);
}

TEST_CASE("text: test text that was trained on is named, and so is a file that is not read") {
  const Library place;
  Random random(1);
  std::string text(3000, ' ');
  for (char& letter : text) letter = static_cast<char>('a' + random.below(26));
  place.write("once.txt", text);
  place.write("twice.txt", text + text);
  place.write("draft.txt", "A new start. " + text.substr(0, 1500));
  place.write_all("end",
                  {{"train.txt", text}, {"test.txt", text.substr(2000, 500)}, {"train2.txt", "x"}});
  const auto says = [&](const std::string& command, const char* words) {
    return place.run(command).err.find(words) != std::string::npos;
  };
  const std::string train = "train --steps 1" + small_llama + "--data ";
  CHECK(!says(train + "once.txt --out r", "training text too"));
  CHECK(says(train + "twice.txt", "100% of the test text is training text too"));
  CHECK(says(train + "end", "100% of the test text"));
  CHECK(says("data info end", "Reading only train.txt and test.txt, and not train2.txt."));
  CHECK(says("eval --weights r --data draft.txt", "100% of the test text"));
  CHECK(!says("eval --weights r --data once.txt", "training text too"));
}

TEST_CASE("text: what cannot be learned from or scored is refused with the cause") {
  const Library place;
  const std::string text = place.read("book.txt");
  place.write("empty.txt", "");
  place.write("short.txt", text.substr(0, 60));
  place.write("wide.txt", "\xff\xfe" + as_16_bits(text));
  place.write_all("twice", {{"train.txt", text}, {"test.txt", text}});
  place.write_all("alone", {{"train.txt", text}});
  place.write_all("tokens", {{"train.bin", as_16_bits(text)}, {"val.bin", as_16_bits(text, 300)}});
  place.write_all("odd", {{"train.bin", as_16_bits(text) + "x"}, {"val.bin", as_16_bits(text)}});
  REQUIRE(place.start("--version", "gzip -c book.txt | head -c 200 >cut.gz;").finish().status == 0);
  const std::pair<const char*, const char*> cases[] = {
      {"empty.txt", "is empty"},
      {"short.txt", "has 6 tokens, and a passage needs 9"},
      {"wide.txt", "UTF-16"},
      {"twice", "is the same as"},
      {"alone", "neither train.txt with test.txt"},
      {"tokens --vocabulary 256", "the token 420, which is outside a vocabulary of 256"},
      {"odd", "odd number of bytes"},
      {"cut.gz", "cannot unpack"},
      {"nowhere", "no text called 'nowhere'"},
      {"book.txt --cutout 2", "--cutout does not apply to llama1x32"},
      {"book.txt --epochs 1", "--epochs or --steps"},
      {"book.txt --warmup 1", "such as --warmup 5%"},
      {"book.txt --warmup 101%", "a share of the run"}};
  for (const auto& [data, cause] : cases) {
    place.check_refused(fmt::format("train --steps 2 --data {}{}", data, small_llama), cause);
  }
  place.check_refused("train --data book.txt", "as in --model llama4x128");
  place.check_refused("study --activations relu swiglu" + tiny, "gate");
  place.check_refused("train --context 8" + tiny, "--context does not apply to resnet8");
  CHECK_FALSE(fs::exists(place / "runs"));
}

TEST_CASE("text: a run is saved ten times, and after a kill ends with the same bits") {
  const Library place;
  const std::string train =
      "train --data book.txt --steps 205 --dropout 0.1" + small_llama + "--out ";
  const apps::Json whole = place.json(train + "whole");
  CHECK(whole.at("perplexity") == std::exp(whole.at("test_loss").get<double>()));
  CHECK(whole.at("test_loss") < 1);
  const std::string metrics = place.read("whole/metrics.csv");
  CHECK(metrics.starts_with("epoch,train_loss,test_loss,seconds,step\n"));
  CHECK(contains(metrics, ",20\n2,"));
  CHECK(metrics.ends_with(",205\n"));

  Process first = place.start(train + "cut");
  REQUIRE(first.wait_for("step 41/205  train"));
  first.stop(SIGKILL);
  CHECK(contains(place.run(train + "cut").err, "Resuming after step"));
  CHECK(place.same("whole/model.safetensors", "cut/model.safetensors"));
  place.check_refused("train --data book.txt --steps 300 --dropout 0.1 --out cut" + small_llama,
                      "--steps was 205");
}

TEST_CASE("text: weights go on with shorter passages, and learned positions set a limit") {
  const Library place;
  const std::string train = "train --data book.txt --steps 2 --batch-size 4 ";
  place.run(train + "--model gpt1x32 --context 16 --out first");
  place.run(train + "--init first --out same");
  CHECK(apps::read_run(place / "same")->settings.input_shape == Shape{16});
  place.run(train + "--init first --context 8 --out shorter");
  place.check_refused(train + "--init shorter --context 16", "more than the 8 positions");
}

TEST_CASE("text: a study gives each model the data of its kind, and judges text by its loss") {
  const Library place;
  const std::string study = "study --out s --timing-rounds 1 --data shades book.txt ";
  const apps::Json rows =
      place.json(study +
                 "--models mlp1x4 llama1x32 --activations relu 'off = 0*x' --steps 30 --batch-size "
                 "4 --context 8 --no-augment --seeds 2");
  REQUIRE(rows.size() == 8);
  for (const apps::Json& row : rows) {
    const bool is_text = row.at("model") == "llama1x32";
    CHECK(row.at("data") == (is_text ? "book.txt" : "shades"));
    CHECK(row.contains("perplexity") == is_text);
    CHECK(row.contains("test_accuracy") != is_text);
  }
  const std::string report = place.read("s/report.md");
  for (const char* part : {"| Perplexity |", "30 steps of", "Llama-1×32"}) {
    CHECK_MESSAGE(contains(report, part), part);
  }
  CHECK(contains(report, "**off** is worse than ReLU in Llama-1×32;"));
  CHECK_FALSE(contains(report, "Mean of 2"));
  CHECK(contains(place.run(study + "--seeds 3").err, "8 finished, 4 to train"));
  CHECK(place.json(study + "--models llama1x32 --dry-run")["runs"].size() == 6);
  place.check_refused("study --data book.txt --models mlp1x4 llama1x32",
                      "mlp1x4 learns from images");
}

TEST_CASE("text: the other commands take a language model") {
  const Library place;
  CHECK(place.json("bench --steps 1" + small_llama).at("tokens_per_second") > 0);
  CHECK(place.json("summary --model llama4x128 --activation swiglu").at("parameters") == 836'736);
  CHECK(contains(place.run("graph" + small_llama).out, "rms_norm"));
  CHECK(contains(place.run("trace --data book.txt" + small_llama).out, "embedding"));
  const apps::Json search = place.json(
      "search --data book.txt --steps 16 --budget 1 --finalists 1 --seeds 2" + small_llama);
  CHECK(search.at("finalists").at(0).at("test_loss") < std::log(256));
  CHECK(contains(search.at("study").get<std::string>(), "--model llama1x32 --steps 16"));
}

}  // namespace
}  // namespace wick::test
