#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <wick/data/dataset.hpp>

namespace wick::data {

// A data set that wick knows by name.
struct PublishedData {
  struct File {
    std::string name;
    int64_t bytes = 0;
    std::string sha256 = {};
  };

  std::string name;
  std::string folder;   // inside cache_folder()
  std::string address;  // of the folder that holds the files
  std::vector<File> files;
  int64_t train_images = 0, test_images = 0;
  // The mean of the training pixels, from 0 to 1, and where it is known that of the test pixels.
  std::vector<double> means = {};
  std::vector<std::string> classes = {};  // empty if only its files name them
  std::string title = {};                 // as papers print it
  File text = {};                         // for a corpus, its one file once that is unpacked

  bool is_text() const { return train_images == 0; }
  // Whether these channels' means are those of split 0, for training, or of split 1.
  bool has_mean(const std::vector<double>& channels, size_t split) const;
  // Whether `data` has as many images as were published.
  bool is_whole(const DataSplits& data) const {
    return data.train.size() == train_images && data.test.size() == test_images;
  }
};

const std::vector<PublishedData>& catalog();
// Null for any other name. Letter case and hyphens do not matter.
const PublishedData* find_published(std::string_view name);

// An Error unless the copy at `place` is whole. A file that is cut at a record's end still loads.
void require_whole(const DataSplits& data, const PublishedData& published,
                   const std::filesystem::path& place);

// The file of a corpus that `wick data get` has fetched. An Error if it is missing or cut short.
std::filesystem::path locate_text(const PublishedData& published);

// $WICK_DATA, else $XDG_CACHE_HOME/wick, else ~/.cache/wick
std::filesystem::path cache_folder();

}  // namespace wick::data
