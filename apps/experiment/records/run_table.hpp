#pragma once

#include <filesystem>
#include <string>

#include <wick/apps/experiment/records/study_record.hpp>

namespace wick::apps {

// A CSV file with a row for each run that was trained elsewhere, as a study that can be judged and
// reported on. `metric` is "accuracy", "loss", or empty for the first of those that it has.
StudyRecord read_run_table(const std::filesystem::path& file, const std::string& metric);

}  // namespace wick::apps
