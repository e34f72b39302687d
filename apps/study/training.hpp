#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <wick/apps/cluster/cluster.hpp>
#include <wick/apps/common/run_record.hpp>

// Training a study's runs: one after another, or spread over shards or ranks.

namespace wick::apps {

// Such as "resnet20 with silu, rate 0.001, seed 0" and "3 runs".
std::string describe(const RunSettings& settings);
std::string count_runs(size_t count);

int64_t epochs_left(const RunRecord& run);

// From "I/N", as --shard takes it.
Place parse_shard(const std::string& text);
// Each run, longest first, goes to the shard that has the least work so far. Progress does not
// count, so shards agree whenever they start.
std::vector<RunRecord> runs_of_shard(const std::vector<RunRecord>& runs, Place shard);

// Trains those that are unfinished: in their order on one rank, and longest first on several.
void train_runs(const std::filesystem::path& folder, std::vector<RunRecord> runs,
                const Inputs& inputs, Cluster& cluster, bool is_shard);
// A rank's part in that.
void train_job(Cluster& cluster, const Json& job, const Inputs& inputs);

}  // namespace wick::apps
