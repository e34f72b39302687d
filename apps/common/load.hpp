#pragma once

#include <optional>
#include <string>

#include <wick/apps/common/progress.hpp>
#include <wick/data/dataset.hpp>

namespace wick::apps {

// load_data with a bar, since a folder of photos can take minutes.
inline DataSplits load_with_progress(const std::string& source, LoadOptions options) {
  std::optional<Progress> progress;
  options.on_progress = [&](int64_t done, int64_t total) {
    if (!progress) progress.emplace("loading", total, "images", done);
    progress->update(done);
  };
  return load_data(source, options);
}

}  // namespace wick::apps
