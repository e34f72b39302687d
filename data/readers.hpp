#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <wick/data/catalog.hpp>
#include <wick/data/conventions.hpp>
#include <wick/data/dataset.hpp>
#include <wick/data/file_tree.hpp>
#include <wick/data/fingerprint.hpp>

// One reader for each format. They leave the normalisation to `load`.

namespace wick::data {

// A data set, with what runs and weights record of it.
struct LoadedData : DataSplits {
  // Those of picture files, in the images' order. Empty for arrays, as in CIFAR, IDX and .npz
  // files.
  std::vector<Fingerprint> train_fingerprints = {}, test_fingerprints = {};
  std::string manifest = {};                 // likewise
  uint64_t content = 0;                      // a checksum that depends on no option
  const PublishedData* published = nullptr;  // if it is all of one that wick knows

  bool is_arrays() const { return manifest.empty(); }
};

// What stored work adds to LoadOptions.
struct StoredReading {
  Conventions conventions = {};
  std::string manifest = {};    // decides, if the folder holds the pictures that it lists
  bool knows_its_data = false;  // and so takes a published name to mean the published data
};

// load_data in two steps, so that a command can choose among arrays before it scales them.
LoadedData load(const std::string& source, LoadOptions options, const StoredReading& stored = {});
void scale_arrays(LoadedData& data, const LoadOptions& options,
                  const Conventions& conventions = {});

// One file of a format is enough to recognise it, so that its reader can name what is missing.
bool is_cifar_file(const std::filesystem::path& file);
DataSplits read_cifar(const FileTree& tree, const std::filesystem::path& folder,
                      bool checks_files = true);

bool is_idx_file(const std::filesystem::path& file);
// Where the folder holds several data sets, `chosen` is a file of the one to read.
DataSplits read_idx(const FileTree& tree, const std::filesystem::path& folder,
                    const std::filesystem::path& chosen = {}, bool checks_files = true);

// NumPy's arrays. A .npz file is a zip of .npy files, and so counts as a folder of them. This says
// whether the folder has .npy files, and neither pictures nor folders.
bool holds_numpy_arrays(const FileTree& tree, const std::filesystem::path& folder);
// The arrays are called x_train and y_train as in Keras, or train_images and train_labels as in
// MedMNIST, and likewise for the test or validation split.
DataSplits read_numpy_arrays(const FileTree& tree, const std::filesystem::path& folder);

// `table` is empty unless the user has named a CSV file of labels.
LoadedData read_pictures(const FileTree& tree, const std::filesystem::path& folder,
                         const std::filesystem::path& table, const LoadOptions& options,
                         const StoredReading& stored);

// What load_data calls the data in a folder or an archive.
std::string name_of(const std::filesystem::path& path);

// Without the spaces around it, of whatever kind.
std::string_view trim(std::string_view text);
void require_utf8(std::string_view text, const std::string& file);

// One name a line, whatever the line ends and the spaces around it. `file` is for messages.
std::vector<std::string> parse_class_names(std::string_view text, const std::string& file,
                                           bool may_repeat = false);
// Lines that carry their labels, such as "cat 1" and "dog 0", are sorted by those.
std::vector<std::string> in_order_of_labels(const std::vector<std::string>& lines);
// A heading above the names in `file` moves each to the next label, and leaves the last without
// one.
void refuse_heading(const DataSplits& data, const std::filesystem::path& file);
// "0", "1", …
std::vector<std::string> numbered_classes(int64_t count);

// An Error unless images (N, H, W, C) and their labels will fit in memory.
void require_memory_for_images(const Shape& shape);
// The same check, and then the uninitialised tensors.
Dataset allocate_dataset(const Shape& shape);

}  // namespace wick::data
