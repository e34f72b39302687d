#pragma once

#include <string>

#include <wick/core/kernels/backend.hpp>

namespace wick::kernels {

// The backend of one card, which starts on first use. An Error says what is missing if it cannot.
Backend& cuda_backend(int index);
std::string cuda_card_name(int index);

}  // namespace wick::kernels
