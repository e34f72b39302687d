#pragma once

#include <vector>

#include <wick/apps/document/document.hpp>
#include <wick/apps/experiment/search/search.hpp>

// The plots in a search's report.

namespace wick::apps::search {

// Each function's shape, and its training loss. A leader's place in `leaders` is its style.
void add_leader_figures(Document& document, const Plan& plan, const Findings& findings,
                        const std::vector<size_t>& leaders);

Figure best_so_far_figure(const Plan& plan, const Findings& findings);

}  // namespace wick::apps::search
