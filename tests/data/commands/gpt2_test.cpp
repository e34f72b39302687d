#include <cmath>

#include <wick/core/support/text.hpp>
#include <wick/models/pretrained.hpp>
#include <wick/tests/data/commands/run_wick.hpp>
#include <wick/wick.hpp>

namespace wick::test {
namespace {

TEST_CASE("GPT-2's config names its family and its activation") {
  const Scratch scratch;
  const auto config = [&](const std::string& fields) {
    return read_model_config(
        scratch.write("config.json", R"({"model_type": "gpt2")" + fields + "}"));
  };
  CHECK(config("").at("model") == "gpt12x768-bias");
  CHECK(config("").at("activation") == "gelu_tanh");
  CHECK(config(R"(, "n_layer": 48, "n_embd": 1600, "n_head": 25)").at("model") ==
        "gpt48x1600-bias");
  CHECK(config(R"(, "n_head": 6)").at("model") == "gpt12x768-bias-h6");
  CHECK_ERROR("n_inner", config(R"(, "n_inner": 100)"));
  CHECK_ERROR("quick_gelu", config(R"(, "activation_function": "quick_gelu")"));
  CHECK_ERROR("GPT2ForSequenceClassification",
              config(R"(, "architectures": ["GPT2ForSequenceClassification"])"));
}

TEST_CASE("a corpus by name is whole, and is not mistaken for one's own") {
  const Scratch scratch;
  scratch.write("cache/shakespeare/input.txt", "cut");
  CHECK(contains(run_wick(scratch, "data info shakespeare").err, "Repair it"));
  scratch.write("cache/shakespeare/input.txt", std::string(1'115'394, 'a'));
  const apps::Json info = run_wick(scratch, "data info shakespeare --json").json();
  CHECK(info["name"] == "shakespeare");
  CHECK(info["test_tokens"] == 111'540);
  CHECK(run_wick(scratch, "data get shakespeare --json").json()["downloaded"] == false);
  CHECK(contains(run_wick(scratch, "train --data shakespeare --model resnet8").err, "is text"));

  scratch.write("shakespeare", "some other text");
  CHECK(contains(run_wick(scratch, "data info shakespeare").err, "Write ./shakespeare"));
  CHECK(run_wick(scratch, "data info ./shakespeare --json").json()["name"] == "own-shakespeare");
}

TEST_CASE("a model of bytes is scored, and writes what is safe to show") {
  const Scratch scratch;
  const auto network = make_model({.name = "llama1x32", .image_shape = {8}, .classes = 256});
  for (const Tensor& weight : network->parameters())
    weight.detach().fill_(0);  // so all bytes are as likely
  save_weights(scratch / "w", *network);
  scratch.write("text", std::string(1000, 'a'));

  const auto score = [&](const std::string& flags) {
    return run_wick(scratch, "eval --weights w --data text --json " + flags).json();
  };
  const apps::Json usual = score("");
  CHECK(usual["bits_per_byte"].get<double>() == doctest::Approx(8));
  CHECK(usual["perplexity"].get<double>() == doctest::Approx(256));
  CHECK(usual["tokens"] == 96);
  CHECK(score("--no-split --context 100")["tokens"] == 900);
  CHECK(score("--test-limit 2")["tokens"] == 16);

  const std::string command = "generate --weights w 'é\t😀' --tokens 1000 --seed ";
  const std::string text = run_wick(scratch, command + "1").out;
  CHECK(text.starts_with("é\t😀"));
  CHECK(text.size() > 1000);
  CHECK(text == run_wick(scratch, command + "1").out);
  CHECK(text != run_wick(scratch, command + "2").out);
  std::string without_tabs = text;
  std::erase(without_tabs, '\t');
  CHECK(printable_lines(without_tabs) == without_tabs);
}

TEST_CASE("a command that is not for these weights says so") {
  const Scratch scratch;
  save_weights(scratch / "text",
               *make_model({.name = "gpt1x32", .image_shape = {8}, .classes = 300}));
  save_weights(scratch / "images", *make_model({.name = "resnet8"}));
  scratch.write("words", std::string(1000, 'a'));
  for (const auto& [command, cause] :
       Files{{"predict --weights text a.png", "wick generate --weights text"},
             {"generate --weights images", "no language model"},
             {"generate --weights text", "no tokenizer"},
             {"eval --weights text --data words", "no tokenizer"},
             {"eval --weights text", "--data shakespeare"},
             {"eval --weights text --data words --context 9", "8 positions"},
             {"eval --weights text --data words --image-size 8", "does not apply"},
             {"eval --weights images --context 8", "for language models"}}) {
    const Outcome outcome = run_wick(scratch, command);
    CHECK(outcome.status == 2);
    CHECK_MESSAGE(contains(outcome.err, cause), outcome.err);
  }
}

#ifndef WICK_HEADER_ONLY_DEPENDENCIES

const std::string tiny_gpt2 = " '" WICK_FIXTURES "/gpt2' ";

apps::Json from_transformers() {
  return apps::parse_json(contents_of(WICK_FIXTURES "/gpt2/expected.json"));
}

TEST_CASE("GPT-2 scores and writes as it does in transformers") {
  const Scratch scratch;
  const apps::Json expected = from_transformers();
  const std::string text = expected["text"];
  scratch.write("text", text);
  const apps::Json score =
      run_wick(scratch, "eval --data text --no-split --context 16 --json --weights" + tiny_gpt2)
          .json();
  const double loss = expected["loss"];
  CHECK(score["loss"].get<double>() == doctest::Approx(loss).epsilon(1e-6));
  // The 48 tokens after the first end at the space before the last 12.
  const auto bytes = static_cast<double>(text.rfind("12") - std::string("the").size());
  CHECK(score["bits_per_byte"].get<double>() == doctest::Approx(48 * loss / std::log(2) / bytes));

  for (const char* flags : {"--temperature 0", "--temperature 0 --no-cache", "--top-k 1"}) {
    const Outcome outcome =
        run_wick(scratch, "generate 'the café' --tokens 20 --json --weights" + tiny_gpt2 + flags);
    CHECK(outcome.json()["tokens"] == expected["greedy"]);
  }
}

TEST_CASE("GPT-2 is fine-tuned with another activation, and its weights keep the tokenizer") {
  const Scratch scratch;
  std::string text;
  for (int i = 0; i < 20; ++i) text += from_transformers()["text"];
  scratch.write("text", text);
  const std::string train = "train --data text --context 8 --steps 10 --lr 0.03 --init" + tiny_gpt2;
  const Outcome trained = run_wick(scratch, train + "--activation relu --out run");
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  fs::rename(scratch / "run/model.safetensors", scratch / "alone");
  CHECK(load_safetensors(scratch / "alone").metadata["activation"] == "relu");

  const auto loss = [&](const std::string& weights) {
    return run_wick(scratch, "eval --data text --context 8 --json --weights " + weights)
        .json()["loss"]
        .get<double>();
  };
  CHECK(loss("alone") < loss(tiny_gpt2) - 1);
  CHECK(run_wick(scratch, "generate the --weights alone --json").json()["prompt_tokens"] ==
        apps::Json{259});
  CHECK(
      contains(run_wick(scratch, train + "--activation swiglu --out gated").err, "a gated layer"));
}

#endif

}  // namespace
}  // namespace wick::test
