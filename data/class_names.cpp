#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

// With the no-break, zero-width and ideographic spaces, and the byte-order mark.
constexpr std::array<std::string_view, 6> spaces{" ", "\t", "\u00a0", "\u200b", "\u3000", "\ufeff"};

}  // namespace

std::string_view trim(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

void require_utf8(std::string_view text, const std::string& file) {
  require(is_utf8(text) && text.find('\0') == std::string_view::npos,
          "{} is not UTF-8 text. Save it again with that encoding", file);
}

std::vector<std::string> parse_class_names(std::string_view text, const std::string& file,
                                           bool may_repeat) {
  require_utf8(text, file);
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view name = trim(text.substr(start, end - start));
    start = end + 1;
    if (name.empty()) continue;
    require(may_repeat || seen.insert(name).second, "{} names the class '{}' twice", file, name);
    names.emplace_back(name);
  }
  require(!names.empty(), "{} is empty. Write one class's name on each line, or remove it", file);
  return names;
}

std::vector<std::string> in_order_of_labels(const std::vector<std::string>& lines) {
  std::map<int64_t, std::string> by_number;
  std::set<std::string_view> names;  // which are all the same in "Grade 2" and "Grade 1"
  for (const std::string_view line : lines) {
    constexpr std::string_view digits = "0123456789";
    const size_t head = std::min(line.find_first_not_of(digits), line.size());
    const size_t tail = line.find_last_not_of(digits) + 1;
    const std::string_view name = head > 0 ? line.substr(head) : line.substr(0, tail);
    const auto number = parse_integer(head > 0 ? line.substr(0, head) : line.substr(tail));
    const bool stands_apart =
        !name.empty() &&
        std::string_view(" \t,;:.=)").find(head > 0 ? name.front() : name.back()) !=
            std::string_view::npos;
    if (!number || !stands_apart || !names.insert(name).second) return lines;
    by_number[*number] = line;
  }
  const int64_t first = by_number.begin()->first;
  if (by_number.size() < lines.size() || first > 1 ||
      by_number.rbegin()->first - first >= std::ssize(lines))
    return lines;
  std::vector<std::string> ordered;
  ordered.reserve(lines.size());
  for (const auto& [number, line] : by_number) ordered.push_back(line);
  return ordered;
}

void refuse_heading(const DataSplits& data, const std::filesystem::path& file) {
  std::set<int64_t> used;
  for (const Dataset& split : {data.train, data.test}) {
    const auto labels = split.labels.data<int64_t>();
    used.insert(labels.begin(), labels.end());
  }
  const int64_t last = std::ssize(data.classes) - 1;
  require(used.contains(last) || std::ssize(used) < last,
          "{} has one name more than the images have classes. If '{}' is a heading, remove it. If "
          "not, remove '{}'",
          file.string(), data.classes.front(), data.classes.back());
}

std::vector<std::string> numbered_classes(int64_t count) {
  std::vector<std::string> names(count);
  for (int64_t i = 0; i < count; ++i) names[i] = std::to_string(i);
  return names;
}

}  // namespace wick::data
