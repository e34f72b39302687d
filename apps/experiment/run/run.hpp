#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/apps/experiment/run/inputs.hpp>

namespace wick::apps {

struct RunOptions {
  // For another process that is training the same run. Otherwise that is an Error.
  bool wait = false;
  // The training that follows this run, in examples of this model, for the time left.
  double examples_after = 0;
  // To record, if any. A lone run records none, as its folder may well be published.
  std::string host = {};
  std::function<void()> on_step = {};  // may throw
  // Hears of each epoch once it is saved, in place of the listener.
  std::function<void(const EpochRecord&)> on_epoch = {};
};

// Such as "epoch 3/10" or "step 300/1000".
std::string progress_label(const RunSettings& settings, int64_t epoch);

// The record that the folder holds, or a new one, under the settings that are wanted now. It writes
// nothing, and refuses whatever train_run would.
RunRecord open_run(const std::filesystem::path& folder, const RunSettings& settings);

// Whether a finished run lacks the model or the scores that the settings ask for, and has the
// weights to make them from.
bool can_be_completed(const std::filesystem::path& folder, const RunSettings& settings);

// Of a finished run, which still counts as done.
void remove_weights(const std::filesystem::path& folder, Listener& listener);

// Trains the run in `folder` until it is done or has diverged, from the last epoch that was saved.
// One that is finished already is completed, if it can be.
RunRecord train_run(const std::filesystem::path& folder, const RunSettings& settings,
                    const Inputs& inputs, Listener& listener, const RunOptions& options = {});

}  // namespace wick::apps
