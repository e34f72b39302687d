#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <wick/core/formula.hpp>
#include <wick/layers/module.hpp>
#include <wick/models/tasks/task.hpp>

// Networks by name. A family, such as the ResNets, is one file here and one row in families.cpp.

namespace wick {

struct ModelOptions {
  std::string name = "resnet20";
  Formula activation{"relu"};
  Shape image_shape = {32, 32, 3};  // of one input; for images, height, width and channels
  int64_t classes = 10;             // the number of outputs
  double dropout = 0;               // an Error for a model that has no place for it
  Metadata framing = {};  // what a run or its weights recorded of how inputs meet the network

  // A language model reads the same two sizes under its own names.
  int64_t context() const { return image_shape[0]; }
  int64_t vocabulary() const { return classes; }
};

// What goes in and comes out is for the family's task to say.
std::unique_ptr<Module> make_model(const ModelOptions& options);

// The usual spelling of a name: "resnet20" for "ResNet-20". An unknown name is an Error.
std::string model_name(std::string_view typed);

// Refuses a name that most people would take for another network. Stored files may hold one.
void require_unambiguous(std::string_view typed);
// How to type a model's usual name so that it is not refused.
std::string unambiguous_name(const std::string& name);

// A model's name as a paper prints it, around its depth: {"WRN-", 16, "-4"}. Models that differ in
// the depth alone are a series, along which a report looks for a trend.
struct ModelTitle {
  std::string before;
  int64_t depth = 0;  // 0 if the name has none
  std::string after = {};

  std::string text() const { return before + (depth > 0 ? std::to_string(depth) : "") + after; }
};
// Unless a known family says otherwise, it is the name itself, and its first number is the depth.
ModelTitle model_title(const std::string& name);

struct Family {
  std::string names;  // for help and messages, such as "mlpDxW (D hidden layers of width W)"
  // The usual spelling of a lower-case name, or nothing if the name is another family's. It throws
  // an Error for sizes that the family cannot have.
  std::function<std::string(const std::string& name)> spell;
  std::function<std::unique_ptr<Module>(const ModelOptions&)> build;
  std::string classifier = "fc";  // the Linear module that fine-tuning replaces

  // What `wick train` does unless it is told otherwise: from random weights, and with --init.
  Recipe recipe = {};
  Recipe fine_tuning = {
      .optimizer = "adamw", .lr = 1e-4, .weight_decay = 0.05, .schedule = "cosine", .warmup = 0.5};

  // For files that do not name their model: the one that these tensors are certain to be, if any.
  std::function<std::string(const NamedTensors&)> recognise = {};
  // Rewrites tensors that come from a well-known variant of the network.
  std::function<void(NamedTensors&)> adopt = {};

  Task task = image_classification();
  std::function<ModelTitle(const std::string& name)> title = {};
  bool augments_mildly = false;    // see ImageBatching::mild
  std::string first_weights = {};  // how they are drawn, for a report's method
  // What a run can use well. A study gives further cores to other runs, which never wait for each
  // other as the threads of one run do after each kernel.
  int cores_per_run = 4;
};

// Makes a family of one's own known to make_model and to every command. Call it before any of
// those. It is asked about a name before wick's own families are.
void add_family(Family family);

const std::vector<Family>& families();
const Family& family_of(std::string_view name);

// The side that pictures are scaled to for this model, unless the user or the weights say.
int64_t default_image_size(std::string_view name);

// The numbers in a name, if it fits the pattern: "mlp4x512" and "mlp#x#" give 4 and 512.
std::vector<int64_t> numbers_in(std::string_view name, std::string_view pattern);

}  // namespace wick
