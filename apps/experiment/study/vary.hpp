#pragma once

#include <map>
#include <string>
#include <vector>

#include <wick/apps/experiment/records/study_record.hpp>

namespace wick::apps {

using ValueLists = std::map<std::string, std::vector<std::string>>;

// What --vary asks for. A formula's constant gives versions of an activation, of which one is
// chosen. A training option gives variants of a model, which are all reported. What the command
// does not name keeps the values that the stored study has.
struct Variations {
  Variations() = default;
  Variations(const ValueLists& typed, const std::vector<std::string>& activations);

  // Runs from before an option was varied become the variant that has their value.
  void label(StudyRecord& study) const;
  std::vector<Metadata> variants(const RunSettings& family, const StudyRecord& stored) const;
  std::vector<std::string> versions(const std::string& activation, const StudyRecord& stored) const;

  ValueLists constants, options;
};

// The partial settings that give an option this value.
Json option_as_flags(const std::string& key, const std::string& value);

}  // namespace wick::apps
