#pragma once

#include <filesystem>

#include <wick/data/catalog.hpp>

namespace wick::apps {

// Fetches the data set's files, checks their sums, unpacks any archive, and only then puts them in
// `folder`. Failure of the network or of a sum is a std::runtime_error, and leaves nothing behind.
void download(const data::PublishedData& published, const std::filesystem::path& folder);

}  // namespace wick::apps
