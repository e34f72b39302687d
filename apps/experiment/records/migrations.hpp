#pragma once

#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/layers/weights.hpp>

// The current version of each stored format, and the only code that knows the earlier ones. A file
// is brought up to date as it is read.

namespace wick::apps {

extern const JsonFormat run_format;
extern const JsonFormat study_format;
extern const JsonFormat search_format;

inline constexpr int64_t checkpoint_version = 2;
// From version 1, which had no checksums, for the run that has these settings.
void migrate_checkpoint(NamedTensors& tensors, const RunSettings& settings);

}  // namespace wick::apps
