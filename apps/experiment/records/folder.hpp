#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/core/support/files.hpp>

// The folders of runs, studies and searches: their names, their locks, and what they hold.

namespace wick::apps {

// Such as "resnet20-silu-lr0.001-seed0". Whatever the formula, the name is short, safe in a shell
// and on any file system, and its own.
std::string run_folder_name(const RunSettings& settings);
// Such as "cifar10-931e69-", which goes before that name in a study of several data sets.
std::string data_folder_prefix(const RunSettings& settings);

// "runs/<data>-<name>-<digits>", where the digits stand for what resuming may not change.
std::filesystem::path default_folder(const std::string& name, const RunSettings& settings);

// The settings of the run or search in a folder, or of a study's first run, if it holds one.
std::optional<RunSettings> stored_recipe(const std::filesystem::path& folder);

// What last trained a run of that folder, if anything has.
std::optional<Hardware> last_hardware(const std::filesystem::path& folder);

// A manifest says which files a task put in which class and split. A study keeps those of its runs.
// It is empty if there is none.
std::string read_manifest(const std::filesystem::path& folder, const DataFacts& facts);
void keep_manifest(const std::filesystem::path& folder, const DataFacts& facts,
                   const std::string& manifest);

inline const std::vector<std::string> report_files = {
    "results.csv", "comparisons.csv", "curves.csv",  "report.html", "report.md",
    "tables.tex",  "tables",          "figures.tex", "figures"};

// Refuses a folder where writing these names would replace someone's own files, as it lacks the
// record that wick writes first.
void require_wick_folder(const std::filesystem::path& folder, const std::string& record,
                         const std::vector<std::string>& names);

// Removes what a process that was killed in mid-write left behind. The caller must hold the lock.
void remove_partial_files(const std::filesystem::path& folder);

// Creates a folder, and keeps other processes from writing to it. The system lets go of the lock of
// a process that is killed, and the next holder removes the half-written files that it left.
class FolderLock {
 public:
  // Waits its turn. Before it does, it calls `when_busy`, which may throw instead.
  FolderLock(const std::filesystem::path& folder, Listener& listener,
             const std::function<void()>& when_busy = {});

 private:
  FileLock lock_;
};

}  // namespace wick::apps
