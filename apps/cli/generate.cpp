#include <cstdio>

#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/core/require.hpp>
#include <wick/models/generate.hpp>
#include <wick/models/tasks/language.hpp>

namespace wick::apps {
namespace {

struct GenerateFlags {
  WeightsFlags weights;
  std::string prompt;
  int64_t seed = 0;
  GenerateOptions sampling;
};

// Prints text as it comes, but no control characters other than line breaks and tabs.
class StreamedText {
 public:
  void add(std::string_view bytes) {
    waiting_ += bytes;
    // A character of up to four bytes may be spread over as many tokens.
    for (std::string_view rest = waiting_; !rest.empty(); rest = waiting_) {
      const std::string_view next = take_character(rest).bytes;
      if (!waiting_.starts_with(next) && waiting_.size() < 4) break;
      fmt::print("{}", next == "\n" || next == "\t" ? std::string(next) : printable(next));
      waiting_.erase(0, waiting_.size() - rest.size());
    }
    std::fflush(stdout);
  }

  void finish() { fmt::print("{}\n", printable_lines(waiting_)); }

 private:
  std::string waiting_;
};

void sample(const GenerateFlags& flags, const Command& command) {
  const ModelFile file = flags.weights.open();
  require(file.is_language_model(),
          "{} is a {}, which is no language model. To classify pictures, use wick predict.",
          file.path.string(), file.options.name);
  const data::Tokenizer tokenizer = tokenizer_of(file);

  // Without a prompt, it starts where a document does, or else a line.
  std::vector<int64_t> prompt =
      tokenizer.encode(flags.prompt.empty() ? "<|endoftext|>" : flags.prompt);
  if (flags.prompt.empty() && prompt.size() > 1) prompt = tokenizer.encode("\n");

  const auto network = file.network();
  network->to(command.device());
  GenerateOptions options = flags.sampling;
  options.seed = flags.seed;
  if (command.json()) {
    const std::vector<int64_t> tokens = generate(*network, prompt, options);
    std::string text = flags.prompt;
    for (const int64_t token : tokens) text += tokenizer.bytes_of(token);
    return print_json(
        Json::object({{"text", text}, {"prompt_tokens", prompt}, {"tokens", tokens}}));
  }
  StreamedText text;
  text.add(flags.prompt);
  options.on_token = [&](int64_t token) { text.add(tokenizer.bytes_of(token)); };
  generate(*network, prompt, options);
  text.finish();
}

}  // namespace

void declare_generate(Command& command) {
  command.describe("Continue a text with a language model",
                   "wick generate --weights run/model.safetensors ROMEO: --temperature 0.8");
  auto& flags = command.keep<GenerateFlags>();
  command.flag("prompt", &flags.prompt, "The text to continue");
  flags.weights.add_to(command);
  command.flag("--tokens", &flags.sampling.count, "How many to add").at_least(0);
  command
      .flag("--temperature", &flags.sampling.temperature,
            "Lower is tamer, and 0 always takes the likeliest token")
      .at_least(0);
  command.flag("--top-k", &flags.sampling.top_k, "Draw among only the K likeliest; 0 for all")
      .at_least(0);
  command.flag("--seed", &flags.seed, "Draws the tokens").at_least(0);
  command.flag("--no-cache", &flags.sampling.cache,
               "Compute the keys and values of earlier tokens anew at each step");
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] { sample(flags, command); });
}

}  // namespace wick::apps
