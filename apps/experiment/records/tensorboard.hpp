#pragma once

#include <filesystem>

#include <wick/apps/experiment/records/run_record.hpp>

namespace wick::apps {

// A run's metrics as TensorBoard reads them, with the epoch as the step. The file follows from the
// run's record alone, so a run that was resumed has each step once.
class EventFile {
 public:
  // A folder that has the file keeps it up to date, whether or not it is `wanted` now.
  EventFile(const std::filesystem::path& folder, bool wanted, int64_t steps_per_epoch);

  void write(const RunRecord& run);
  // The same for a record that has gained one epoch since.
  void write_last_epoch(const RunRecord& run) const;

 private:
  std::filesystem::path path_;  // empty if there is to be no file
  int64_t steps_;
  double start_ = 0;  // in seconds since 1970
};

}  // namespace wick::apps
