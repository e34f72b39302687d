#pragma once

#include <string>

#include <wick/data/loader.hpp>

namespace wick::apps {

// A PNG file's bytes, with a row of images for each class, augmented as `options` says.
std::string contact_sheet(const Dataset& dataset, int64_t classes, LoaderOptions options);

}  // namespace wick::apps
