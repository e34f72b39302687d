#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <wick/apps/experiment/json.hpp>
#include <wick/models/families.hpp>

namespace wick::apps {

// Everything that decides a run's results, apart from the device and the number of threads: how it
// trains, which data it chose, what that data turned out to be, and the network.
struct RunSettings : Recipe, DataChoice, DataFacts {
  std::string model = "resnet20";
  std::string activation = "relu";  // a Formula's text()
  double dropout = 0;
  bool freeze = false;  // train the classifier alone
  std::string kernels = "fast";

  // First weights are known by name and checksum, so they are free to move.
  std::string init;  // empty for random weights
  std::string init_checksum;
  std::string init_metadata;  // a checksum of their class names, mean and standard deviation

  // From the task, so that a program which lacks the model's family can still report on the run.
  Metric metric = image_classification().metric;
  std::string example = image_classification().example;

  // Where a study has made `activation` out of another formula: that one, and its factor.
  std::string typed;
  double scale = 1;
  Metadata variant;  // the options that its study varies, with their values here

  bool operator==(const RunSettings&) const = default;
  const std::string& function() const { return typed.empty() ? activation : typed; }
  int64_t examples_per_step() const { return std::min(batch_size, train_examples); }
  // Between two rows of metrics.
  int64_t examples_per_epoch() const {
    return steps > 0 ? steps * examples_per_step() / epochs : train_examples;
  }
  // What curves run along, and where a row of metrics lies on that: "epoch" and 3, or "step" and
  // 300.
  std::string time_unit() const { return steps > 0 ? "step" : "epoch"; }
  int64_t time_after(int64_t epoch) const { return steps > 0 ? steps_after(epoch, 0) : epoch; }
  // Whether this setting means anything to the run's task.
  bool uses(const std::string& key) const;
  const Task& task() const { return family_of(model).task; }
  ModelOptions model_options() const {
    return {model, Formula::stored(activation), input_shape, outputs, dropout, reading};
  }
};

// A row of the table from which the flags, the files' keys and the checks on resuming are made.
struct Setting {
  template <class T>
  using Member = T RunSettings::*;

  // Which runs of a study share a setting. A fact is found out, and not chosen.
  enum class Scope { run, family, data, study, fact };
  // Whether its value is part of a run's identity, which names default folders and guards
  // checkpoints. Files may leave out a setting that is not `always`, and it then has its default.
  enum class Identity { always, unless_default, never };

  std::string key;
  std::variant<Member<bool>, Member<std::optional<bool>>, Member<int64_t>, Member<double>,
               Member<std::string>, Member<Shape>, Member<Metadata>, Member<Metric>>
      member;
  Scope scope = Scope::fact;
  Identity identity = Identity::always;
  std::string help = {};  // empty if it has no flag of its own
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  std::vector<std::string> choices = {};

  // Whether the user can choose it for a whole study.
  bool is_shared() const { return scope != Scope::run && scope != Scope::fact; }
  Json of(const RunSettings& settings) const;
  // From the member of that object which has its key.
  void read(const Json& object, RunSettings& settings) const;
  // Such as "--batch-size", or for what is on by default, "--no-shuffle".
  std::string flag() const;
  // What gives it the value that it has there: " --batch-size 64" or " --nesterov".
  std::string as_typed(const RunSettings& settings) const;
};

const std::vector<Setting>& setting_table();

void to_json(Json& json, const RunSettings& settings);
void from_json(const Json& json, RunSettings& settings);

// A checksum of a run's identity. It stays the same when wick gains a setting.
std::string settings_checksum(RunSettings settings);

// Refuses, by name, whatever `wanted` changes in the settings that `folder` was started with. At a
// constant rate the epochs may change, to no fewer than are done.
void require_same_settings(const RunSettings& stored, const RunSettings& wanted,
                           int64_t epochs_done, const std::string& folder);

// Partial settings, each an object with keys from the table of settings. A later one overrides an
// earlier one.
struct SettingSources {
  Json weights = Json::object();  // what the first weights record
  Json stored = Json::object();   // what the study or search in the folder has settled
  Json preset = Json::object();
  Json flags = Json::object();

  // Whether any but the weights give this setting.
  bool chose(const std::string& key) const {
    return stored.contains(key) || preset.contains(key) || flags.contains(key);
  }
};

// What --warmup sets: a number of epochs, or a share of the run such as "5%".
Json parse_warmup(const std::string& text);

// Refuses a flag that means nothing to any of these models.
void require_flags_apply(const Json& flags, const std::vector<std::string>& models);

// The defaults, then the recipe of the model's family, and then the sources. A recipe is tuned to
// its optimizer, so choosing an optimizer leaves all of it out. This reads no file and says
// nothing.
RunSettings merge_settings(const SettingSources& sources);

}  // namespace wick::apps
