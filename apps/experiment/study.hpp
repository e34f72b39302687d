#pragma once

#include <filesystem>
#include <vector>

#include <wick/apps/experiment/plan.hpp>

namespace wick::apps {

// Trains what is new in the plan and then times the activations, unless other shards are still at
// work. It returns how many of the plan's runs those have left.
size_t run_study(const StudyPlan& plan, Runner& runner, Listener& listener);

// The plan's runs that are this process's to train, as far on as `study` has them.
std::vector<RunRecord> own_runs(const StudyPlan& plan, const StudyRecord& study);

// Times each model whose activations have not all been timed together, or `again` every one.
void time_study(const std::filesystem::path& folder, const StudyOptions& options, bool again,
                Listener& listener);

}  // namespace wick::apps
