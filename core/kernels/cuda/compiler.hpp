#pragma once

#include <string>

namespace wick::kernels::cuda {

// Machine code for a card, where `architecture` is 90 for sm_90. This needs no card or driver.
std::string compile(const std::string& source, int architecture);

// The same, but kept on disk for later starts, since a kernel can take NVRTC seconds.
std::string compile_cached(const std::string& source, int architecture,
                           const std::string& card_name);

}  // namespace wick::kernels::cuda
