#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <memory>
#include <set>

#include <utf8proc.h>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/numbers.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/picture_table.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

// Spreadsheets turn the name 007 into the number 7.
std::string key_of(const fs::path& file) {
  const std::string stem =
      plain_spelling((is_picture_name(file) ? file.stem() : file.filename()).string());
  const std::optional<int64_t> number = parse_integer(stem);
  return number ? std::to_string(*number) : lower_case(stem);
}

std::string key_with_folder(const fs::path& file) {
  return key_of(file.parent_path()) + "/" + key_of(file);
}

// For each column, the picture that it names in each row, or an empty path.
std::vector<Paths> find_in_columns(const std::vector<CsvRow>& rows, const fs::path& table,
                                   const PictureIndex& index) {
  std::vector<Paths> columns;
  for (size_t r = 0; r < rows.size(); ++r) {
    if (rows[r].size() > columns.size()) columns.resize(rows[r].size(), Paths(rows.size()));
    for (size_t c = 0; c < rows[r].size(); ++c) {
      const Paths found = index.find(rows[r][c], table);
      // A number that fits a picture in every folder is more likely a count than a name.
      if (found.size() == 1 || (!found.empty() && is_picture_name(rows[r][c]))) {
        columns[c][r] = found[0];
      }
    }
  }
  return columns;
}

size_t count_different(const Paths& column) {
  std::set<fs::path> different(column.begin(), column.end());
  different.erase(fs::path());
  return different.size();
}

// The first rows of a file, cut into cells by the separator that finds the most pictures.
struct Sample {
  char separator = ',';
  std::vector<CsvRow> rows;
  std::vector<Paths> columns;
  size_t best_column = 0, pictures = 0;
};

Sample sample_of(std::string_view text, const fs::path& table, const PictureIndex& index) {
  constexpr size_t most_bytes = 1 << 15;
  constexpr size_t most_rows = 200;
  Sample best;
  for (const char separator : {',', ';', '\t', '|'}) {
    auto rows = parse_csv(text.substr(0, most_bytes), separator, false, table.string());
    rows.resize(std::min(rows.size(), most_rows));
    const std::vector<Paths> columns = find_in_columns(rows, table, index);
    for (size_t c = 0; c < columns.size() && columns.size() > 1; ++c) {
      const size_t pictures = count_different(columns[c]);
      if (pictures > best.pictures) best = {separator, rows, columns, c, pictures};
    }
  }
  return best;
}

// Where pictures are called 1.png and 2.png, row numbers and labels look like their names too.
void assign_columns(PictureTable& table, const Sample& sample, size_t first_row) {
  std::vector<size_t> naming;
  for (size_t c = 0; c < sample.columns.size(); ++c) {
    const std::string& heading = cell_of(table.heading, c);
    const bool row_numbers =
        heading.starts_with("Unnamed: ") || (c < table.heading.size() && heading.empty() &&
                                             !is_picture_name(cell_of(sample.rows[first_row], c)));
    if (row_numbers) continue;
    const bool names = 2 * count_different(sample.columns[c]) > sample.pictures;
    (names && !is_label_heading(heading) ? naming : table.other_columns).push_back(c);
  }
  require(!naming.empty(), "{}: give the column that names the pictures the heading 'file'",
          table.path.string());
  const auto spelled_out = std::ranges::find_if(
      naming, [&](size_t c) { return is_picture_name(cell_of(sample.rows[first_row], c)); });
  table.picture_column = spelled_out == naming.end() ? naming[0] : *spelled_out;
  for (const size_t c : naming) {
    if (sample.columns[c] == sample.columns[table.picture_column]) continue;
    require(spelled_out != naming.end(),
            "{}: columns {} and {} could both name the pictures. Remove one, or if it holds the "
            "labels, give it the heading 'label'",
            table.path.string(), table.picture_column + 1, c + 1);
    table.other_columns.push_back(c);
  }
}

}  // namespace

PictureIndex::PictureIndex(const Folder& root) : root_(root.path), pictures_(root.all_pictures()) {
  for (size_t i = 0; i < pictures_.size(); ++i) {
    by_key_[key_of(pictures_[i])].push_back(i);
    by_key_[key_with_folder(pictures_[i])].push_back(i);
  }
}

