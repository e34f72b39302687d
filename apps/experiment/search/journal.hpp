#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/search/search.hpp>
#include <wick/apps/experiment/settings/settings.hpp>

namespace wick::apps::search {

// The journal and the workers keep a trial and its outcome in one JSON object.
void to_json(Json& json, const Trial& value);
void from_json(const Json& json, Trial& value);
Json trial_record(const Trial& trial, const Outcome& outcome, const Metric& metric);
Outcome outcome_in(const Json& record, const Metric& metric);

// A stored search keeps what it began with, and a new one does what is wanted.
bool began_matching_scale(const std::filesystem::path& folder, bool wanted);

// search.json: a search's settings, and the outcome of every trial so far. That is all its state.
// A search resumes by starting over, and finding here whatever it has trained before.
class Journal {
 public:
  // Reads the folder's journal, if it has one, and refuses other settings than it began with.
  Journal(const std::filesystem::path& folder, const RunSettings& recipe, const Plan& plan);

  size_t size() const { return records_.size(); }
  const Outcome* find(const Trial& trial) const;
  // Also saves. A rank gives its host, and a lone search none.
  void add(const Trial& trial, const Outcome& outcome, const Hardware& hardware,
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
