#pragma once

#include <filesystem>
#include <functional>

#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/runner.hpp>
#include <wick/apps/experiment/search/search.hpp>

namespace wick::apps::search {

// The data of a search, of which it holds some out unless the request says how much.
Inputs load_child_inputs(Request request, Listener& listener);

// Runs the search in `folder`, or goes on with the one that is there, and writes its results. It
// comes back unfinished if its minutes run out. `make_page` gives report.html.
using MakePage = std::function<std::string(const Findings&)>;
Findings search_in_folder(const std::filesystem::path& folder, const Plan& plan,
                          const Inputs& inputs, Runner& runner, Listener& listener,
                          const MakePage& make_page = {});

// Another worker's part in that.
void trial_job(const Json& job, const Inputs& inputs, Runner& runner, Listener& listener);

}  // namespace wick::apps::search
