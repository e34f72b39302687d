#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

// A data set that wick knows by name.
struct PublishedData {
  struct File {
    std::string name;
    int64_t bytes = 0;
    std::string sha256;
  };

  std::string name;
  std::string folder;   // inside cache_folder()
  std::string address;  // of the folder that holds the files
  std::vector<File> files;
};

const std::vector<PublishedData>& catalog();
// Null for any other name. Letter case and hyphens do not matter.
const PublishedData* find_published(std::string_view name);

// $WICK_DATA, else $XDG_CACHE_HOME/wick, else ~/.cache/wick
std::filesystem::path cache_folder();

}  // namespace wick::data
