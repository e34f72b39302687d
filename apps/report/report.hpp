#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <wick/apps/experiment/listener.hpp>
#include <wick/apps/experiment/records/study_record.hpp>

// Both take a study that is finished or not.
namespace wick::apps {

// Takes the study's lock, and writes results.csv, report.html, report.md, tables.tex, figures.tex,
// tables/ and figures/. It returns the study as it read it. The study remembers `shows_deviation`.
StudyRecord write_results_and_report(const std::filesystem::path& folder, Listener& listener,
                                     std::optional<bool> shows_deviation = {});

// For a terminal: the activations of each model, best first, with their verdicts, and then the
// tables that span the study.
std::string ranking_text(const StudyRecord& study, const std::string& folder = "");

}  // namespace wick::apps
