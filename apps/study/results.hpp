#pragma once

#include <string>

#include <wick/apps/common/json.hpp>
#include <wick/apps/common/study_record.hpp>

namespace wick::apps {

// A row for each run that is done or has diverged, with its last epoch's figures. A run that
// diverged has "nan" for them.
std::string results_csv(const StudyRecord& study);
Json results_json(const StudyRecord& study);

}  // namespace wick::apps
