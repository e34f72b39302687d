// IDX, the format of MNIST and its relatives. A file is two zero bytes, the elements' type, the
// number of axes, each axis's size in four big-endian bytes, and the elements.

#include <algorithm>
#include <cstring>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

struct Array {
  std::string file;
  Shape shape;
  std::string elements;
};

Array read_array(const FileTree& tree, const fs::path& path) {
  constexpr char unsigned_bytes = 8;
  const std::string file = path.string();
  std::string bytes = gunzip(tree.read(path, max_unpacked_bytes), file);
  require(!bytes.empty(), "{} is empty", file);
  require(bytes.size() >= 4, "{} is truncated: it ends inside its header", file);
  require(bytes[0] == 0 && bytes[1] == 0, "{} is {}not an IDX file", file,
          bytes[0] == '<' ? "a web page, " : "");
  require(bytes[2] == unsigned_bytes, "{} holds elements of type {:#04x}, and wick reads only 0x08",
          file, static_cast<uint8_t>(bytes[2]));

  Shape shape(static_cast<uint8_t>(bytes[3]));
  require(!shape.empty() && shape.size() <= 4, "{} claims {} axes", file, shape.size());
  const size_t header = 4 + 4 * shape.size();
  require(bytes.size() >= header, "{} is truncated: it ends inside its header", file);
  double claimed = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const uint8_t digit : bytes.substr(4 + 4 * axis, 4))
      shape[axis] = 256 * shape[axis] + digit;
    claimed *= static_cast<double>(shape[axis]);
  }
  bytes.erase(0, header);
  const auto held = static_cast<double>(bytes.size());
  require(claimed > 0, "{} is empty: its shape is {}", file, shape);
  require(claimed == held, "{} is {}: its header claims the shape {}, or {}, and {} bytes follow",
          file, claimed > held ? "truncated" : "damaged", shape, format_bytes(claimed),
          bytes.size());
  return {file, shape, std::move(bytes)};
}

fs::path find_file(const std::vector<fs::path>& files, bool train, const std::string& kind) {
  fs::path found;
  for (const fs::path& file : files) {
    const std::string name = lower_case(file.filename().string());
    const auto has = [&](const std::string& word) { return name.find(word) != std::string::npos; };
    if (!has(kind) || !(train ? has("train") : has("t10k") || has("test"))) continue;
    // torchvision keeps each file both plain and gzipped, and the plain one sorts first.
    if (file == found.string() + ".gz") continue;
    require(found.empty(), "{} and {} could both be the {}. Keep one data set in a folder",
            found.string(), file.string(), kind);
    found = file;
  }
  require(!found.empty(), "{} is missing {}-{}-idx{}-ubyte, plain or gzipped",
          files[0].parent_path().string(), train ? "train" : "t10k", kind,
          kind == "images" ? 3 : 1);
  return found;
}

Dataset read_split(const FileTree& tree, const fs::path& image_file, const fs::path& label_file) {
  Array images = read_array(tree, image_file);
  const Array labels = read_array(tree, label_file);
  if (images.shape.size() == 3) images.shape.push_back(1);
  require(images.shape.size() == 4 && (images.shape[3] == 1 || images.shape[3] == 3),
          "{} has the shape {}, which is not that of grey or colour images", images.file,
          images.shape);
  require(labels.shape == Shape{images.shape[0]}, "{} holds {} images, but {} holds {} labels",
          images.file, images.shape[0], labels.file, labels.elements.size());

  Dataset dataset = allocate_dataset(images.shape);
  std::memcpy(dataset.images.mutable_data<uint8_t>().data(), images.elements.data(),
              images.elements.size());
  std::ranges::transform(labels.elements, dataset.labels.mutable_data<int64_t>().begin(),
                         [](uint8_t label) { return label; });
  return dataset;
}

void check_labels(const Dataset& dataset, const fs::path& file, int64_t classes) {
  const auto labels = dataset.labels.data<int64_t>();
  const auto largest = std::ranges::max_element(labels);
  require(*largest < classes, "{}: image {} has the label {}, which is out of range for {} classes",
          file.string(), largest - labels.begin() + 1, *largest, classes);
}

// Without names, the training labels say how many classes there are. They may start at 1, and a
// subset may lack some, but a label that leaves most classes empty is damage.
int64_t count_classes(const Dataset& train) {
  const auto labels = train.labels.data<int64_t>();
  const std::set<int64_t> distinct(labels.begin(), labels.end());
  const int64_t plausible = std::max<int64_t>(2 * std::ssize(distinct), 10);
  const auto beyond = distinct.lower_bound(plausible);
  return beyond == distinct.begin() ? plausible : *std::prev(beyond) + 1;
}

// What comes before the split in a file's name: "emnist-letters" in emnist-letters-train-images.
std::string set_of(const fs::path& file) {
  const std::string name = lower_case(file.filename().string());
  std::string set =
      name.substr(0, std::min({name.find("train"), name.find("t10k"), name.find("test")}));
  if (set.ends_with('-') || set.ends_with('_')) set.pop_back();
  return set;
}

