#pragma once

#include <wick/core/kernels/reference/reference_backend.hpp>

namespace wick::kernels {

class CpuBackend : public ReferenceBackend {};

}  // namespace wick::kernels
