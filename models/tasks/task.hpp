#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <wick/layers/weights.hpp>
#include <wick/models/training/examples.hpp>

// A task says what a batch, the loss and the score are. Each family of networks names its task, and
// runs, studies, searches and reports know nothing else of the data.

namespace wick {

struct ModelFile;
struct ModelOptions;

// The score that verdicts are about.
struct Metric {
  std::string name = "loss";  // in files and tables; "loss" if the objective has no other score
  std::string unit = {};      // "%" for a share, which files keep as a fraction
  bool higher_is_better = false;

  bool is_loss() const { return name == "loss"; }
  bool has_perplexity() const { return unit == "nats"; }  // which is e to the loss
  bool is_share() const { return unit == "%"; }
  // Tables show a score times the scale, to so many decimals.
  double scale() const { return is_share() ? 100 : 1; }
  int decimals() const { return is_share() ? 2 : 4; }
  // The least that a mean over so many examples can change by.
  double resolution(int64_t count) const {
    return is_share() && count > 0 ? 1 / static_cast<double>(count) : 0;
  }
  double sign() const { return higher_is_better ? 1 : -1; }  // of a change for the better
  bool operator==(const Metric&) const = default;
};

// Which data a run uses, and how much of it. A limit or a size of 0 is none.
struct DataChoice {
  std::string data = "cifar10";  // a name or a path; once it is loaded, a name
  int64_t limit = 0;
  int64_t test_limit = 0;
  int64_t validation = 0;  // training examples to hold out
  int64_t image_size = 0;
  int64_t split_seed = 0;
  int64_t context = 0;  // tokens in a passage
  int64_t vocabulary = 0;

  bool operator==(const DataChoice&) const = default;
};

// What the data turned out to be. Data is known by its checksums, so it is free to move.
struct DataFacts {
  std::string data_checksum = {};  // of the examples as they were read
  std::string content = {};        // of the data set itself, however it is read; empty if not known
  int64_t train_examples = 0;      // without those held out
  int64_t test_examples = 0;
  Shape input_shape = {};  // of one example
  int64_t outputs = 0;
  Metadata reading = {};  // the task's own record of how it read the data, such as a picture's crop

  bool operator==(const DataFacts&) const = default;
};

// Hears what was decided or passed over, to tell the user.
using OnNote = std::function<void(const std::string& line)>;

struct DataRequest {
  DataChoice choice;
  bool chose_split_seed = false;
  // If `choice` holds nothing out, a tenth of the training examples is, up to this many.
  int64_t most_held_out = 0;
  std::string model;
  Recipe recipe;
  const ModelFile* init = nullptr;  // the first weights, unless they are random

  // For work that goes on, which must get the examples that it had. Both are empty for new work.
  // A family that joins a study gets those of another family on its data, without the checksum.
  DataFacts stored = {};
  std::string manifest = {};

  OnNote on_note = [](const std::string&) {};
  std::function<void(int64_t done, int64_t total)> on_progress = {};

  // How many of so many training examples to hold out.
  int64_t held_out_of(int64_t count) const {
    if (choice.validation > 0) return choice.validation;
    return std::min(std::max<int64_t>(count / 10, 1), most_held_out);
  }
};

struct TaskData {
  SharedExamples train, test;
  SharedExamples validation;  // null if nothing is held out
  // The counts of examples are filled in by the caller.
  DataFacts facts;
  std::string name = {};  // if empty, the data goes by what was typed
  bool safe_to_mirror = false;
  std::vector<std::string> classes = {};  // the outputs' names, if they have any
  Metadata metadata = {};                 // for the weights that a run saves
  std::string manifest = {};              // which files went where, for a run to keep
};

struct Task {
  std::string example = "example";  // what messages call one
  Metric metric = {};
  // Training uses the recipe's own, and scoring that of a default recipe.
  std::function<Objective(const Recipe&)> objective;
  std::function<TaskData(const DataRequest&)> load;
  // Tensor::empty in the shapes of a batch, for measuring a network's memory and arithmetic.
  std::function<Minibatch(const ModelOptions&, int64_t count)> empty_batch;
  // Random examples, for timing a step.
  std::function<SharedExamples(const ModelOptions&, int64_t count)> noise;

  // The rest is optional. The first two read the shape of an input from the metadata of weights
  // that were just opened, and record it there.
  std::function<void(ModelFile&)> describe_inputs = {};
  std::function<Metadata(const ModelOptions&)> record_inputs = {};
  // The input shape and the outputs for a command that has no data, such as `wick bench`.
  std::function<DataFacts(const DataChoice&)> usual_shapes = {};
  // In a study of several tasks, whether a data set is this one's. A task without this takes those
  // that no other claims.
  std::function<bool(const std::string& data)> claims = {};
};

// Images (N, H, W, C) go in and logits come out. The loss is cross-entropy, and the score accuracy.
Task image_classification();
// Tokens (N, T) go in, and logits (N, T, vocabulary) for each next token come out. The score is the
// cross-entropy, in nats a token.
Task language_modelling();

}  // namespace wick
