#include <bit>
#include <cstring>
#include <ctime>

#include <protozero/pbf_writer.hpp>

#include <wick/apps/experiment/records/tensorboard.hpp>
#include <wick/core/support/files.hpp>
#include <wick/models/training/support.hpp>

// The file is a row of records: a length, its checksum, an Event of that length, and its checksum.
// An Event is a protocol buffer, and the comments name its fields as TensorBoard's event.proto
// does.

namespace wick::apps {
namespace {

using Scalars = std::vector<std::pair<std::string, double>>;

template <class T>
std::string raw_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// CRC-32C, rotated and offset as TensorFlow's records have it.
std::string with_checksum(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78);
  }
  return bytes + raw_bytes<uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8);
}

// Without scalars, it is the event that a file begins with.
std::string event_record(double time, int64_t step = 0, const Scalars& scalars = {}) {
  std::string bytes;
  protozero::pbf_writer event(bytes);
  event.add_double(1, time);  // wall_time
  if (scalars.empty()) {
    event.add_string(3, "brain.Event:2");  // file_version
  } else {
    event.add_int64(2, step);                 // step
    protozero::pbf_writer summary(event, 5);  // summary
    for (const auto& [tag, number] : scalars) {
      protozero::pbf_writer value(summary, 1);         // value
      value.add_string(1, tag);                        // tag
      value.add_float(2, static_cast<float>(number));  // simple_value
    }
  }
  return with_checksum(raw_bytes<uint64_t>(bytes.size())) + with_checksum(bytes);
}

Scalars precise_scalars(const RunSettings& settings, const EpochRecord& row) {
  Scalars scalars;
  for (const auto& [split, measure, value] : epoch_columns(settings)) {
    if (split != "train") scalars.emplace_back("final_" + measure + "/" + split, row.*value);
  }
  return scalars;
}

Scalars epoch_scalars(const RunSettings& settings, const EpochRecord& row, int64_t steps) {
  Scalars scalars;
  for (const auto& [split, measure, value] : epoch_columns(settings)) {
    scalars.emplace_back(measure + "/" + split, row.*value);
  }
  scalars.emplace_back("lr", rate_at(settings, settings.steps_after(row.epoch, steps) - 1,
                                     settings.steps_after(settings.epochs, steps), steps));
  return scalars;
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& folder, bool wanted, int64_t steps_per_epoch)
    : path_(folder / "events.out.tfevents.wick"), steps_(steps_per_epoch) {
  if (!wanted && !std::filesystem::exists(path_)) path_.clear();
}

// An event's time is the start plus the training so far, so a pause leaves no gap in a curve.
void EventFile::write(const RunRecord& run) {
  if (path_.empty()) return;
  const std::string old = std::filesystem::exists(path_) ? read_file(path_, INT64_MAX) : "";
  constexpr size_t first_time_at = 13;
  if (old.size() >= first_time_at + sizeof start_) {
    std::memcpy(&start_, &old[first_time_at], sizeof start_);
  }
  if (!old.starts_with(event_record(start_))) start_ = static_cast<double>(std::time(nullptr));

  std::string all = event_record(start_);
  double seconds = 0;
  for (const EpochRecord& row : run.metrics) {
    seconds += row.seconds;
    all += event_record(start_ + seconds, run.settings.time_after(row.epoch),
                        epoch_scalars(run.settings, row, steps_));
    for (const EpochRecord& precise : run.precise) {
      if (precise.epoch != row.epoch) continue;
      all += event_record(start_ + seconds, run.settings.time_after(row.epoch),
                          precise_scalars(run.settings, precise));
    }
  }
  // A TensorBoard that is running follows a file that grows, but not one that is replaced.
  if (old.empty() || !all.starts_with(old)) return write_file(path_, all);
  if (all.size() > old.size()) append_to_file(path_, all.substr(old.size()));
}

void EventFile::write_last_epoch(const RunRecord& run) const {
  if (path_.empty()) return;
  const EpochRecord& row = run.metrics.back();
  append_to_file(path_, event_record(start_ + run.train_seconds, run.settings.time_after(row.epoch),
                                     epoch_scalars(run.settings, row, steps_)));
}

}  // namespace wick::apps
