#include <cmath>

#include <wick/apps/experiment/json.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

constexpr int max_json_depth = 64;
constexpr int64_t max_json_bytes = 256 << 20;

void spell_out_non_finite(Json& json) {
  if (json.is_structured()) {
    for (Json& element : json) spell_out_non_finite(element);
  } else if (json.is_number_float() && !std::isfinite(json.get<double>())) {
    const double value = json.get<double>();
    json = std::isnan(value) ? "nan" : fmt::format("{}", value);
  }
}

}  // namespace

Json parse_json(std::string_view text) {
  require(json_depth(text) <= max_json_depth, "JSON is nested more than {} deep", max_json_depth);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail("not valid JSON ({})", error.what());
  }
}

std::string json_text(Json json, int indent) {
  spell_out_non_finite(json);
  // A file's name need not be UTF-8, and JSON must be.
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void read_value(const Json& json, double& value) {
  const bool spelled = json == "nan" || json == "inf" || json == "-inf";
  require(spelled || json.is_number(), "expected a number, and found a JSON {}", json.type_name());
  value = spelled ? *parse_double(json.get<std::string>()) : json.get<double>();
}

void read_value(const Json& json, int64_t& value) {
  require(json.is_number_integer(), "expected a whole number, and found {:.40}", json_text(json));
  json.get_to(value);
}

void JsonFormat::write(const std::filesystem::path& path, const Json& members) const {
  Json file = {{"format_version", version}};
  file.update(members);
  write_file(path, json_text(std::move(file), 2) + "\n");
}

void JsonFormat::read(const std::filesystem::path& path,
                      const std::function<void(const Json&)>& use) const {
  const std::string text = read_file(path, max_json_bytes);
  try {
    Json file = parse_json(text);
    int64_t found = 0;
    read_field(file, "format_version", found);
    require(found <= version, "it has format version {}, which needs a later wick", found);
    require(found >= 1, "there is no format version {}", found);
    for (; found < version && migrate != nullptr; ++found) migrate(found, file);
    use(file);
  } catch (const Error& error) {
    fail("cannot use {}: {}", path.string(), error.what());
  } catch (const Json::exception& error) {
    fail("cannot use {}: {}", path.string(), error.what());
  }
}

}  // namespace wick::apps
