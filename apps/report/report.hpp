#pragma once

#include <filesystem>
#include <string>

#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/study/study.hpp>

// Both take a study that is finished or not.
namespace wick::apps {

// Takes the study's lock, and writes its CSV files, report.html, report.md, tables.tex,
// figures.tex, tables/ and figures/. It returns the study as it read it.
StudyRecord write_results_and_report(const std::filesystem::path& folder, Listener& listener,
                                     const VerdictOptions& options = {});

// The same files for runs that came from a table.
void write_report_on_table(const std::filesystem::path& folder, const StudyRecord& study,
                           Listener& listener);

// What a command needs to go on with a study, which stores no paths.
struct StudyPaths {
  std::string folder = "DIR";
  std::vector<std::string> data = {};  // as typed
  std::string init = {};
};

// For a terminal: the verdicts, what to know before trusting them, and how to go on.
std::string ranking_text(const StudyRecord& study, const StudyPaths& paths = {});

}  // namespace wick::apps
