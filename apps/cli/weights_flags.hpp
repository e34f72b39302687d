#pragma once

#include <optional>
#include <string>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/hub.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/support/text.hpp>
#include <wick/models/images/weights.hpp>

namespace wick::apps {

// Loads a data set, and shows its progress and what was decided.
inline data::LoadedData load_and_tell(const std::string& source, LoadOptions options,
                                      const data::Conventions& conventions = {}) {
  std::optional<Progress> progress;
  options.on_progress = [&](int64_t done, int64_t total) {
    if (!progress) progress.emplace(terminal(), "loading", total, "files", done);
    progress->update(done);
  };
  data::LoadedData data = data::load(source, options, {conventions});
  for (const std::string& decision : data.notes) terminal().note(printable(decision));
  return data;
}

// The flags that stand in for what a file of weights does not say about its data.
struct DataOfWeights {
  void add_to(Command& command) {
    command.flag("--classes", &classes,
                 "For weights that lack class names: a text file, a config.json or hf:OWNER/NAME");
    command.flag("--mean", &normalization.mean, "Likewise, for each channel of pixels from 0 to 1")
        .at_least(-1e6);
    command.flag("--std", &normalization.std, "Likewise").at_least(1e-9);
  }

  std::string classes;
  Normalization normalization;
};

// --weights, and all the flags that stand in for its metadata.
struct WeightsFlags {
  void add_to(Command& command) {
    command
        .flag("--weights", &path, "A safetensors file, a folder that holds one, or hf:OWNER/NAME")
        .required();
    command.flag("--model", &model, "For weights that do not name it");
    command.flag("--activation", &activation, "Likewise");
    data.add_to(command);
  }

  ModelFile open() const {
    require_unambiguous(model);
    fetch_from_hub(path, data.classes);
    ModelFile file(path, model, activation, data.classes);
    supply_normalization(file, data.normalization);
    return file;
  }

  // The command that fine-tunes these weights.
  std::string fine_tuning_on(const std::string& source, int64_t image_size) const {
    std::string command = "wick train --init " + shell_quote(path);
    if (!model.empty()) command += " --model " + shell_quote(model);
    if (!activation.empty()) command += " --activation " + shell_quote(activation);
    if (image_size > 0) command += fmt::format(" --image-size {}", image_size);
    return command + " --data " + shell_quote(source);
  }

  std::string path, model, activation;
  DataOfWeights data;
};

}  // namespace wick::apps
