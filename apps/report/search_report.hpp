#pragma once

#include <string>

#include <wick/apps/experiment/search/search.hpp>
#include <wick/apps/experiment/settings/settings.hpp>

// What a search found, in words and pictures, whether or not it has finished.

namespace wick::apps::search {

struct SearchReport {
  const RunSettings& recipe;
  const Plan& plan;
  const Findings& findings;
  std::string data;  // --data, as typed

  std::string html() const;
  // For a terminal: the answer, the finalists and the command below.
  std::string text() const;
  // The `wick study` that would confirm the finalists. Empty until there are some.
  std::string study_command() const;
};

}  // namespace wick::apps::search
