// Pictures in a folder for each class: root/cat/1.png, or root/train/cat/1.png beside
// root/test/cat/2.png. The tree's shape says which: folders that hold the same inner folders are
// not classes. Their names only say which split is which.

#include <algorithm>
#include <set>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/label_table.hpp>
#include <wick/data/layout.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

SplitName split_of(const Folder& folder) { return split_named(folder.name()); }
bool is_unnamed(const Folder& folder) { return split_of(folder).split == Split::none; }
bool is_sorted_into_classes(const Folder& folder) { return unwrap(folder).folders.size() >= 2; }

Layout::Pictures pictures_by_folder(const Folder& parent) {
  Layout::Pictures pictures;
  for (const Folder& folder : parent.folders) pictures[folder.name()] = folder.all_pictures();
  return pictures;
}

std::vector<std::string> classes_of(const Layout::Pictures& pictures) {
  std::vector<std::string> classes;
  for (const auto& [name, files] : pictures) classes.push_back(name);
  return classes;
}

Layout layout_of_folders(const Folder& parent) {
  require(!parent.folders.empty(),
          "{} holds no data that wick knows: CIFAR binaries, IDX files, pictures with a CSV of "
          "their labels, or a folder of pictures for each class, such as {}",
          parent.path.string(), (parent.path / "cat" / "1.jpg").string());
  Layout layout;
  layout.train = pictures_by_folder(parent);
  layout.classes = classes_of(layout.train);
  layout.train_source = parent.path;
  return layout;
}

// A classes.txt that names folders beside it settles that they are the classes, and their order.
std::optional<Layout> layout_of_listed_folders(const FileTree& tree, const Folder& parent) {
  const fs::path file = parent.path / "classes.txt";
  if (!tree.has(file) || parent.folders.empty()) return std::nullopt;
  Layout layout = layout_of_folders(parent);
  layout.classes = parse_class_names(tree.read(file, max_class_file_bytes), file.string());
  Layout::Pictures listed;
  for (const std::string& name : layout.classes) {
    if (!listed.insert(layout.train.extract(name)).inserted) return std::nullopt;
  }
  layout.train = std::move(listed);
  return layout;
}

std::string how_to_list_classes(const Folder& parent) {
  return fmt::format("If the folders in {} are the classes, name each on a line of {}",
                     parent.path.string(), (parent.path / "classes.txt").string());
}

// Such as shop/mug beside webcam/mug, or test/mug beside mug.
void refuse_classes_further_down(const Folder& parent) {
  std::map<std::string, std::vector<const Folder*>> holders;
  size_t inner_folders = 0;
  for (const Folder& folder : parent.folders) {
    holders[folder.name()].push_back(&parent);
    if (!is_sorted_into_classes(folder)) continue;
    for (const Folder& inner : unwrap(folder).folders) {
      if (inner.name() != folder.name()) holders[inner.name()].push_back(&folder);
      ++inner_folders;
    }
  }
  std::erase_if(holders, [](const auto& named) { return named.second.size() < 2; });
  size_t repeated = 0;
  for (const auto& [name, folders] : holders) repeated += folders.size();
  if (holders.size() < 2 || 2 * repeated < inner_folders) return;
  const auto& [name, folders] = *holders.begin();
  fail(
      "{} and {} both hold a folder '{}', so it is unclear which folders are the classes.\n"
      "If the inner ones are, give a folder that holds only them, or name the splits train and "
      "test.\n{}",
      folders[0]->path.string(), folders[1]->path.string(), name, how_to_list_classes(parent));
}

// A network would otherwise learn to tell training pictures from test pictures.
void refuse_splits_as_classes(const Folder& parent) {
  constexpr size_t most_splits = 4;
  const bool has_train = std::ranges::any_of(
      parent.folders, [](const Folder& f) { return split_of(f).split == Split::train; });
  for (const Folder& folder : parent.folders) {
    const SplitName name = split_of(folder);
    if (!name.is_held_out()) continue;
    // The class "valid" is common beside "invalid".
    const bool unmistakable = name.plain && lower_case(folder.name()) != "valid";
    require(!unmistakable && !(has_train && parent.folders.size() <= most_splits),
            "{} looks like a split rather than a class.\nGive each split a folder for every class, "
            "as in train/cat/1.jpg, or put a CSV of the pictures' labels beside the splits.\n{}",
            folder.path.string(), how_to_list_classes(parent));
  }
}

