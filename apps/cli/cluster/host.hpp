#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <wick/apps/cli/cluster/messages.hpp>
#include <wick/core/device.hpp>

// How the ranks on one host divide it.

namespace wick::apps {

// Whether this process was typed into the shell of `srun -n 4 --pty bash`, or is in a batch script
// that was submitted there. Both inherit srun's count of tasks, but start once.
bool slurm_started_only_one(const std::filesystem::path& processes = "/proc");

// The part of `cpus` for one of several ranks. Parts are equal, so that a run gives the same bits
// on any rank. With more ranks than CPUs, each gets them all.
std::vector<int> part_of(const std::vector<int>& cpus, Place place);

// Text that is the same for ranks which see the same GPUs.
std::string gpus_seen(Device asked, int rank);

// Every rank must call these two. Ranks that were given the same CPUs divide them, and unless
// `keep_threads` says otherwise the default number of threads too.
void divide_cores(const Messages& messages, bool keep_threads);
// Ranks that see the same GPUs take one each, from `asked` upwards. If the user has not chosen
// the device, more ranks than GPUs share them.
Device divide_gpus(const Messages& messages, Device asked, bool was_chosen);

}  // namespace wick::apps
