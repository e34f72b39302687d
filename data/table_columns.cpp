#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>

#include <utf8proc.h>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/table_columns.hpp>

namespace wick::data {
namespace {

std::set<std::string> values_in(const PictureTable& table, size_t column) {
  const std::vector<std::string> labels = labels_in(table, column);
  return {labels.begin(), labels.end()};
}

bool has_label_heading(const PictureTable& table) {
  return std::ranges::any_of(table.other_columns,
                             [&](size_t c) { return is_label_heading(cell_of(table.heading, c)); });
}

std::optional<bool> yes_or_no(const std::string& cell) {
  static const std::set<std::string> yes{"1", "true", "yes", "y", "x"};
  static const std::set<std::string> no{"0", "false", "no", "n", ""};
  const std::string word = lower_case(cell);
  return yes.contains(word) || no.contains(word) ? std::optional(yes.contains(word)) : std::nullopt;
}

// What a cell says of its picture's split: by name, or by yes and no under a heading such as
// "is_valid".
Split split_in(const std::string& heading, const std::string& cell) {
  const std::string asked = lower_case(heading);
  const Split flagged = split_named(asked.starts_with("is_") ? asked.substr(3) : asked).split;
  const std::optional<bool> answer = yes_or_no(cell);
  if (flagged == Split::none || !answer) return split_named(cell).split;
  if (*answer) return flagged;
  return flagged == Split::train ? Split::test : Split::train;
}

// Its heading says so, or most of its values name a split. Any other value is then a mistake, and
// no reason to ignore the column.
std::optional<size_t> find_split_column(const PictureTable& table, bool lenient) {
  std::optional<size_t> doubtful;
  for (const size_t c : table.other_columns) {
    const std::string& heading = cell_of(table.heading, c);
    if (is_label_heading(heading)) continue;
    std::set<std::string> values = values_in(table, c);
    values.erase("");
    const size_t naming = std::ranges::count_if(
        values, [&](const std::string& value) { return split_in(heading, value) != Split::none; });
    if (2 * naming > values.size()) return c;
    const std::string word = lower_case(heading);
    const bool among_labels = table.other_columns.size() == 1 ||
                              (2 * naming < values.size() && !has_label_heading(table));
    // A spreadsheet may answer is_valid in its own language, as with WAHR and FALSCH.
    const bool is_answered =
        !values.empty() && values.size() <= 2 && split_in(heading, "yes") != Split::none;
    if ((!values.empty() && (word.ends_with("split") || word == "partition")) ||
        ((values.contains("train") || values.contains("test") || is_answered) && !among_labels)) {
      doubtful = c;
    }
  }
  return lenient ? std::nullopt : doubtful;
}

// 1E+00 is 1, but 1E0 may be a name.
void spell_out_exponents(PictureTable& table) {
  for (CsvRow& row : table.rows) {
    for (const size_t c : table.other_columns) {
      if (cell_of(row, c).find('+', 1) == std::string::npos) continue;
      if (const auto number = parse_double(row[c])) row[c] = fmt::format("{}", *number);
    }
  }
}

// Replaces `flags` with a column of their headings, if each row says yes in exactly one.
bool join_one_hot(PictureTable& table, const Columns& flags) {
  if (flags.size() < 2) return false;
  Columns chosen;
  for (const CsvRow& row : table.rows) {
    const auto is_set = [&](size_t c) { return *yes_or_no(label_in(row, c)); };
    if (const auto count = std::ranges::count_if(flags, is_set); count != 1) {
      table.why_not_one_hot =
          fmt::format("'{}' is in {}", cell_of(row, table.picture_column), count);
      return false;
    }
    chosen.push_back(*std::ranges::find_if(flags, is_set));
  }
  for (size_t r = 0; r < chosen.size(); ++r) {
    const std::string& name = cell_of(table.heading, chosen[r]);
    require(!name.empty(), "{} is one-hot. Add a first row that names each column's class",
            table.path.string());
    table.rows[r][flags[0]] = name;
  }
  table.heading[flags[0]] = "one-hot";
  std::erase_if(table.other_columns,
                [&](size_t c) { return std::ranges::count(flags, c) > 0 && c != flags[0]; });
  table.why_not_one_hot.clear();
  return true;
}

// "train" may head a class of vehicles, and "is_valid" may stand beside the classes.
void find_one_hot(PictureTable& table) {
  Columns flags;
  Columns not_splits;
  for (const size_t c : table.other_columns) {
    const std::set<std::string> values = values_in(table, c);
    const auto is_answer = [](const std::string& value) { return yes_or_no(value).has_value(); };
    if (!std::ranges::all_of(values, is_answer) || values == std::set<std::string>{""}) continue;
    flags.push_back(c);
    if (split_in(cell_of(table.heading, c), "1") == Split::none) not_splits.push_back(c);
  }
  if (not_splits.empty() || has_label_heading(table)) return;
  if (!join_one_hot(table, not_splits)) join_one_hot(table, flags);
}

}  // namespace

void find_columns(PictureTable& table, bool lenient) {
  if (!lenient) {
    spell_out_exponents(table);
    find_one_hot(table);
  }
  table.split_column = find_split_column(table, lenient);
  const bool held_out =
      !lenient && (table.split == Split::test || table.split == Split::validation);
  // In a list with spaces, what differs in every row is more likely a remark, such as a licence.
  const bool alone = table.other_columns.size() == 1 && table.separator != ' ';
  Columns headed;
  Columns recurring;
  Columns filled;
  for (const size_t c : table.other_columns) {
    const std::set<std::string> values = values_in(table, c);
    if (c == table.split_column || values == std::set<std::string>{""}) continue;
    const bool varies = values.size() > 1;
    if (is_label_heading(cell_of(table.heading, c)) && (varies || held_out)) headed.push_back(c);
    if (varies && (values.size() < table.rows.size() || alone)) recurring.push_back(c);
    if (held_out) filled.push_back(c);
  }
  table.label_columns = headed.empty() ? recurring : headed;
  if (table.label_columns.empty()) table.label_columns = filled;
}

size_t choose_label_column(const PictureTable& table, const Columns& columns) {
  // Of a class's number and its name, the name says more.
  const size_t column = *std::ranges::min_element(
      columns, {}, [&](size_t c) { return parse_integer(label_in(table.rows[0], c)).has_value(); });
  std::vector<std::string> names;
  bool alike = true;
  for (const size_t c : columns) {
    names.push_back(table.heading.empty() ? std::to_string(c + 1) : cell_of(table.heading, c));
    alike = alike && sort_alike(labels_in(table, column), labels_in(table, c));
  }
  require(alike || table.why_not_one_hot.empty(),
          "{} looks one-hot, with a column for each class, but {} of the classes. Put each picture "
          "in exactly one. Or if one column alone holds the labels, give it the heading 'label'",
          table.path.string(), table.why_not_one_hot);
  require(alike,
          "{}: the labels could be in any of the columns {}. In a first row of headings, call one "
          "'label', and the others something else. If it holds no labels, move it away",
          table.path.string(), names);
  return column;
}

// Where only the test pictures are marked, the others are for training.
std::vector<Split> splits_in(const PictureTable& table) {
  const size_t column = *table.split_column;
  const std::vector<std::string> cells = labels_in(table, column);
  std::vector<Split> splits;
  splits.reserve(cells.size());
  for (const std::string& cell : cells) {
    splits.push_back(split_in(cell_of(table.heading, column), cell));
  }
  const bool marks_training = std::ranges::count(splits, Split::train) > 0;
  for (size_t r = 0; r < splits.size(); ++r) {
    if (splits[r] != Split::none) continue;
    require(
        cells[r].empty() && !marks_training,
        "column {} of {} gives each picture's split, but one row has '{}'. Write train or test, "
        "or remove the column",
        column + 1, table.path.string(), cells[r]);
    splits[r] = Split::train;
  }
  return splits;
}

void refuse_two_spellings(const PictureTable& table, const std::set<std::string>& labels) {
  std::map<std::string, std::string> spellings;
  for (const std::string& label : labels) {
    const std::optional<double> number = parse_double(label);
    const std::string word = display_width(label) > 1 ? lower_case(label) : label;
    const auto [first, is_new] =
        spellings.emplace(number ? fmt::format("{}", *number) : word, label);
    require(is_new, "{} has both the labels '{}' and '{}'. Spell each class in one way",
            table.path.string(), first->second, label);
  }
}

void refuse_lone_word(const PictureTable& table, const std::vector<std::string>& labels) {
  const auto is_word = [](const std::string& label) {
    return !label.empty() && !parse_integer(label);
  };
  if (labels.size() < 5 || std::ranges::count_if(labels, is_word) != 1) return;
  fail("{}: every label is a whole number but '{}'. Correct it, or remove its row",
       table.path.string(), *std::ranges::find_if(labels, is_word));
}

std::string label_in(const CsvRow& row, size_t column) {
  static const std::set<std::string> missing{"NA",   "N/A",  "n/a",   "NaN",     "nan",    "NULL",
                                             "null", "#N/A", "#REF!", "#VALUE!", "#DIV/0!"};
  const std::string& cell = cell_of(row, column);
  return missing.contains(cell) ? "" : plain_spelling(cell);
}

std::vector<std::string> labels_in(const PictureTable& table, size_t column) {
  std::vector<std::string> labels;
  labels.reserve(table.rows.size());
  for (const CsvRow& row : table.rows) labels.push_back(label_in(row, column));
  return labels;
}

bool sort_alike(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  std::set<std::pair<std::string, std::string>> pairs;
  for (size_t r = 0; r < a.size(); ++r) pairs.emplace(a[r], b[r]);
  return pairs.size() == std::set(a.begin(), a.end()).size() &&
         pairs.size() == std::set(b.begin(), b.end()).size();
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
