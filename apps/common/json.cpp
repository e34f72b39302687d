#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

#include <wick/apps/common/json.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/json_depth.hpp>

namespace wick::apps {

using Tree = nlohmann::ordered_json;

struct Json::Value {
  Tree tree;
};

namespace {

// Copying a value recurses, so nesting is bounded.
constexpr int max_depth = 64;
constexpr int64_t max_file_bytes = 256 << 20;

Tree from_number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

void expect(bool holds, std::string_view wanted, const Tree& found) {
  require(holds, "expected {}, and found a JSON {}", wanted, found.type_name());
}

}  // namespace

Json::Json(Value value) : value_(std::make_shared<Value>(std::move(value))) {}
Json::Json() : Json(Value{nullptr}) {}
Json::Json(bool value) : Json(Value{value}) {}
Json::Json(int64_t value) : Json(Value{value}) {}
Json::Json(double value) : Json(Value{from_number(value)}) {}
Json::Json(const std::string& value) : Json(Value{value}) {}

Json Json::array(const std::vector<Json>& elements) {
  Tree tree = Tree::array();
  for (const Json& element : elements) tree.push_back(element.value_->tree);
  return Json(Value{std::move(tree)});
}

Json Json::object(const Members& members) {
  Tree tree = Tree::object();
  for (const auto& [key, member] : members) tree[key] = member.value_->tree;
  return Json(Value{std::move(tree)});
}

Json Json::parse(std::string_view text) {
  require(json_depth(text) <= max_depth, "JSON is nested more than {} deep", max_depth);
  try {
    return Json(Value{Tree::parse(text)});
  } catch (const Tree::exception& error) {
    fail("not valid JSON ({})", error.what());
  }
}

bool Json::has(const std::string& key) const { return value_->tree.contains(key); }

Json Json::at(const std::string& key) const {
  const auto member = value_->tree.find(key);
  require(member != value_->tree.end(), "\"{}\" is missing", key);
  return Json(Value{*member});
}

std::vector<Json> Json::elements() const {
  expect(value_->tree.is_array(), "a list", value_->tree);
  std::vector<Json> elements;
  for (const Tree& element : value_->tree) elements.push_back(Json(Value{element}));
  return elements;
}

bool Json::boolean() const {
  expect(value_->tree.is_boolean(), "true or false", value_->tree);
  return value_->tree.get<bool>();
}

int64_t Json::integer() const {
  expect(value_->tree.is_number_integer(), "a whole number", value_->tree);
  return value_->tree.get<int64_t>();
}

double Json::number() const {
  const Tree& tree = value_->tree;
  if (tree.is_number()) return tree.get<double>();
  if (tree == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (tree == "inf") return std::numeric_limits<double>::infinity();
  expect(tree == "-inf", "a number", tree);
  return -std::numeric_limits<double>::infinity();
}

std::string Json::string() const {
  expect(value_->tree.is_string(), "a string", value_->tree);
  return value_->tree.get<std::string>();
}

// A file's name need not be UTF-8, and JSON must be.
std::string Json::text(bool indented) const {
  return value_->tree.dump(indented ? 2 : -1, ' ', false, Tree::error_handler_t::replace);
}

void write_json_file(const std::filesystem::path& path, int format_version, Json::Members members) {
  members.insert(members.begin(), {"format_version", format_version});
  write_file(path, Json::object(members).text(true) + "\n");
}

void read_json_file(const std::filesystem::path& path, int format_version,
                    const std::function<void(const Json&)>& read) {
  const std::string text = read_file(path, max_file_bytes);
  try {
    const Json json = Json::parse(text);
    const int64_t found = json.at("format_version").integer();
    require(found <= format_version, "it has format version {}, which needs a later wick", found);
    read(json);
  } catch (const Error& error) {
    fail("cannot use {}: {}", path.string(), error.what());
  }
}

void print_json(const Json& json) { fmt::print("{}\n", json.text()); }

}  // namespace wick::apps
