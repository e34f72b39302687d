// The part of LabelTables that splits a layout by further tables, such as test.txt.

#include <algorithm>
#include <map>

#include <wick/core/require.hpp>
#include <wick/data/label_table.hpp>

namespace wick::data {

namespace fs = std::filesystem;

// Kaggle's test.csv has the columns of its train.csv, but for the labels.
void LabelTables::refuse_unknown_columns(const PictureTable& table) const {
  const PictureTable* training = training_table();
  for (const size_t c : table.label_columns) {
    const std::string& heading = cell_of(table.heading, c);
    require(
        training && !heading.empty() && std::ranges::count(training->heading, heading) > 0,
        "column {} of {} may hold the test pictures' labels. If so, give it the heading 'label'. "
        "If not, move the file away",
        c + 1, table.path.string());
  }
}

// A table may number the classes that folders name, but must sort the pictures as they do.
void LabelTables::require_agreement(const PictureTable& table, const Layout& layout) const {
  if (table.label_columns.size() != 1) return;
  const size_t column = table.label_columns[0];
  if (!is_label_heading(cell_of(table.heading, column)) && table.path != layout.test_source) return;
  std::map<fs::path, std::string> class_of;
  for (const Layout::Pictures* split : {&layout.test, &layout.train}) {
    for (const auto& [name, files] : *split) {
      for (const fs::path& file : files) class_of[file] = name;
    }
  }
  std::map<std::string, std::string> class_by_label = folder_of_label_;
  for (const auto& [name, files] : layout.train) class_by_label.emplace(name, name);
  for (const CsvRow& row : table.rows) {
    const Paths found = index_->find(cell_of(row, table.picture_column), table.path);
    const std::string label = label_in(row, column);
    if (found.size() != 1 || label.empty() || !class_of.contains(found[0])) continue;
    const std::string& name = class_of[found[0]];
    require(class_by_label.emplace(label, name).first->second == name,
            "{} labels {} as '{}', but elsewhere it is in the class '{}'. Correct one of them, or "
            "move the table away",
            table.path.string(), found[0].string(), label, name);
  }
}

void LabelTables::apply_splits(Layout& layout) const {
  std::map<fs::path, Split> marks;  // none, unless a table says otherwise
  for (const auto& [name, files] : layout.train) {
    for (const fs::path& file : files) marks[file] = Split::none;
  }
  std::map<Split, fs::path> sources;
  for (const PictureTable& table : tables_) {
    const SplitName name = split_named(table.path.stem().string());
    if (table.path == layout.train_source) continue;
    require_agreement(table, layout);
    if (!table.split_column && name.split == Split::none) continue;
    const bool applies = std::ranges::any_of(table.rows, [&](const CsvRow& row) {
      const Paths found = index_->find(cell_of(row, table.picture_column), table.path);
      return !found.empty() && marks.contains(found[0]);
    });
    if (!applies && name.is_held_out() && layout.test.empty()) refuse_unknown_columns(table);
    if (!applies) continue;
    const Paths pictures = pictures_of(table);
    const std::vector<Split> splits =
        table.split_column ? splits_in(table) : std::vector(pictures.size(), name.split);
    for (size_t r = 0; r < pictures.size(); ++r) {
      const auto mark = marks.find(pictures[r]);
      if (mark == marks.end()) continue;
      const fs::path& first = sources.emplace(splits[r], table.path).first->second;
      if (first != table.path) {
        fail("{} and {} could both give the same split. Move one away", first.string(),
             table.path.string());
      }
      // A picture that is listed for training and for testing is held out.
      if (mark->second != Split::test &&
          (mark->second == Split::none || splits[r] != Split::train)) {
        mark->second = splits[r];
      }
    }
    layout.other_sources.push_back(table.path);
  }

  const auto held_out = layout.test.empty() ? sources.upper_bound(Split::train) : sources.end();
  if (held_out != sources.end()) layout.test_source = held_out->second;
  const Split trained = sources.contains(Split::train) ? Split::train : Split::none;
  Layout::Pictures train;
  for (const auto& [name, files] : layout.train) {
    for (const fs::path& file : files) {
      const Split split = marks[file];
      if (held_out != sources.end() && split == held_out->first) layout.test[name].push_back(file);
      if (split == trained) train[name].push_back(file);
    }
  }
  if (layout.test == layout.train) {
    layout.test.clear();  // a test split that is given alone
  } else {
    if (train.empty())
      fail("{} leaves no picture of {} for training. Move it away",
           sources.rbegin()->second.string(), layout.train_source.string());
    layout.train = std::move(train);
  }
}

}  // namespace wick::data