void refuse_lost_classes(const FileTree& tree, const Folder& parent) {
  for (const Folder& folder : parent.without_pictures) {
    fail("{} is taken for the class '{}', but holds no pictures. Fill it, or move it away",
         folder.path.string(), folder.name());
  }
  for (const fs::path& folder : parent.hidden_folders) {
    require(std::ranges::none_of(tree.list(folder).files, is_picture_name),
            "{} holds pictures, but its name hides it. If it is a class, remove the dot from its "
            "name. If not, move it away",
            folder.string());
  }
}

// Numbers go in order of size, so that the class "10" has the label 10.
void order_numbers(std::vector<std::string>& classes) {
  const auto number = [](const std::string& name) { return parse_integer(name); };
  if (std::ranges::all_of(classes, [&](const auto& name) { return number(name).has_value(); })) {
    std::ranges::stable_sort(classes, {}, number);
  }
}

Layout layout_of_classes(const FileTree& tree, const Folder& parent) {
  if (auto listed = layout_of_listed_folders(tree, parent)) return *listed;
  Layout layout = layout_of_folders(parent);
  refuse_lost_classes(tree, parent);
  refuse_classes_further_down(parent);
  order_numbers(layout.classes);
  return layout;
}

// The one with the best name among the folders that qualify, or null.
template <class Qualifies>
const Folder* choose_split(const Folder& parent, const Qualifies& qualifies) {
  std::multimap<std::pair<Split, bool>, const Folder*> ranked;
  for (const Folder& folder : parent.folders) {
    const SplitName name = split_of(folder);
    if (qualifies(folder, name)) ranked.emplace(std::pair(name.split, !name.plain), &folder);
  }
  if (ranked.empty()) return nullptr;
  const auto [rank, best] = *ranked.begin();
  if (ranked.count(rank) == 1) return best;
  fail("{} and {} could be the same split. Move one away, or name the splits train and test",
       best->path.string(), std::next(ranked.begin())->second->path.string());
}

// A folder that is called train may be a class of vehicles.
const Folder* find_training_folder(const Folder& parent) {
  const auto unnamed = std::ranges::count_if(parent.folders, is_unnamed);
  return choose_split(parent, [&](const Folder& folder, SplitName name) {
    if (name.split != Split::train || folder.folders.empty()) return false;
    if (!is_sorted_into_classes(folder)) return unnamed == 0;
    return name.plain || 2 * unnamed < std::ssize(parent.folders);
  });
}

// The level of `folder` that has folders for some of the classes, or null.
const Folder* find_classes(const Folder& folder, const Layout::Pictures& classes) {
  for (const Folder& inner : folder.folders) {
    if (classes.contains(inner.name())) return &folder;
  }
  return folder.folders.size() == 1 ? find_classes(folder.folders[0], classes) : nullptr;
}

void add_test_folder(Layout& layout, const Folder& parent) {
  const Folder* test = choose_split(parent, [&](const Folder& folder, SplitName name) {
    return name.is_held_out() && find_classes(folder, layout.train);
  });
  if (!test) return;
  const Folder& level = *find_classes(*test, layout.train);
  layout.test = pictures_by_folder(level);
  layout.test_source = level.path;
}

Layout layout_of_splits(const FileTree& tree, const Folder& parent, const Folder& train,
                        const LabelTables& tables) {
  Layout layout = layout_of_classes(tree, unwrap(train));
  add_test_folder(layout, parent);
  if (layout.test.empty()) tables.add_test_split(layout);
  if (!layout.test.empty()) return layout;

  for (const Folder& other : parent.folders) {
    if (&other == &train) continue;
    require(!is_unnamed(other),
            "{0} looks like a training split, but {1} does not look like a test split.\n"
            "Give {0} alone, or name the test split test.\n{2}",
            train.path.string(), other.path.string(), how_to_list_classes(parent));
    require(!split_of(other).is_held_out() || !is_sorted_into_classes(other),
            "the folders in {0} have other names than the classes in {1}. Rename them, or give {1} "
            "alone",
            other.path.string(), train.path.string());
  }
  return layout;
}

Layout layout_of_tree(const FileTree& tree, const Folder& top, const LabelTables& tables) {
  if (const Folder* train = find_training_folder(top)) {
    return layout_of_splits(tree, top, *train, tables);
  }
  if (std::ranges::all_of(top.folders, [](const Folder& f) { return split_of(f).is_held_out(); })) {
    const Folder* test =
        choose_split(top, [](const Folder& f, SplitName) { return is_sorted_into_classes(f); });
    if (test) return layout_of_classes(tree, unwrap(*test));
  }
  // What is left can be classes only if they are several, and not just train and test.
  if (top.folders.size() < 2 || std::ranges::none_of(top.folders, is_unnamed)) {
    tables.explain_unused();
  }
  if (top.folders.size() > 1) refuse_splits_as_classes(top);
  return layout_of_classes(tree, top);
}

