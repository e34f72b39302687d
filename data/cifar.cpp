// CIFAR's binary edition. A file is a run of records: the label, then 32×32 red, green and blue
// planes. In CIFAR-100 a coarse label, which wick does not use, comes before the fine one.

#include <algorithm>
#include <map>

#include <wick/core/require.hpp>
#include <wick/data/catalog.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t side = 32;
constexpr int64_t channels = 3;
constexpr int64_t plane = side * side;

struct Edition {
  std::string name, title;
  std::vector<std::string> train_files;
  std::string test_file, class_file;
  std::vector<std::string> classes;  // when that file is absent
  int64_t label_bytes;

  int64_t record_bytes() const { return label_bytes + channels * plane; }
};

const Edition* edition_of(const fs::path& file) {
  static const std::vector<Edition> editions{
      {.name = "cifar10",
       .title = "CIFAR-10",
       .train_files = {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin",
                       "data_batch_4.bin", "data_batch_5.bin"},
       .test_file = "test_batch.bin",
       .class_file = "batches.meta.txt",
       .classes = find_published("cifar10")->classes,
       .label_bytes = 1},
      {.name = "cifar100",
       .title = "CIFAR-100",
       .train_files = {"train.bin"},
       .test_file = "test.bin",
       .class_file = "fine_label_names.txt",
       .classes = numbered_classes(100),
       .label_bytes = 2},
  };
  const std::string name = file.filename().string();
  for (const Edition& edition : editions) {
    if (name == edition.test_file || std::ranges::count(edition.train_files, name) > 0)
      return &edition;
  }
  return nullptr;
}

int64_t count_records(const FileTree& tree, const fs::path& file, const Edition& edition) {
  require(tree.has(file),
          "{0} is missing. Get the whole of {1} with `wick data get {2}`, and then give {2} as the "
          "data",
          file.string(), edition.title, edition.name);
  const int64_t size = tree.size(file);
  const int64_t record = edition.record_bytes();
  require(size > 0, "{} is empty", file.string());
  require(size % record == 0,
          "{} is truncated or not a {} batch: it ends {} bytes into record {}, and a record has {}",
          file.string(), edition.title, size % record, size / record + 1, record);
  return size / record;
}

Dataset read_batches(const FileTree& tree, const fs::path& folder,
                     const std::vector<std::string>& files, const Edition& edition) {
  std::vector<int64_t> counts;
  int64_t total = 0;
  for (const std::string& file : files) {
    total += counts.emplace_back(count_records(tree, folder / file, edition));
  }
  Dataset dataset = allocate_dataset({total, side, side, channels});
  uint8_t* pixel = dataset.images.mutable_data<uint8_t>().data();
  int64_t* label = dataset.labels.mutable_data<int64_t>().data();

  for (size_t f = 0; f < files.size(); ++f) {
    const fs::path file = folder / files[f];
    const std::string bytes = tree.read(file, max_unpacked_bytes);
    require(std::ssize(bytes) == counts[f] * edition.record_bytes(),
            "{} changed while it was being read", file.string());
    for (int64_t r = 0; r < counts[f]; ++r, ++label) {
      const char* planes = bytes.data() + r * edition.record_bytes() + edition.label_bytes;
      *label = static_cast<uint8_t>(planes[-1]);
      if (*label >= std::ssize(edition.classes)) {
        fail("{}: record {} has the label {}, which is out of range for {} classes", file.string(),
             r + 1, *label, edition.classes.size());
      }
      for (int64_t p = 0; p < plane; ++p) {
        for (int64_t c = 0; c < channels; ++c) *pixel++ = planes[c * plane + p];
      }
    }
  }
  return dataset;
}

// A file may hold any number of records. But in the publisher's own folder, beside files of the
// published size, a shorter one has been cut.
void refuse_cut_file(const FileTree& tree, const fs::path& folder, const Edition& edition) {
  const PublishedData& published = *find_published(edition.name);
  if (folder.filename() != published.folder) return;
  std::map<fs::path, int64_t> expected{{folder / edition.test_file, published.test_images}};
  for (const std::string& file : edition.train_files) {
    expected[folder / file] = published.train_images / std::ssize(edition.train_files);
  }
  const auto is_whole = [&](const auto& file) {
    return count_records(tree, file.first, edition) >= file.second;
  };
  const auto cut = std::ranges::find_if_not(expected, is_whole);
  if (cut == expected.end() || std::ranges::none_of(expected, is_whole)) return;
  fail(
      "{0} is truncated: it has {1} of its {2} images.\n"
      "Get the whole with `wick data get {3}`, and then give {3} as the data.\n"
      "To use it as it is, rename its folder.",
      cut->first.string(), count_records(tree, cut->first, edition), cut->second, edition.name);
}

}  // namespace

bool is_cifar_file(const fs::path& file) { return edition_of(file) != nullptr; }

DataSplits read_cifar(const FileTree& tree, const fs::path& folder, bool checks_files) {
  const auto files = tree.list(folder).files;
  const auto batch = std::ranges::find_if(files, is_cifar_file);
  require(batch != files.end(), "{} holds no CIFAR batch", folder.string());
  Edition edition = *edition_of(*batch);
  if (checks_files) refuse_cut_file(tree, folder, edition);
  const size_t usual_classes = edition.classes.size();
  const fs::path names = folder / edition.class_file;
  if (tree.has(names)) {
    edition.classes = parse_class_names(tree.read(names, max_class_file_bytes), names.string());
  }
  DataSplits data;
  data.name = edition.name;
  data.classes = edition.classes;
  data.train = read_batches(tree, folder, edition.train_files, edition);
  data.test = read_batches(tree, folder, {edition.test_file}, edition);
  if (checks_files && data.classes.size() != usual_classes) refuse_heading(data, names);
  return data;
}

}  // namespace wick::data
