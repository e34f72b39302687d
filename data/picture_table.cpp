#include <algorithm>
#include <functional>
#include <set>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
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

std::string joined(CsvRow::const_iterator first, CsvRow::const_iterator last) {
  return fmt::format("{}", fmt::join(first, last, " "));
}

// A line such as "my pets/1.jpg golden retriever test" has spaces inside its cells too. The path
// ends with its extension, and the label before a split's name. Numbers stay apart.
CsvRow group_words(const CsvRow& words) {
  auto path = std::ranges::find_if(words, [](const std::string& w) { return is_picture_name(w); });
  if (path == words.end()) {
    path = std::ranges::find_if(
        words, [](const std::string& w) { return w.find('/') != std::string::npos; });
  }
  const auto label = (path == words.end() ? words.begin() : path) + 1;
  CsvRow cells{joined(words.begin(), label)};
  auto apart = words.end();
  const SplitName last = split_named(words.back());
  if (apart != label && last.plain && last.split != Split::none) --apart;
  if (std::all_of(label, apart, [](const std::string& w) { return parse_double(w).has_value(); })) {
    apart = label;
  } else {
    cells.push_back(joined(label, apart));
  }
  cells.insert(cells.end(), apart, words.end());
  return cells;
}

std::vector<CsvRow> cut_into_cells(std::string_view text, char separator, bool strict,
                                   const fs::path& table) {
  std::vector<CsvRow> rows = parse_csv(text, separator, strict && separator != ' ', table.string());
  if (separator != ' ' || rows.empty()) return rows;
  for (CsvRow& row : rows) std::erase(row, "");
  // Under several headings, each word is a cell.
  const bool headed =
      rows[0].size() > 2 && std::ranges::any_of(rows[0], is_label_heading) &&
      std::ranges::none_of(rows[0], [](const auto& w) { return is_picture_name(w); });
  if (!headed) std::ranges::transform(rows, rows.begin(), group_words);
  return rows;
}

constexpr size_t sampled_bytes = 1 << 15;

// Whether most lines have a picture's name, in any encoding and with any separator.
bool mentions_pictures(std::string_view text) {
  std::string start(text.substr(0, sampled_bytes));
  std::erase(start, '\0');
  std::ranges::replace_if(
      start, [](char c) { return std::string_view(",;\t|\"'").find(c) != std::string_view::npos; },
      ' ');
  const std::vector<CsvRow> lines = parse_csv(start, ' ', false, "");
  const auto is_file = [](const std::string& word) {
    return word.find("://") == std::string::npos &&
           is_picture_name(word.substr(0, word.find(':', 2)));
  };
  const auto has_file = [&](const CsvRow& words) { return std::ranges::any_of(words, is_file); };
  return 2 * std::ranges::count_if(lines, has_file) > std::ssize(lines);
}

// The first rows of a file, cut into cells by the separator that finds the most pictures.
struct Sample {
  char separator = ',';
  std::vector<CsvRow> rows;
  std::vector<Paths> columns;
  size_t best_column = 0, pictures = 0;
};

Sample sample_of(std::string_view text, const fs::path& table, const PictureIndex& index,
                 bool lenient) {
  constexpr size_t most_rows = 200;
  Sample best;
  for (const char separator : std::string_view(lenient ? ",;\t|" : ",;\t| ")) {
    if (separator == ' ' && best.pictures > 0) break;
    auto rows = cut_into_cells(text.substr(0, sampled_bytes), separator, false, table);
    rows.resize(std::min(rows.size(), most_rows));
    const std::vector<Paths> columns = find_in_columns(rows, table, index);
    for (size_t c = 0; c < columns.size() && (columns.size() > 1 || separator == ' '); ++c) {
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
  if (fitting.size() > most_compared) {
    for (const fs::path& path : {table.parent_path() / name, root_ / name}) {
      if (std::ranges::binary_search(pictures_, path)) return {path};
    }
    return {pictures_[fitting[0]], pictures_[fitting[1]]};
  }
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

std::optional<PictureTable> read_picture_table(std::string_view text, const fs::path& path,
                                               const PictureIndex& index, bool lenient) {
  const std::string file = path.string();
  const bool must_be_table = !lenient && lower_case(path.extension().string()) != ".txt";
  if (must_be_table) require_utf8(text, file);
  const Sample sample = sample_of(text, path, index, lenient);
  const auto spelled_out = [&](size_t row) {
    return is_picture_name(cell_of(sample.rows[row], sample.best_column));
  };
  size_t first_row = 0;
  while (sample.pictures > 0 && sample.columns[sample.best_column][first_row].empty() &&
         !spelled_out(first_row)) {
    ++first_row;
  }
  // A few cells of any table may fit a picture by chance, and prose may name some.
  const bool most_fit = 2 * sample.pictures > sample.rows.size() - first_row;
  if (!most_fit && (sample.pictures == 0 || sample.separator == ' ' || !spelled_out(first_row))) {
    const bool has_rows = text.find_first_of("\r\n") < text.find_last_not_of("\r\n") + 1;
    require(has_rows || !must_be_table, "{} has no rows", file);
    if (lenient || !(is_named_for_labels(path) || mentions_pictures(text))) return std::nullopt;
    require_utf8(text, file);
    refuse_table(path);
  }

  PictureTable table;
  table.path = path;
  table.split = index.split_of(path);
  table.separator = sample.separator;
  for (size_t r = 0; r < first_row; ++r) {
    if (sample.rows[r].size() >= std::max<size_t>(table.heading.size(), 2)) {
      table.heading = sample.rows[r];
    }
  }
  assign_columns(table, sample, first_row);

  constexpr double bytes_per_character = 24;  // a string for each short cell
  require_memory(bytes_per_character * static_cast<double>(text.size()), "reading " + file);
  require_utf8(text, file);
  table.rows = cut_into_cells(text, sample.separator, true, path);
  table.rows.erase(table.rows.begin(), table.rows.begin() + std::min(first_row, table.rows.size()));
  std::erase(table.rows, table.heading);  // tables that were joined repeat it
  find_columns(table, lenient);
  return table;
}

bool is_named_for_labels(const fs::path& file) {
  const SplitName name = split_named(file.stem().string());
  return (name.plain && name.split != Split::none) ||
         (is_label_heading(file.stem().string()) && file.extension() != ".txt");
}

void refuse_table(const fs::path& file) {
  fail(
      "{} does not label the pictures in its folder or below it. It needs a column with their file "
      "names, and one with two or more classes, as in: cat1.jpg,cat",
      file.string());
}

}  // namespace wick::data
