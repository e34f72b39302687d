#pragma once

#include <filesystem>
#include <string>

// Both read a study's folder, finished or not. A folder that holds no study is an Error.
namespace wick {

// Writes report.html, report.md, tables.tex and figures/*.svg into the folder.
void write_report(const std::filesystem::path& study_folder);

// For a terminal: the activations of each model, best first, with their verdicts.
std::string ranking_text(const std::filesystem::path& study_folder);

}  // namespace wick
