#include <algorithm>
#include <filesystem>
#include <map>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/confusion.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/inputs.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/data/readers.hpp>
#include <wick/models/model_file.hpp>
#include <wick/models/training/evaluate.hpp>

namespace wick::apps {
namespace {

struct EvalOptions {
  std::string weights;
  std::string data = "cifar10";
  std::string model, activation;
  int64_t test_limit = 0;
  int64_t image_size = 0;
  int64_t split_seed = 0;
  bool no_split = false;
  std::string figure;
};

// A single tree of pictures is scored whole, unless the network was trained on part of it.
DataSplits load_test_data(const ModelFile& file, const EvalOptions& options, bool seed_given) {
  require(!seed_given || !options.no_split, "give --split-seed or --no-split, not both");
  LoadOptions load = file.load_options();
  if (options.image_size > 0) load.image_size = options.image_size;
  load.test_only = file.normalization.has_value();
  load.split_seed.reset();
  if (seed_given) load.split_seed = options.split_seed;
  if (seed_given || options.no_split || !file.split)
    return load_data(options.data, load, terminal());

  if (file.split->data == data::name_of(options.data)) load.split_seed = file.split->seed;
  DataSplits data = load_data(options.data, load, terminal());
  if (!load.split_seed && data.classes == file.classes) {
    note(fmt::format(
        "The weights were trained on part of {}. If {} is a copy of it, give --split-seed {} to "
        "score only the rest.",
        file.split->data, data.name, file.split->seed));
  }
  return data;
}

// The network's output for each of the data's classes. Folders are in alphabetical order and need
// not cover every class, so names decide where they can.
std::vector<int64_t> match_classes(const ModelFile& file, const DataSplits& data) {
  std::map<std::string, int64_t> outputs;
  for (int64_t i = 0; i < std::ssize(file.classes); ++i) outputs.emplace(file.classes[i], i);
  const bool numbered =
      std::ranges::is_permutation(data.classes, data::numbered_classes(std::ssize(data.classes)));

  std::vector<int64_t> matches;
  std::vector<std::string> unknown;
  bool in_place = std::ssize(data.classes) == file.options.classes;
  for (const std::string& name : data.classes) {
    const int64_t position = std::ssize(matches);
    if (outputs.contains(name)) {
      matches.push_back(outputs[name]);
      in_place = in_place && matches.back() == position;
    } else {
      matches.push_back(numbered && !file.classes.empty() ? std::stoll(name) : position);
      unknown.push_back(name);
    }
  }
  if (unknown.empty()) return matches;

  const size_t others = unknown.size() - 1;
  const std::string named = fmt::format("the class '{}'{}", unknown[0],
                                        others > 0 ? fmt::format(" and {} more", others) : "");
  require(in_place,
          "{} has {} classes and {} has {}, with {} unknown to the weights.\n"
          "To fine-tune them on this data: wick train --init {} --data …",
          file.path.string(), file.options.classes, data.name, data.classes.size(), named,
          shell_quote(file.path.string()));
  if (!file.classes.empty()) {
    note(printable(
        fmt::format("The weights do not name {}, so classes are matched in order.", named)));
  }
  return matches;
}

void eval(const EvalOptions& options, const Command& command) {
  const Device device = command.device();
  if (!options.figure.empty()) require_output_file("--figure", options.figure, ".svg");
  const ModelFile file(options.weights, options.model, options.activation);
  for (const std::string& line : file.notes) note(line);
  const auto network = file.network();
  network->to(device);

  const DataSplits data = load_test_data(file, options, command.given("--split-seed"));
  require(options.image_size == 0 || options.image_size == data.test.images.size(1),
          "--image-size is for folders of pictures, and {} has a size of its own", data.name);
  Dataset test = options.test_limit > 0 ? data.test.slice(0, options.test_limit) : data.test;
  const std::vector<int64_t> outputs = match_classes(file, data);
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
  if (!options.figure.empty()) write_file(options.figure, confusion.svg());
}

}  // namespace

void declare_eval(Command& command) {
  command.describe(
      "Score weights on a test set, overall and by class",
      "wick eval --weights run/model.safetensors --data cifar10 --figure confusion.svg");
  auto& options = command.keep<EvalOptions>();
  command.flag("--weights", &options.weights, "A safetensors file").required();
  command.flag("--data", &options.data, "cifar10, cifar100, fashion-mnist, a folder or an archive");
  command.flag("--test-limit", &options.test_limit, "Use the first N test images").at_least(1);
  command
      .flag("--split-seed", &options.split_seed, "Score the fifth of a single tree that this draws")
      .at_least(0);
  command.flag("--no-split", &options.no_split, "Score all of a single tree, whatever its name");
  command.flag("--figure", &options.figure, "Draw the confusion matrix in this .svg file");
  command.flag("--model", &options.model, "For weights that do not name it (default: resnet20)");
  command.flag("--activation", &options.activation, "Likewise (default: relu)");
  command.flag("--image-size", &options.image_size, "Scale pictures to N×N (default: the weights')")
      .at_least(1);
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] { eval(options, command); });
}

}  // namespace wick::apps
