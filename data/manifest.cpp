#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <wick/core/require.hpp>
#include <wick/data/csv.hpp>
#include <wick/data/manifest.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

// Spreadsheets run a cell that starts with =, +, - or @, and readers drop the spaces around one.
// Such text goes between apostrophes, so that every name comes back exactly.
std::string to_cell(std::string text) {
  if (text.find_first_of("=+-@'\r\n") == 0 || trim(text) != text) text = "'" + text + "'";
  if (text.find_first_of(",;\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string from_cell(const std::string& cell) {
  return cell.size() > 1 && cell[0] == '\'' ? cell.substr(1, cell.size() - 2) : cell;
}

Manifest manifest_of_rows(const std::vector<CsvRow>& rows) {
  constexpr size_t first_picture = 5;
  require(rows.at(0) == CsvRow{"format_version", "1"}, "another version");
  Manifest manifest;
  if (rows.at(1).size() > 1) manifest.split_seed = std::stoull(rows[1][1]);
  manifest.tables = rows.at(2).at(1);
  std::map<std::string, int64_t> labels;
  for (size_t c = 1; c < rows.at(3).size(); ++c) {
    labels[rows[3][c]] = std::ssize(manifest.classes);
    manifest.classes.push_back(from_cell(rows[3][c]));
  }

  std::vector<std::pair<Manifest::Picture, size_t>> with_rows;
  for (size_t r = first_picture; r < rows.size(); ++r) {
    const std::filesystem::path path = from_cell(rows[r].at(0));
    if (rows[r].at(1).empty()) {
      manifest.unlabelled.push_back(path);
    } else {
      with_rows.push_back({{path, labels.at(rows[r][1])}, r});
    }
  }
  std::ranges::sort(with_rows);
  std::map<size_t, int64_t> by_row;
  for (const auto& [picture, row] : with_rows) {
    by_row[row] = std::ssize(manifest.pictures);
    manifest.pictures.push_back(picture);
  }
  for (const auto& [row, picture] : by_row) {
    if (rows[row].at(2) == "train") manifest.train.push_back(picture);
    if (rows[row].at(2) == "test") manifest.test.push_back(picture);
  }
  return manifest;
}

}  // namespace

Indices interleave(const Indices& chosen, const Manifest& manifest) {
  std::map<int64_t, Indices> by_class;
  for (const int64_t i : chosen) by_class[manifest.pictures[i].label].push_back(i);
  std::multimap<double, int64_t> by_position;
  for (const auto& [label, members] : by_class) {
    for (size_t k = 0; k < members.size(); ++k) {
      const double position = (static_cast<double>(k) + 0.5) / static_cast<double>(members.size());
      by_position.emplace(position, members[k]);
    }
  }
  Indices order;
  for (const auto& [position, i] : by_position) order.push_back(i);
  return order;
}

// The lowest keys go, so adding or removing a picture moves at most one other: a shuffle would turn
// many that a network has trained on into test images.
void draw_test_split(Manifest& manifest, const std::vector<uint64_t>& keys) {
  std::map<int64_t, std::multimap<uint64_t, int64_t>> by_class;
  for (const int64_t i : manifest.train) by_class[manifest.pictures[i].label].emplace(keys[i], i);
  manifest.train.clear();

  std::map<uint64_t, bool> is_drawn;
  for (const auto& [label, by_key] : by_class) {
    std::set<uint64_t> open;
    for (const auto& [key, i] : by_key) {
      if (!is_drawn.contains(key)) open.insert(key);
    }
    int64_t places = open.size() < 2 ? 0 : std::max<int64_t>((std::ssize(open) + 2) / 5, 1);
    for (const uint64_t key : open) is_drawn[key] = places-- > 0;
    for (const auto& [key, i] : by_key)
      (is_drawn[key] ? manifest.test : manifest.train).push_back(i);
  }
}

std::string Manifest::text() const {
  std::string csv = fmt::format("format_version,1\nsplit_seed,{}\ntables,{}\nclasses",
                                split_seed ? std::to_string(*split_seed) : "", tables);
  for (const std::string& name : classes) csv += "," + to_cell(name);
  csv += "\npath,label,split\n";

  std::vector<bool> is_written(pictures.size());
  const auto write = [&](int64_t i, const char* split) {
    csv += fmt::format("{},{},{}\n", to_cell(pictures[i].path.generic_string()),
                       to_cell(classes[pictures[i].label]), split);
    is_written[i] = true;
  };
  for (const int64_t i : train) write(i, "train");
  for (const int64_t i : test) write(i, "test");
  for (int64_t i = 0; i < std::ssize(pictures); ++i) {
    if (!is_written[i]) write(i, "unused");
  }
  for (const auto& path : unlabelled) csv += to_cell(path.generic_string()) + ",,unused\n";
  return csv;
}

std::optional<Manifest> parse_manifest(const std::string& text) {
  try {
    return manifest_of_rows(parse_csv(text, ',', true, "the manifest"));
  } catch (const std::exception&) {
    return std::nullopt;  // the folder is read afresh, and the run's checksum decides
  }
}

}  // namespace wick::data
