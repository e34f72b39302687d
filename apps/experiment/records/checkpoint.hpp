#pragma once

#include <cstdint>
#include <filesystem>

#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/models/training/trainer.hpp>

// A checkpoint is a trainer's state at the end of an epoch, from which it goes on to the same bits.

namespace wick::apps {

void save_checkpoint(const std::filesystem::path& path, const Trainer& trainer, int64_t epoch,
                     const RunSettings& settings);

// Returns its epoch. One that is damaged, or of a run with other settings, is an Error.
int64_t load_checkpoint(const std::filesystem::path& path, Trainer& trainer,
                        const RunSettings& settings);

}  // namespace wick::apps
