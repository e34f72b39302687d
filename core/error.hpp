#pragma once

#include <stdexcept>

namespace wick {

// What the caller supplied is at fault: a shape, a formula, a file. The message names the cause.
// Failures of the machine, such as a full disk, are other kinds of std::exception.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace wick
