#pragma once

#include <functional>
#include <string>

#include <wick/core/support/checksum.hpp>

namespace wick::kernels::cuda {

// What `make` returned for this key, in this process or an earlier one. An entry that is missing or
// damaged is made again, and without a folder that can be written, so is every entry.
//
// The folder is $WICK_KERNEL_CACHE, else $XDG_CACHE_HOME/wick/kernels, else ~/.cache/wick/kernels.
std::string cached_on_disk(const Checksum& key, const std::function<std::string()>& make);

}  // namespace wick::kernels::cuda
