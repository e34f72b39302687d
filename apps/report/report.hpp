#pragma once

#include <filesystem>
#include <string>

#include <wick/apps/common/study_record.hpp>

// Both take a study that is finished or not.
namespace wick {

// Writes report.html, report.md, tables.tex and figures/*.svg into the folder.
void write_report(const std::filesystem::path& study_folder, const apps::StudyRecord& study);

// For a terminal: the activations of each model, best first, with their verdicts.
std::string ranking_text(const apps::StudyRecord& study);

}  // namespace wick
