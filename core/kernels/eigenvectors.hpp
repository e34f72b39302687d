#pragma once

#include <cstdint>
#include <vector>

namespace wick::kernels {

struct Eigensystem {
  std::vector<double> values;   // rising
  std::vector<double> vectors;  // a row of length 1 for each value
};

// Of a symmetric matrix of size × size, on the CPU.
Eigensystem eigenvectors(const std::vector<double>& matrix, int64_t size);

}  // namespace wick::kernels