Paths PictureIndex::find(const std::string& cell, const fs::path& table) const {
  std::string spelled = cell;
  std::ranges::replace(spelled, '\\', '/');
  const fs::path name = fs::path(spelled).lexically_normal();
  auto entry = by_key_.find(key_with_folder(name));
  if (entry == by_key_.end()) entry = by_key_.find(key_of(name));
  if (entry == by_key_.end()) return {};

  // A name that every class has stays unclear, and is not worth comparing with them all.
  constexpr size_t most_compared = 32;
  const std::vector<size_t>& fitting = entry->second;
  if (fitting.size() > most_compared) return {pictures_[fitting[0]], pictures_[fitting[1]]};
  Paths found;
  for (const size_t i : fitting) found.push_back(pictures_[i]);
  const auto prefer = [&](const auto& fits) {
    if (found.size() > 1 && std::ranges::any_of(found, fits))
      std::erase_if(found, std::not_fn(fits));
  };
  prefer([&](const fs::path& p) { return p.string().ends_with("/" + name.string()); });
  prefer([&](const fs::path& p) { return p.filename() == name.filename() || p.stem() == name; });
  prefer([&](const fs::path& p) {
    return p.string().starts_with((table.parent_path() / "").string());
  });
  prefer([&](const fs::path& p) { return split_of(p.parent_path()) == split_of(table); });
  prefer([&](const fs::path& p) { return split_of(p.parent_path()) == Split::train; });
  return found;
}

Split PictureIndex::split_of(const fs::path& file) const {
  Split split = Split::none;
  for (const fs::path& part : file.lexically_relative(root_)) {
    if (const Split named = split_named(part.string()).split; named != Split::none) split = named;
  }
  return split;
}

std::optional<PictureTable> read_picture_table(const FileTree& tree, const fs::path& path,
                                               const PictureIndex& index) {
  const std::string file = path.string();
  const std::string text = tree.read(path, max_table_bytes);
  const Sample sample = sample_of(text, path, index);
  if (sample.pictures == 0) return std::nullopt;

  const size_t column = sample.best_column;
  size_t first_row = 0;
  while (sample.columns[column][first_row].empty() &&
         !is_picture_name(cell_of(sample.rows[first_row], column))) {
    ++first_row;
  }
  // A few cells of any table may fit a picture by chance.
  const bool spelled_out = is_picture_name(cell_of(sample.rows[first_row], column));
  if (!spelled_out && 2 * sample.pictures <= sample.rows.size() - first_row) return std::nullopt;

  PictureTable table;
  table.path = path;
  for (size_t r = 0; r < first_row; ++r) {
    if (sample.rows[r].size() >= std::max<size_t>(table.heading.size(), 2)) {
      table.heading = sample.rows[r];
    }
  }
  assign_columns(table, sample, first_row);

  constexpr double bytes_per_character = 24;  // a string for each short cell
  require_memory(bytes_per_character * static_cast<double>(text.size()), "reading " + file);
  require_utf8(text, file);
  table.rows = parse_csv(text, sample.separator, true, file);
  table.rows.erase(table.rows.begin(), table.rows.begin() + std::min(first_row, table.rows.size()));
  std::erase(table.rows, table.heading);  // tables that were joined repeat it
  return table;
}

const std::string& cell_of(const CsvRow& row, size_t column) {
  static const std::string nothing;
  return column < row.size() ? row[column] : nothing;
}

std::string plain_spelling(const std::string& cell) {
  if (const std::optional<double> number = parse_double(cell)) {
    const bool whole = std::abs(*number) < 1e15 && *number == std::floor(*number);
    return whole && cell.find('.') != std::string::npos ? fmt::format("{:.0f}", *number) : cell;
  }
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> composed(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(cell.c_str())), std::free);
  std::string text = composed ? reinterpret_cast<const char*>(composed.get()) : cell;
  constexpr std::string_view no_break_space = "\u00a0";
  for (size_t at = 0; (at = text.find(no_break_space, at)) != std::string::npos;) {
    text.replace(at, no_break_space.size(), " ");
  }
  return text;
}

bool is_label_heading(const std::string& heading) {
  std::string word = lower_case(heading);
  std::erase_if(word, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  for (const std::string_view ending : {"id", "name"}) {
    if (word.ends_with(ending)) word.resize(word.size() - ending.size());
  }
  return word == "label" || word == "labels" || word == "class" || word == "category" ||
         word == "target";
}

}  // namespace wick::data
