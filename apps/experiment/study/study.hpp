#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <wick/apps/experiment/study/plan.hpp>

namespace wick::apps {

// Trains what is new in the plan and then times the activations, unless other shards are still at
// work. It returns how many of the plan's runs those have left.
size_t run_study(const StudyPlan& plan, Runner& runner, Listener& listener);

// The plan's runs that are this process's to train, as far on as `study` has them.
std::vector<RunRecord> own_runs(const StudyPlan& plan, const StudyRecord& study);

// Times each model whose activations have not all been timed together, or `again` every one.
void time_study(const std::filesystem::path& folder, const StudyOptions& options, bool again,
                Listener& listener);

// Trains those that are unfinished: in their order on one worker, and longest first on several.
void train_runs(const StudyPlan& plan, std::vector<RunRecord> runs, Runner& runner,
                Listener& listener);
// A worker's part in that.
void train_job(const Json& job, const StudyPlan& plan, Runner& runner, Listener& listener);

// Each run, longest first, goes to the shard that has the least work so far. Progress does not
// count, so shards agree whenever they start.
std::vector<RunRecord> runs_of_shard(const std::vector<RunRecord>& runs, Place shard);

int64_t epochs_left(const RunRecord& run);
// In one example's forward pass, which is how the time of models compares.
double multiply_adds(const RunSettings& settings);

// Such as "resnet20 with silu on cifar10, rate 0.001, seed 0" and "3 runs".
std::string describe(const RunSettings& settings);
std::string count_runs(size_t count);

}  // namespace wick::apps