// Returns the name of the data set whose files remain.
std::string keep_one_set(std::vector<fs::path>& files, const fs::path& chosen) {
  std::map<std::string, std::string> sets;  // with a file of each
  for (const fs::path& file : files) {
    const std::string name = lower_case(file.filename().string());
    if (name.find("train") != std::string::npos && name.find("images") != std::string::npos) {
      sets.emplace(set_of(file), file.string());
    }
  }
  if (sets.size() < 2) return set_of(files[0]);
  std::string set = set_of(chosen);
  if (chosen.empty() || !sets.contains(set)) {
    std::string choices;
    for (const auto& [name, file] : sets) choices += "\n" + file;
    fail("{} holds several data sets. Give one of these files, out of any archive:{}",
         files[0].parent_path().string(), choices);
  }
  std::erase_if(files, [&](const fs::path& file) { return set_of(file) != set; });
  return set;
}

// EMNIST stores each image column by column, and counts its letters from 1.
void straighten_emnist(Dataset& dataset, const std::string& set, const fs::path& label_file) {
  const int64_t size = dataset.images.size(1);
  require(dataset.images.size(2) == size && dataset.images.size(3) == 1,
          "{} is named like EMNIST, but its images are not grey squares", label_file.string());
  uint8_t* image = dataset.images.mutable_data<uint8_t>().data();
  for (int64_t& label : dataset.labels.mutable_data<int64_t>()) {
    for (int64_t y = 0; y < size; ++y) {
      for (int64_t x = 0; x < y; ++x) std::swap(image[y * size + x], image[x * size + y]);
    }
    image += size * size;
    if (set == "emnist-letters") --label;
    require(label >= 0, "{} has the label 0, and EMNIST's letters count from 1",
            label_file.string());
  }
}

// A character for each class. Empty for the sets of digits, which numbers name well.
std::string emnist_classes(const std::string& set) {
  const std::string small = "abcdefghijklmnopqrstuvwxyz";
  const std::string digits_and_capitals = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (set == "emnist-byclass") return digits_and_capitals + small;
  // The other small letters look like their capitals, and are merged with them.
  if (set == "emnist-balanced" || set == "emnist-bymerge")
    return digits_and_capitals + "abdefghnqrt";
  return set == "emnist-letters" ? small : "";
}

}  // namespace

// Such as train-images-idx3-ubyte.gz, or t10k-labels.idx1-ubyte as some unpackers rename it.
bool is_idx_file(const fs::path& file) {
  const std::string name = lower_case(file.filename().string());
  return name.find("idx") != std::string::npos &&
         (name.ends_with("ubyte") || name.ends_with("ubyte.gz"));
}

DataSplits read_idx(const FileTree& tree, const fs::path& folder, const fs::path& chosen,
                    bool checks_files) {
  std::vector<fs::path> files;
  std::ranges::copy_if(tree.list(folder).files, std::back_inserter(files), is_idx_file);
  require(!files.empty(), "{} holds no IDX file", folder.string());
  const std::string set = keep_one_set(files, chosen);

  const fs::path train_labels = find_file(files, true, "labels");
  const fs::path test_labels = find_file(files, false, "labels");
  const fs::path test_images = find_file(files, false, "images");
  DataSplits data;
  data.train = read_split(tree, find_file(files, true, "images"), train_labels);
  data.test = read_split(tree, test_images, test_labels);
  const Shape& train = data.train.images.shape();
  const Shape& test = data.test.images.shape();
  require(std::equal(train.begin() + 1, train.end(), test.begin() + 1),
          "{} has the shape {}, which does not match the training images' {}", test_images.string(),
          test, train);

  const bool emnist = checks_files && set.starts_with("emnist");
  if (emnist) {
    data.name = set;
    straighten_emnist(data.train, set, train_labels);
    straighten_emnist(data.test, set, test_labels);
  }

  // Debian's folder and wick's own are fashion-mnist, and torchvision's is FashionMNIST/raw.
  const fs::path named = folder.filename() == "raw" ? folder.parent_path() : folder;
  const std::string name = lower_case(named.filename().string());
  const fs::path names = folder / "classes.txt";
  if (tree.has(names)) {
    data.classes = in_order_of_labels(
        parse_class_names(tree.read(names, max_class_file_bytes), names.string()));
  } else if (emnist && !emnist_classes(set).empty()) {
    for (const char character : emnist_classes(set)) data.classes.emplace_back(1, character);
  } else if (name == "fashion-mnist" || name == "fashionmnist" || name == "fashion_mnist") {
    data.name = "fashion-mnist";
    data.classes = find_published(data.name)->classes;
  } else {
    data.classes = numbered_classes(count_classes(data.train));
  }
  check_labels(data.train, train_labels, std::ssize(data.classes));
  check_labels(data.test, test_labels, std::ssize(data.classes));
  if (checks_files && tree.has(names)) refuse_heading(data, names);
  return data;
}

}  // namespace wick::data
