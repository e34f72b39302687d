#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <wick/core/support/checksum.hpp>

namespace wick::kernels::cuda {

// The file in device/ that defines a kernel, as an #include names it. Each kernel is compiled with
// that file alone, which saves the time to read the others.
std::string_view header_of(std::string_view kernel);

// Machine code for a card, where `architecture` is 90 for sm_90. This needs no card or driver.
std::string compile(const std::string& source, int architecture);

// The same, but kept on disk for later starts, since a kernel can take NVRTC seconds.
std::string compile_cached(const std::string& source, int architecture,
                           const std::string& card_name);

// What `make` returned for this key, in this process or an earlier one. An entry that is missing or
// damaged is made again, and without a folder that can be written, so is every entry.
//
// The folder is $WICK_KERNEL_CACHE, else $XDG_CACHE_HOME/wick/kernels, else ~/.cache/wick/kernels.
std::string cached_on_disk(const Checksum& key, const std::function<std::string()>& make);

}  // namespace wick::kernels::cuda
