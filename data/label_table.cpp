#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/label_table.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

SplitName split_in_name(const fs::path& file) { return split_named(file.stem().string()); }

// Kaggle's sample_submission.csv has made-up labels.
void collect_files(const Folder& folder, Paths& files) {
  std::ranges::copy_if(folder.other_files, std::back_inserter(files), [](const fs::path& file) {
    return lower_case(file.filename().string()).find("submission") == std::string::npos;
  });
  for (const Folder& inner : folder.without_pictures) collect_files(inner, files);
  for (const Folder& inner : folder.folders) {
    if (folder.folders.size() == 1 || split_named(inner.name()).split != Split::none) {
      collect_files(inner, files);
    }
  }
}

// Such as labels.xlsx, unless it has been saved as labels.csv too.
void refuse_other_tables(const Paths& files, bool has_labels) {
  static const std::set<std::string> sheets{".xlsx",    ".xls",   ".ods",
                                            ".numbers", ".jsonl", ".parquet"};
  for (const fs::path& file : files) {
    const std::string extension = lower_case(file.extension().string());
    const bool is_sheet = sheets.contains(extension) && !file.stem().string().starts_with("~$");
    const bool may_label =
        is_named_for_labels(file) ? is_sheet || extension == ".json" : is_sheet && !has_labels;
    const auto is_copy = [&](const fs::path& f) {
      return is_table_name(f) && f.stem() == file.stem();
    };
    require(
        !may_label || std::ranges::any_of(files, is_copy),
        "{} may hold labels, and wick reads tables only as CSV. Save it as {}.csv, or move it away",
        file.string(), file.stem().string());
  }
}

// Each picture's folder, or the one above that, if those sort the pictures as `labels` do.
Paths class_folders(const std::vector<std::string>& labels, Paths paths) {
  for (int level = 0; level < 2; ++level) {
    std::vector<std::string> names;
    for (fs::path& path : paths) names.push_back((path = path.parent_path()).filename().string());
    if (sort_alike(labels, names)) return paths;
  }
  return {};
}

bool lie_in_several_folders(const Paths& pictures) {
  std::set<fs::path> folders;
  for (const fs::path& picture : pictures) {
    const fs::path folder = picture.parent_path();
    if (split_named(folder.filename().string()).split == Split::none) folders.insert(folder);
  }
  return folders.size() > 1;
}

// Labels that name the pictures' folders and contradict them may be corrections, or predictions.
void refuse_other_folders(const PictureTable& table, const std::vector<std::string>& labels,
                          const Paths& pictures, const std::string& how_to_choose) {
  const auto folder_of = [](const fs::path& picture) {
    return lower_case(picture.parent_path().filename().string());
  };
  std::set<std::string> folders;
  for (const fs::path& picture : pictures) folders.insert(folder_of(picture));
  for (size_t r = 0; r < pictures.size(); ++r) {
    const std::string label = lower_case(labels[r]);
    if (split_named(label).split != Split::none) continue;  // trains may lie in train/ and test/
    require(!folders.contains(label) || folder_of(pictures[r]) == label,
            "{} labels {} as '{}', which is another folder.\nFor the table's labels, {}. For the "
            "folders, move it away",
            table.path.string(), pictures[r].string(), labels[r], how_to_choose);
  }
}

}  // namespace

