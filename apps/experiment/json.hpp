#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <wick/core/require.hpp>

// JSON has no numbers that are not finite, so wick writes the strings "nan", "inf" and "-inf".

namespace wick::apps {

using Json = nlohmann::ordered_json;

// Text that is malformed or nested too deeply is an Error.
Json parse_json(std::string_view text);
// On one line, unless `indent` is given. Numbers keep their full precision.
std::string json_text(Json json, int indent = -1);

// Like get_to, but it reads "nan" as a number, and refuses 1.5 as an integer.
void read_value(const Json& json, double& value);
void read_value(const Json& json, int64_t& value);
template <class T>
void read_value(const Json& json, T& value) {
  json.get_to(value);
}
inline void read_value(const Json& json, std::optional<bool>& value) {
  value = json.is_null() ? std::nullopt : std::optional(json.get<bool>());
}
template <class T>
void read_value(const Json& json, std::vector<T>& values) {
  require(json.is_array(), "expected a list, and found a JSON {}", json.type_name());
  values.clear();
  for (const Json& element : json) read_value(element, values.emplace_back());
}

// Reads a member of an object. If it is missing or of another type, an Error names the key.
template <class T>
void read_field(const Json& object, const std::string& key, T& value) {
  require(object.contains(key), "\"{}\" is missing", key);
  try {
    read_value(object[key], value);
  } catch (const std::exception& error) {
    fail("in \"{}\": {}", key, error.what());
  }
}

// Makes a struct convert to and from an object that has these members, under their own names.
#define WICK_JSON_MEMBERS(Type, ...)                                   \
  void to_json(Json& json, const Type& value) {                        \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WICK_WRITE, __VA_ARGS__)) \
  }                                                                    \
  void from_json(const Json& json, Type& value) {                      \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WICK_READ, __VA_ARGS__))  \
  }
#define WICK_WRITE(member) json[#member] = value.member;
#define WICK_READ(member) read_field(json, #member, value.member);

// A kind of JSON file. Each starts with its "format_version".
struct JsonFormat {
  int64_t version = 1;
  // Turns a file of the given, older version into one of the next version.
  void (*migrate)(int64_t version, Json& file) = nullptr;

  void write(const std::filesystem::path& path, const Json& members) const;
  // `use` gets the file in the current version. A later version is refused, and any Error, also
  // from `use`, names the file.
  void read(const std::filesystem::path& path, const std::function<void(const Json&)>& use) const;
};

}  // namespace wick::apps
