#pragma once

#include <filesystem>
#include <string>

#include <wick/apps/common/json.hpp>
#include <wick/apps/common/study_record.hpp>

namespace wick::apps {

// A row for each run that is done or has diverged, with its last epoch's figures. A run that
// diverged has "nan" for them.
std::string results_csv(const StudyRecord& study);
Json results_json(const StudyRecord& study);

// These two take the study's lock, and rewrite what is made from its runs. The second returns the
// study as it read it.
void write_results(const std::filesystem::path& folder);
StudyRecord write_results_and_report(const std::filesystem::path& folder);

}  // namespace wick::apps
