#pragma once

#include <filesystem>
#include <string>

#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/records/study_record.hpp>

namespace wick::apps {

// A row for each run that is done or has diverged, with its last epoch's figures. A run that
// diverged has "nan" for them.
std::string results_csv(const StudyRecord& study);
Json results_json(const StudyRecord& study);

// Takes the study's lock, and writes results.csv again.
void write_results(const std::filesystem::path& folder, Listener& listener);

}  // namespace wick::apps
