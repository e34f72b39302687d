#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/verdict/analysis.hpp>

namespace wick::apps {

// A row for each run that is done or has diverged, with its last epoch's figures. A run that
// diverged has "nan" for them.
Json results_json(const StudyRecord& study);
std::string results_csv(const StudyRecord& study);
// A row for each epoch of those runs.
std::string curves_csv(const StudyRecord& study);
// A row for each comparison in a model, and for each overall one.
std::string comparisons_csv(const verdict::Analysis& analysis);

// Takes the study's lock, and writes results.csv again.
void write_results(const std::filesystem::path& folder, Listener& listener);

// Writes files that wick makes again and again, such as a report, into a folder that the caller
// has locked. A file that is not as wick last wrote it is copied into `kept/` first, so that no
// edit is lost. If `is_all`, files that wick wrote earlier and that are not among `contents` go.
void write_generated(const std::filesystem::path& folder,
                     const std::map<std::string, std::string>& contents, Listener& listener,
                     bool is_all = false);

}  // namespace wick::apps
