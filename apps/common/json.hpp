#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wick::apps {

// A JSON value, which keeps the JSON library out of every other file. Numbers keep their full
// precision, and those that are not finite are the strings "nan", "inf" and "-inf".
//
//   print_json(Json::object({{"accuracy", 0.9196}, {"images", 10000}}));
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  // NOLINTBEGIN(google-explicit-constructor): values convert, so that they can be listed in braces.
  Json();  // null
  Json(bool value);
  Json(int value) : Json(int64_t{value}) {}
  Json(int64_t value);
  Json(double value);
  Json(const char* value) : Json(std::string(value)) {}
  Json(const std::string& value);
  template <class T>
  Json(const std::vector<T>& values) : Json(array({values.begin(), values.end()})) {}
  // NOLINTEND(google-explicit-constructor)

  static Json array(const std::vector<Json>& elements);
  static Json object(const Members& members);  // in this order

  // Malformed text, a missing member and a value of another type are each an Error.
  static Json parse(std::string_view text);
  bool has(const std::string& key) const;
  Json at(const std::string& key) const;
  std::vector<Json> elements() const;
  bool boolean() const;
  int64_t integer() const;
  double number() const;
  std::string string() const;

  // On one line, or indented for a file.
  std::string text(bool indented = false) const;

 private:
  struct Value;
  explicit Json(Value value);

  std::shared_ptr<const Value> value_;
};

// wick's JSON files start with a "format_version". Reading refuses a later one, and any Error, also
// from `read`, names the file.
void write_json_file(const std::filesystem::path& path, int format_version, Json::Members members);
void read_json_file(const std::filesystem::path& path, int format_version,
                    const std::function<void(const Json&)>& read);

// One line on standard output.
void print_json(const Json& json);

}  // namespace wick::apps