bool is_table_name(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

bool lists_pictures(const fs::path& source) {
  std::error_code ignored;
  if (fs::is_directory(source, ignored)) {
    return std::ranges::any_of(fs::directory_iterator(source, ignored),
                               [](const auto& entry) { return is_picture_name(entry.path()); });
  }
  if (!is_table_name(source)) return false;
  std::string start(4096, ' ');
  std::ifstream(source).read(start.data(), std::ssize(start));
  const auto lines = std::ranges::count(start, '\n');
  std::ranges::replace_if(
      start, [](char c) { return std::string_view(",;|\"").find(c) != std::string_view::npos; },
      ' ');
  std::istringstream words(start);
  int64_t pictures = 0;
  for (std::string word; words >> word;) pictures += is_picture_name(word);
  return 2 * pictures > lines;
}

LabelTables::LabelTables(const FileTree& tree, const Folder& root, fs::path chosen, bool lenient)
    : tree_(tree), root_(root.path), chosen_(std::move(chosen)), lenient_(lenient) {
  Paths all;
  collect_files(root, all);
  // A table of training labels keeps its table of test labels.
  const SplitName chosen_split = split_in_name(chosen_);
  const bool keeps_test =
      lenient ? chosen_split.split == Split::train : !chosen_split.is_held_out();
  if (!chosen_.empty()) files_.push_back(chosen_);
  for (const fs::path& file : all) {
    const bool wanted = chosen_.empty() || (keeps_test && split_in_name(file).is_held_out());
    if (wanted && is_table_name(file)) files_.push_back(file);
    if (class_file_.empty() && file.filename() == "classes.txt" &&
        !split_named(file.parent_path().lexically_relative(root_).string()).is_held_out()) {
      class_file_ = file;
    }
  }
  if (!files_.empty()) index_.emplace(root);
  for (const fs::path& file : files_) read(file);
  if (!chosen_.empty() && (tables_.empty() || tables_[0].path != chosen_)) explain_unused();
  if (chosen_.empty() && !lenient) refuse_other_tables(all, !tables_.empty());
}

void LabelTables::read(const fs::path& file) {
  if (lenient_ && file != chosen_ && (!tree_.has(file) || tree_.size(file) > max_table_bytes))
    return;
  try {
    auto table = read_picture_table(tree_.read(file, max_table_bytes), file, *index_, lenient_);
    if (!table) return;
    if (!lenient_ && chosen_.empty() && table->split == Split::none)
      table->split = split_of_rows(*table);
    const bool splits = table->split_column || split_in_name(file).split != Split::none;
    if (!table->label_columns.empty() || (splits && !lenient_))
      tables_.push_back(std::move(*table));
  } catch (const Error& error) {
    if (file == chosen_) throw;
    fail("{}.\nIf it gives no labels and no split, move it away", error.what());
  }
}

// A table is for testing, whatever its name, if it has only test pictures and there are others.
Split LabelTables::split_of_rows(const PictureTable& table) const {
  const auto split_of = [&](const fs::path& picture) {
    return index_->split_of(picture.parent_path());
  };
  Split last = Split::none;
  for (const CsvRow& row : table.rows) {
    const Paths found = index_->find(cell_of(row, table.picture_column), table.path);
    last = found.size() == 1 ? split_of(found[0]) : Split::none;
    if (last == Split::none || last == Split::train) return Split::none;
  }
  return std::ranges::count(index_->pictures(), Split::train, split_of) > 0 ? last : Split::none;
}

std::string LabelTables::how_to_choose(const fs::path& table) const {
  const auto is_below = [folder = (table.parent_path() / "").string()](const fs::path& picture) {
    return picture.string().starts_with(folder);
  };
  if (std::ranges::any_of(index_->pictures(), is_below)) return "give it as the data";
  return fmt::format("move it to {} and give it as the data", root_.string());
}

Paths LabelTables::pictures_of(const PictureTable& table) const {
  Paths pictures;
  for (const CsvRow& row : table.rows) {
    const std::string& name = cell_of(row, table.picture_column);
    const Paths found = index_->find(name, table.path);
    require(!found.empty(),
            "{}: there is no picture '{}' for the row {}. Add it, or remove the row",
            table.path.string(), name, row);
    if (found.size() > 1) {
      fail("{}: '{}' could be {} or {}. Write the pictures' paths in the table",
           table.path.string(), name, found[0].string(), found[1].string());
    }
    pictures.push_back(found[0]);
  }
  return pictures;
}

// Beside train.csv, a table counts only if a heading says that it holds labels.
const PictureTable* LabelTables::training_table() const {
  if (!chosen_.empty()) return tables_[0].label_columns.empty() ? nullptr : tables_.data();
  const PictureTable* found = nullptr;
  for (const Split split : {Split::train, Split::none}) {
    const bool has_train = found != nullptr;
    for (const PictureTable& table : tables_) {
      if (table.label_columns.empty() || table.split != split) continue;
      const bool headed = is_label_heading(cell_of(table.heading, table.label_columns[0]));
      if (has_train && (lenient_ || !headed)) continue;
      if (found) {
        fail("{} and {} could both hold the labels. To choose one, {}", found->path.string(),
             table.path.string(), how_to_choose(table.path));
      }
      found = &table;
    }
  }
  return found;
}

Layout::Pictures LabelTables::by_label(const PictureTable& table, size_t column,
                                       const Paths& pictures, const std::vector<Split>& splits,
                                       Split wanted) const {
  const std::string file = table.path.string();
  std::map<fs::path, std::string> labels;
  std::set<std::string> classes;
  for (size_t r = 0; r < table.rows.size(); ++r) {
    if (splits[r] != wanted) continue;
    const CsvRow& row = table.rows[r];
    const std::string& name = cell_of(row, table.picture_column);
    const std::string label = label_in(row, column);
    require(!label.empty(), "{}: '{}' has no label. Give it one, or remove its row", file, name);
    require(table.heading.empty() || row.size() <= table.heading.size(),
            "{}: the row of '{}' has more cells than the heading. Put quotes around a label that "
            "holds a '{}'",
            file, name, table.separator);
    require(table.separator != ' ' || row.size() >= table.heading.size(),
            "{}: the row of '{}' has fewer cells than the heading. Separate the cells by commas",
            file, name);
    require(
        lenient_ || printable(label) == label,
        "{}: the label of '{}' holds a line break or another control character. Remove that, or "
        "close the quote (\") that is open",
        file, name);
    const std::string& first = labels.emplace(pictures[r], label).first->second;
    require(first == label, "{}: '{}' has the labels '{}' and '{}', and may have only one", file,
            name, first, label);
    classes.insert(label);
  }
  require(!classes.contains(label_in(table.heading, column)), "{}: there is no picture '{}'", file,
          cell_of(table.heading, table.picture_column));
  refuse_two_spellings(table, classes);
  Layout::Pictures sorted;
  for (const auto& [picture, label] : labels) {
    sorted[folder_of_label_.contains(label) ? folder_of_label_.at(label) : label].push_back(
        picture);
  }
  return sorted;
}

// A table of some of the pictures in class folders may be a selection, or a mere note.
void LabelTables::require_whole_folders(const PictureTable& table, const Paths& pictures) const {
  const std::set<fs::path> listed(pictures.begin(), pictures.end());
  std::set<fs::path> levels;
  for (const fs::path& picture : pictures) levels.insert(picture.parent_path().parent_path());
  for (const fs::path& picture : index_->pictures()) {
    if (listed.contains(picture) || !levels.contains(picture.parent_path().parent_path())) continue;
    fail(
        "{} has no row for {}.\nFor only the table's pictures, {}. For the whole folders, move it "
        "away",
        table.path.string(), picture.string(), how_to_choose(table.path));
  }
}

std::optional<Layout> LabelTables::layout(bool folders_are_classes) {
  const PictureTable* table = training_table();
  if (!table) return std::nullopt;
  const Paths pictures = pictures_of(*table);
  Columns repeating = table->label_columns;
  std::erase_if(repeating,
                [&](size_t c) { return class_folders(labels_in(*table, c), pictures).empty(); });
  const bool is_meant =
      !chosen_.empty() || is_label_heading(cell_of(table->heading, table->label_columns[0]));
  if (repeating.empty() ? folders_are_classes && !is_meant : lenient_ && chosen_.empty()) {
    return std::nullopt;
  }
  const bool by_folders = !repeating.empty() && chosen_.empty();
  const size_t column = choose_label_column(*table, by_folders ? repeating : table->label_columns);
  const std::string& heading = cell_of(table->heading, column);
  if (!by_folders && !is_meant && lie_in_several_folders(pictures)) {
    fail(
        "the classes could be the pictures' folders, or the column '{}' of {}.\n"
        "For the column, {}. For the folders, move it away",
        heading.empty() ? std::to_string(column + 1) : heading, table->path.string(),
        how_to_choose(table->path));
  }
  if (by_folders && !table->split_column && split_in_name(table->path).split == Split::none) {
    require_whole_folders(*table, pictures);
  }

  // A column may split the rows, and so may the folders above the classes.
  const std::vector<std::string> labels = labels_in(*table, column);
  if (!lenient_) refuse_lone_word(*table, labels);
  const Paths folders = lenient_ ? Paths() : class_folders(labels, pictures);
  const bool numbered = std::ranges::all_of(
      labels, [](const auto& label) { return parse_integer(label).has_value(); });
  if (!lenient_ && chosen_.empty() && (!by_folders || !numbered))
    refuse_other_folders(*table, labels, pictures, how_to_choose(table->path));
  std::vector<Split> splits = table->split_column ? splits_in(*table) : std::vector<Split>();
  Split held_out = Split::none;
  for (size_t r = 0; r < pictures.size(); ++r) {
    if (!folders.empty()) folder_of_label_[labels[r]] = folders[r].filename().string();
    if (!folders.empty() && !numbered) label_of_folder_[folders[r].filename().string()] = labels[r];
    if (!table->split_column) {
      const Split split = index_->split_of((folders.empty() ? pictures : folders)[r].parent_path());
      splits.push_back(split == Split::none ? Split::train : split);
    }
    if (splits[r] != Split::train && !labels[r].empty()) held_out = std::min(held_out, splits[r]);
  }
  Layout layout;
  layout.train_source = layout.test_source = table->path;
  layout.train = by_label(*table, column, pictures, splits, Split::train);
  layout.test = by_label(*table, column, pictures, splits, held_out);
  if (layout.train.empty()) std::swap(layout.train, layout.test);
  if (layout.test.empty()) add_test_split(layout, heading);
  return layout;
}

void LabelTables::add_test_split(Layout& layout, const std::string& heading) const {
  for (const Split split : {Split::test, Split::validation}) {
    for (const PictureTable& table : tables_) {
      if (table.split != split || table.path == layout.train_source) continue;
      const Columns& columns = table.label_columns;
      const auto column = std::ranges::find_if(columns, [&](size_t c) {
        // Any column of small numbers fits numbered classes, so there the heading must fit too.
        const std::string& own = cell_of(table.heading, c);
        const bool fits = table.heading.empty() || own == heading || is_label_heading(own);
        if (fits && columns.size() == 1) return true;
        return std::ranges::any_of(labels_in(table, c), [&](const std::string& label) {
          return (layout.train.contains(label) || folder_of_label_.contains(label)) &&
                 ((fits && !table.heading.empty()) || !parse_integer(label));
        });
      });
      if (column == columns.end()) continue;
      require(layout.test.empty(), "{} and {} could both give the test pictures. Move one away",
              layout.test_source.string(), table.path.string());
      const std::vector<Split> splits(table.rows.size(), split);
      layout.test = by_label(table, *column, pictures_of(table), splits, split);
      layout.test_source = table.path;
      if (lenient_) return;
    }
    if (!layout.test.empty()) return;
  }
}

void LabelTables::explain_unused() const {
  for (const fs::path& file : files_) {
    const auto table = std::ranges::find(tables_, file, &PictureTable::path);
    if (table == tables_.end() && file != chosen_ && file.extension() == ".txt") continue;
    if (lenient_ && file != chosen_ && file.extension() == ".txt") continue;
    if (table != tables_.end() && !table->label_columns.empty()) {
      fail("{} labels test pictures, and nothing labels training pictures. To use it alone, {}",
           file.string(), how_to_choose(file));
    }
    refuse_table(file);
  }
}

}  // namespace wick::data
