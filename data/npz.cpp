// A .npy file is "\x93NUMPY", two bytes of version, the header's length, the header and the
// elements. The header is a Python literal: {'descr': '|u1', 'fortran_order': False, 'shape':
// (60000, 28, 28), }

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>
#include <sstream>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

struct NumpyType {
  size_t size;
  double (*read)(const char* bytes);
};

template <class T>
constexpr NumpyType numpy_type{sizeof(T), [](const char* bytes) {
                                 T value;
                                 std::memcpy(&value, bytes, sizeof value);
                                 return static_cast<double>(value);
                               }};

const std::map<std::string, NumpyType> numpy_types{
    {"|b1", numpy_type<uint8_t>},  {"|u1", numpy_type<uint8_t>},  {"|i1", numpy_type<int8_t>},
    {"<u2", numpy_type<uint16_t>}, {"<i2", numpy_type<int16_t>},  {"<u4", numpy_type<uint32_t>},
    {"<i4", numpy_type<int32_t>},  {"<u8", numpy_type<uint64_t>}, {"<i8", numpy_type<int64_t>},
    {"<f4", numpy_type<float>},    {"<f8", numpy_type<double>}};

struct NumpyArray {
  std::string file, type;
  Shape shape;
  std::string elements;
};

// What stands between `open` and `close`, after `key`.
std::string header_value(const std::string& header, const char* key, char open, char close) {
  const size_t start = header.find(open, header.find(':', header.find(key)));
  if (start == std::string::npos) return "";
  return header.substr(start + 1, header.find(close, start + 1) - start - 1);
}

NumpyArray read_npy(const FileTree& tree, const fs::path& path) {
  const std::string file = path.string();
  std::string bytes = tree.read(path, max_unpacked_bytes);
  require(bytes.starts_with("\x93NUMPY") && bytes.size() > 12, "{} is not a NumPy array", file);
  const size_t start = bytes[6] == 1 ? 10 : 12;
  size_t length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  const std::string header = bytes.substr(start, length);
  bytes.erase(0, start + length);

  const std::string type = header_value(header, "'descr'", '\'', '\'');
  require(numpy_types.contains(type),
          "{} holds elements of the type '{:.20}'. Save images as uint8, and labels as int64", file,
          type);
  require(header_value(header, "'fortran_order'", ' ', ',') == "False",
          "{} is in Fortran's order. Save numpy.ascontiguousarray of it", file);
  Shape shape;
  auto claimed = static_cast<double>(numpy_types.at(type).size);
  std::istringstream sizes(header_value(header, "'shape'", '(', ')'));
  for (std::string size; std::getline(sizes, size, ',');) {
    std::erase_if(size, [](char c) { return c == ' ' || c == 'L'; });  // Python 2 wrote 28L
    shape.push_back(std::max<int64_t>(parse_integer(size).value_or(0), 0));
    claimed *= static_cast<double>(shape.back());
  }
  require(!shape.empty() && claimed > 0, "{} is empty: its shape is {}", file, shape);
  require(claimed == static_cast<double>(bytes.size()),
          "{} is truncated or damaged: its header claims the shape {}, or {}, and {} bytes follow",
          file, shape, format_bytes(claimed), bytes.size());
  return {file, type, shape, std::move(bytes)};
}

// A row is a class's number, or a 0 for each class but a 1 for the image's own.
int64_t label_of(const NumpyArray& labels, int64_t image) {
  const NumpyType& type = numpy_types.at(labels.type);
  std::vector<double> row(labels.shape.size() == 2 ? labels.shape[1] : 1);
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = type.read(&labels.elements[(image * row.size() + i) * type.size]);
  }
  if (row.size() == 1) {
    require(row[0] >= 0 && row[0] < 1e9 && row[0] == std::floor(row[0]),
            "{}: image {} has the label {}, and classes are numbered 0, 1, 2, …", labels.file,
            image, row[0]);
    return static_cast<int64_t>(row[0]);
  }
  const auto one = std::ranges::find(row, 1.0);
  require(one != row.end() && std::ranges::count(row, 0.0) == std::ssize(row) - 1,
          "{} has a column for each class, but image {} is not in exactly one. wick takes one "
          "label for each image",
          labels.file, image);
  return one - row.begin();
}

