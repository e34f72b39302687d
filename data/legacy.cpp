#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/legacy.hpp>

namespace wick::data {
namespace {

// The first of these names that belongs to a folder of folders, or null.
const Folder* folder_named(const Folder& parent, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const Folder& folder : parent.folders) {
      if (lower_case(folder.name()) == name && !folder.folders.empty()) return &folder;
    }
  }
  return nullptr;
}

}  // namespace

Layout find_layout_by_names(const Folder& root) {
  const Folder& top = unwrap(root);
  const Folder* train = folder_named(top, {"train", "training"});
  const Folder* test = folder_named(top, {"test", "testing", "val", "valid", "validation"});
  const Folder& classes = train ? *train : (test ? *test : top);
  require(!classes.folders.empty(), "{} holds no folders of pictures", classes.path.string());
  Layout layout;
  layout.train_source = classes.path;
  for (const Folder& folder : classes.folders) layout.train[folder.name()] = folder.all_pictures();
  for (const auto& [name, files] : layout.train) layout.classes.push_back(name);
  if (!train || !test) return layout;
  layout.test_source = test->path;
  for (const Folder& folder : test->folders) layout.test[folder.name()] = folder.all_pictures();
  return layout;
}

}  // namespace wick::data