void sort_classes(Layout& layout) {
  layout.classes = classes_of(layout.train);
  order_numbers(layout.classes);
}

void rename_classes(Layout& layout, const std::map<std::string, std::string>& names) {
  for (Layout::Pictures* split : {&layout.train, &layout.test}) {
    Layout::Pictures renamed;
    for (auto& [name, files] : *split) {
      const std::string& new_name = names.contains(name) ? names.at(name) : name;
      require(renamed.emplace(new_name, std::move(files)).second,
              "{} has two classes that are both '{}'", layout.train_source.string(), new_name);
    }
    *split = std::move(renamed);
  }
}

// The file either picks classes by their names, or names those that are numbered from 0 or 1.
void apply_class_file(const FileTree& tree, const fs::path& file, Layout& layout) {
  std::vector<std::string> names =
      parse_class_names(tree.read(file, max_class_file_bytes), file.string());
  const auto unknown = std::ranges::find_if(
      names, [&](const std::string& name) { return !layout.train.contains(name); });
  if (unknown != names.end()) {
    const std::vector<std::string> ordered = in_order_of_labels(names);
    const int64_t first = parse_integer(layout.classes.front()) == 1 ? 1 : 0;
    std::map<std::string, std::string> by_number;
    for (const std::string& name : layout.classes) {
      const int64_t number = parse_integer(name).value_or(-1);
      require(number >= first && number - first < std::ssize(names),
              "{} names the class '{}', which {} lacks. Give both the same names, or move the "
              "first away",
              file.string(), *unknown, layout.train_source.string());
      by_number[name] = ordered[number - first];
    }
    require(by_number.size() == names.size(),
            "{} has {} lines, and {} has {} classes. Write each class's name on a line, without a "
            "heading, or move the first away",
            file.string(), names.size(), layout.train_source.string(), by_number.size());
    rename_classes(layout, by_number);
    names = ordered;
  }
  const std::set<std::string> named(names.begin(), names.end());
  for (const std::string& name : layout.classes) {
    if (named.contains(name)) continue;
    layout.train.erase(name);
    layout.test.erase(name);
  }
  layout.classes = std::move(names);
  layout.other_sources.push_back(file);
}

Layout layout_of_root(const FileTree& tree, const Folder& root, const fs::path& table,
                      bool lenient) {
  const Folder& top = unwrap(root);
  const std::optional<Layout> listed =
      table.empty() ? layout_of_listed_folders(tree, top) : std::nullopt;
  if (listed && lenient) return *listed;

  LabelTables tables(tree, root, table, lenient);
  const std::optional<Layout> labelled = tables.layout(listed.has_value());
  Layout layout = labelled.value_or(listed.value_or(Layout()));
  if (!labelled && !listed) layout = layout_of_tree(tree, top, tables);
  if (labelled) sort_classes(layout);
  if (lenient) return layout;

  require(!layout.train.empty(), "{} has no picture with a label", layout.train_source.string());
  if (labelled && layout.test.empty()) add_test_folder(layout, top);
  if (!labelled && layout.test.empty()) tables.add_test_split(layout);
  tables.apply_splits(layout);
  rename_classes(layout, tables.new_names());
  if (labelled) sort_classes(layout);
  std::erase_if(layout.classes, [&](const auto& name) { return !layout.train.contains(name); });
  if (!tables.class_file().empty()) apply_class_file(tree, tables.class_file(), layout);
  return layout;
}

}  // namespace

Layout find_layout(const FileTree& tree, const Folder& root, const fs::path& table,
                   bool lenient) try {
  if (root.pictures.empty() && root.folders.empty()) {
    for (const fs::path& file : tree.files_below(root.path)) {
      refuse_parquet(file);
      require(file.extension() != ".npz", "{} holds no pictures. Give {} itself as the data",
              root.path.string(), file.string());
    }
  }
  Layout layout = layout_of_root(tree, root, table, lenient);
  for (const auto& [name, files] : layout.test) {
    require(layout.train.contains(name),
            "the class '{}' is in {} but not among the training classes of {}", name,
            layout.test_source.string(), layout.train_source.string());
  }
  return layout;
} catch (const Error& error) {
  if (tree.on_disk()) throw;
  fail("{}.\nFirst unpack {}", error.what(), root.path.string());
}

}  // namespace wick::data
