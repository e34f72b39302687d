#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numbers>

#include <wick/apps/cli/confusion.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/require.hpp>
#include <wick/data/readers.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/images/leaks.hpp>
#include <wick/models/tasks/language.hpp>
#include <wick/models/training/passes.hpp>

namespace wick::apps {
namespace {

struct EvalOptions {
  WeightsFlags weights;
  std::string data = "cifar10";
  int64_t test_limit = 0;
  int64_t image_size = 0;
  int64_t split_seed = 0;
  int64_t context = 0;
  bool no_split = false;
  std::string figure;
};

// Only pictures that the weights never saw are scored, unless --no-split asks for all.
DataSplits load_test_data(const ImageWeights& file, const EvalOptions& options, bool seed_given) {
  require(!seed_given || !options.no_split, "give --split-seed or --no-split, not both");
  LoadOptions load = file.load_options(options.image_size);
  const data::Conventions& conventions = file.reading.conventions;
  load.split_seed.reset();
  if (seed_given) load.split_seed = options.split_seed;
  // Weights that do not list their pictures know only the name and seed of their split.
  const bool by_split =
      file.trained_on.split && file.trained_on.pictures.empty() && !seed_given && !options.no_split;
  if (by_split && file.trained_on.split->data == data::name_of(options.data))
    load.split_seed = file.trained_on.split->seed;
  load.test_only = file.normalization.has_value() && !file.trained_on.unlisted_split;

  data::LoadedData data = load_and_tell(options.data, load, conventions);
  if (!options.no_split && !seed_given) {
    const bool has_list = file.trained_on.split && !file.trained_on.pictures.empty();
    require_no_unlisted_leak(
        data, file,
        has_list ? fmt::format("--split-seed {}", file.trained_on.split->seed) : "--no-split");
  }
  if (!options.no_split) {
    const Seen listed = find_seen(data, file, conventions, note);
    Seen with_copies = listed;
    add_copies(with_copies, data);
    // Weights that list only pixels keep the test pictures, and so the score, of their run.
    const bool keeps_copies = file.trained_on.appearances.empty();
    if (keeps_copies && with_copies.test != listed.test)
      note("warning: some test pictures are copies of training pictures, which raises the score.");
    drop_seen_tests(data, keeps_copies ? listed : with_copies, file, note);
  }
  require(data.test.size() > 0, "{} has no test images", data.name);
  const bool is_single_tree = data.split_seed || data.train.size() == 0;
  require(
      file.normalization || !is_single_tree,
      "{} does not name the mean and std that it was trained with, and {} has no training split "
      "to take them from. Give --mean and --std.",
      file.path.string(), data.name);

  if (options.test_limit > 0) data.test = data.test.slice(0, options.test_limit);
  load.test_only = true;
  if (options.image_size > 0 || file.records_size()) data::scale_arrays(data, load, conventions);
  return data;
}

// The network's output for each of the data's classes. Folders are in alphabetical order and need
// not cover every class, so names decide. Where one side has no names, the numbers or the order do.
std::vector<int64_t> match_classes(const ImageWeights& file, const DataSplits& data,
                                   const EvalOptions& options) {
  std::map<std::string, int64_t> outputs;
  for (int64_t i = 0; i < std::ssize(file.classes); ++i) outputs.emplace(file.classes[i], i);
  const auto is_known = [&](const std::string& name) { return outputs.contains(name); };
  const bool numbered = data.classes == data::numbered_classes(std::ssize(data.classes));
  const bool in_order = std::ssize(data.classes) == file.options.classes &&
                        std::ranges::none_of(data.classes, is_known) &&
                        (numbered || file.classes.empty());

  std::vector<int64_t> matches;
  for (const std::string& name : data.classes) {
    require(
        in_order || is_known(name),
        "{} has the class '{}', which is not among the {} of {}.\n{} the weights on this data: {}",
        data.name, name, file.options.classes, file.path.string(),
        file.classes.empty() ? "To fine-tune" : "Rename it, or to fine-tune",
        options.weights.fine_tuning_on(options.data, options.image_size));
    matches.push_back(in_order ? std::ssize(matches) : outputs[name]);
  }
  return matches;
}

void eval_images(const ImageWeights& file, const EvalOptions& options, const Command& command) {
  require(options.context == 0, "--context is for language models. Leave it out.");
  const auto network = file.network();
  network->to(command.device());

  const DataSplits data = load_test_data(file, options, command.given("--split-seed"));
  Dataset test = data.test;
  const std::vector<int64_t> outputs = match_classes(file, data, options);
  for (int64_t& label : test.labels.mutable_data<int64_t>()) label = outputs[label];

  const Evaluation result = [&] {
    Progress progress(terminal(), "eval", test.size());
    return evaluate(*network, test, file.normalization.value_or(data.normalization),
                    file.evaluation_batch(test.images.shape()),
                    [&](int64_t done) { progress.update(done); });
  }();
  const Confusion confusion(file.classes.empty() ? data.classes : file.classes,
                            test.labels.data<int64_t>(), result.predictions);
  if (command.json()) {
    Json json = {{"accuracy", result.accuracy}, {"loss", result.loss}, {"images", test.size()}};
    json.update(confusion.json());
    print_json(json);
  } else {
    fmt::print("accuracy {:.4f}, loss {:.4f}, on {} images\n\n{}", result.accuracy, result.loss,
               test.size(), confusion.text());
  }
  if (!options.figure.empty()) write_output(options.figure, confusion.svg());
}

// The bytes of text that tokens 1, …, count stand for.
int64_t bytes_predicted(const data::Tokens& tokens, int64_t count,
                        const data::Tokenizer& tokenizer) {
  int64_t bytes = 0;
  for (int64_t i = 1, token = 0; i <= count; ++i) {
    tokens.copy(i, i + 1, &token);
    bytes += std::ssize(tokenizer.bytes_of(token));
  }
  return bytes;
}

void eval_text(ModelFile file, const EvalOptions& options, const Command& command) {
  for (const char* flag : {"--split-seed", "--figure", "--image-size"}) {
    require(!command.given(flag), "{} does not apply to a language model. Leave it out.", flag);
  }
  require(command.given("--data"), "give the text to score, as in --data shakespeare");
  const int64_t context = options.context > 0 ? options.context : file.options.context();
  require(context <= file.size_of("positions", 0).value_or(context),
          "--context {} is more than the {} positions that the weights have learned", context,
          file.options.context());
  int64_t vocabulary = 0;
  const data::Corpus corpus = read_tokens(options.data, &file, vocabulary, !options.no_split);
  for (const std::string& line : corpus.notes) note(line);
  const std::string warning = text_sample_of(file).warning_for(corpus.test.raw());
  if (!warning.empty()) note(warning);
  const bool is_limited = options.test_limit > 0 || options.no_split;
  const SharedExamples test =
      passages(corpus.test, context, is_limited ? options.test_limit : default_test_passages,
               "the test text of " + corpus.name);

  ModelOptions on_these = file.options;
  on_these.image_shape = {context};
  const int64_t batch_size =
      evaluation_batch(on_these, fmt::format("a passage of {} tokens", context));
  file.options.image_shape = {std::max(context, file.options.context())};
  const auto network = file.network();
  network->to(command.device());
  const double loss = [&] {
    Progress progress(terminal(), "eval", test->size(), "passages");
    Evaluator evaluator(*network, test, language_modelling().objective({}), batch_size, false);
    return evaluator([&](int64_t done) { progress.update(done); }).loss;
  }();

  const int64_t tokens = test->size() * context;
  Json json = {{"loss", loss},
               {"perplexity", std::exp(loss)},
               {"bits_per_byte", nullptr},
               {"passages", test->size()},
               {"tokens", tokens}};
  std::string text = fmt::format("loss {:.4f}, perplexity {:.2f}", loss, std::exp(loss));
  if (has_tokenizer(file)) {
    const int64_t bytes = bytes_predicted(corpus.test, tokens, tokenizer_of(file));
    const double bits =
        loss / std::numbers::ln2 * static_cast<double>(tokens) / static_cast<double>(bytes);
    json["bits_per_byte"] = bits;
    text += fmt::format(", {:.4f} bits a byte", bits);
  }
  if (command.json()) return print_json(json);
  fmt::print("{}, on {} passages of {} tokens\n", text, test->size(), context);
}

void eval(const EvalOptions& options, const Command& command) {
  if (!options.figure.empty()) require_output_file("--figure", options.figure, ".svg");
  const ModelFile file = options.weights.open();
  if (file.is_language_model()) return eval_text(file, options, command);
  eval_images(ImageWeights(file, options.image_size), options, command);
}

}  // namespace

void declare_eval(Command& command) {
  command.describe(
      "Score weights on a test set: images overall and by class, or text",
      "wick eval --weights run/model.safetensors --data cifar10 --figure confusion.svg");
  auto& options = command.keep<EvalOptions>();
  options.weights.add_to(command);
  command.flag("--data", &options.data, "A data set's name, a folder, an archive or a text file");
  command.flag("--test-limit", &options.test_limit, "Use the first N test images or passages")
      .at_least(1);
  command.flag("--context", &options.context, "Tokens in a passage (default: the weights')")
      .at_least(1)
      .at_most(1e6);
  command
      .flag("--split-seed", &options.split_seed, "Score the fifth of a single tree that this draws")
      .at_least(0);
  command.flag("--no-split", &options.no_split,
               "Also score what the weights were trained on, such as all of a text file");
  command.flag("--figure", &options.figure, "Draw the confusion matrix in this .svg file");
  command.flag("--image-size", &options.image_size, "Scale images to N×N (default: the weights')")
      .at_least(1);
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] { eval(options, command); });
}

}  // namespace wick::apps
