#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <wick/apps/common/run_settings.hpp>
#include <wick/apps/search/search.hpp>

namespace wick::apps::search {

// A trial as JSON, and a trial with its outcome, as the journal has them and as ranks send them.
Json::Members to_members(const Trial& trial);
Trial read_trial(const Json& json);
Json::Members to_members(const Trial& trial, const Outcome& outcome);
Outcome read_outcome(const Json& json);

// search.json: a search's settings, and the outcome of every trial so far. That is all its state.
// A search resumes by starting over, and finding here whatever it has trained before.
class Journal {
 public:
  // Reads the folder's journal, if it has one, and refuses other settings than it began with.
  Journal(const std::filesystem::path& folder, const RunSettings& recipe, const Plan& plan);

  size_t size() const { return records_.size(); }
  const Outcome* find(const Trial& trial) const;
  // Also saves. A rank gives its host, and a lone search none.
  void add(const Trial& trial, const Outcome& outcome, const std::string& hardware,
           const std::string& host);
  void save() const;

 private:
  std::filesystem::path path_;
  RunSettings recipe_;
  Plan plan_;
  std::map<Trial, Outcome> outcomes_;
  std::vector<Json> records_;  // in the order trained
};

}  // namespace wick::apps::search
