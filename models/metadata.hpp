#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/layers/weights.hpp>

// Metadata holds only strings, so lists and numbers are JSON inside them.

namespace wick {

inline std::string to_metadata(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

inline std::string text_in(const Metadata& metadata, const std::string& key,
                           const std::string& otherwise = "") {
  return metadata.contains(key) ? metadata.at(key) : otherwise;
}

// Nothing if the key is absent. `expected` describes a T, for the message if the value is none.
template <class T>
std::optional<T> json_in(const Metadata& metadata, const std::string& key, const char* expected) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  require_memory(100 * static_cast<double>(found->second.size()), "its metadata");
  try {
    return nlohmann::json::parse(found->second).get<T>();
  } catch (const nlohmann::json::exception&) {
    fail("its metadata '{}' should be {}, and is {:.80}", key, expected, found->second);
  }
}

}  // namespace wick