Dataset read_numpy_split(const FileTree& tree, const fs::path& image_file,
                         const fs::path& label_file) {
  NumpyArray images = read_npy(tree, image_file);
  const NumpyArray labels = read_npy(tree, label_file);
  require(
      images.type == "|u1",
      "{} holds elements of the type '{}'. Scale them to run from 0 to 255, and save them as uint8",
      images.file, images.type);
  if (images.shape.size() == 3) images.shape.push_back(1);
  require(images.shape.size() == 4 && (images.shape[3] == 1 || images.shape[3] == 3),
          "{} has the shape {}. Save grey images as (N, H, W), and colour ones as (N, H, W, 3)",
          images.file, images.shape);
  require(labels.shape.size() <= 2 && labels.shape[0] == images.shape[0],
          "{} holds {} images, but {} has the shape {}", images.file, images.shape[0], labels.file,
          labels.shape);

  Dataset dataset = allocate_dataset(images.shape);
  std::ranges::copy(images.elements, dataset.images.mutable_data<uint8_t>().begin());
  int64_t image = 0;
  for (int64_t& label : dataset.labels.mutable_data<int64_t>()) label = label_of(labels, image++);
  return dataset;
}

}  // namespace

bool holds_numpy_arrays(const FileTree& tree, const fs::path& folder) {
  const FileTree::Listing listing = tree.list(folder);
  return listing.folders.empty() && std::ranges::none_of(listing.files, is_picture_name) &&
         std::ranges::count(listing.files, fs::path(".npy"), &fs::path::extension) > 0;
}

DataSplits read_numpy_arrays(const FileTree& tree, const fs::path& folder) {
  std::map<std::string, fs::path> unread;
  for (const fs::path& file : tree.list(folder).files) {
    if (file.extension() == ".npy") unread[lower_case(file.stem().string())] = file;
  }
  const auto read_first_of = [&](const std::vector<std::string>& splits) {
    for (const std::string& split : splits) {
      for (const auto& [x, y] : {std::pair("x_" + split, "y_" + split),
                                 std::pair(split + "_images", split + "_labels")}) {
        if (!unread.contains(x) || !unread.contains(y)) continue;
        return read_numpy_split(tree, unread.extract(x).mapped(), unread.extract(y).mapped());
      }
    }
    fail(
        "{0} has no arrays x_{1} and y_{1}, nor {1}_images and {1}_labels. Save them under those "
        "names",
        folder.string(), splits[0]);
  };
  DataSplits data;
  data.train = read_first_of({"train"});
  data.test = read_first_of({"test", "val", "valid"});
  const Shape& train = data.train.images.shape();
  const Shape& test = data.test.images.shape();
  require(std::equal(train.begin() + 1, train.end(), test.begin() + 1),
          "{} has test images of the shape {}, and training images of {}", folder.string(), test,
          train);
  for (const auto& [name, file] : unread) data.notes.push_back("Left out: " + file.string());

  std::set<int64_t> used;
  for (const Dataset& split : {data.train, data.test}) {
    used.insert(split.labels.data<int64_t>().begin(), split.labels.data<int64_t>().end());
  }
  const int64_t count = *used.rbegin() + 1;
  require(count <= std::max<int64_t>(2 * std::ssize(used), 10),
          "{} has labels up to {}, but only {} different ones. Number the classes 0, 1, 2, …",
          folder.string(), count - 1, used.size());
  data.classes = numbered_classes(count);
  // For a .npz file, the names lie beside it.
  const fs::path names = (tree.on_disk() ? folder : folder.parent_path()) / "classes.txt";
  if (const FileTree disk; disk.has(names)) {
    data.classes = in_order_of_labels(
        parse_class_names(disk.read(names, max_class_file_bytes), names.string()));
    require(std::ssize(data.classes) == count,
            "{} names {} classes, and {} has {}. Write one name on each line, or move it away",
            names.string(), data.classes.size(), folder.string(), count);
    data.notes.push_back(fmt::format("The classes' names are those of {}.", names.string()));
  }
  return data;
}

}  // namespace wick::data
