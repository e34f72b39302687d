#pragma once

#include <wick/data/layout.hpp>

// How earlier releases read data, which their stored runs and weights need.

namespace wick::data {

// The layout as 0.1.0 found it, where the names of folders decide.
Layout find_layout_by_names(const Folder& root);

}  // namespace wick::data
