#pragma once

#include <filesystem>

#include <wick/apps/cluster/cluster.hpp>
#include <wick/apps/search/search.hpp>
#include <wick/apps/train/inputs.hpp>

namespace wick::apps::search {

// Runs the search in `folder`, or goes on with the one that is there, and writes its results. It
// comes back unfinished if its minutes run out. `data` is --data as typed, for the report.
Findings search_in_folder(const std::filesystem::path& folder, const Plan& plan,
                          const Inputs& inputs, const std::string& data, Cluster& cluster);

// Another rank's part in that.
void trial_job(Cluster& cluster, const Json& job, const Inputs& inputs);

}  // namespace wick::apps::search
