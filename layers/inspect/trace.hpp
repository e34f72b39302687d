#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <wick/core/shape.hpp>

namespace wick::inspect {

// The figures behind wick::trace: a row for each pass of each operation, in the order they ran.
struct Trace {
  // Shares of an activation's input, from 0 to 1.
  struct Saturation {
    double flat = 0;  // elements at which its slope is all but zero
    double dead = 0;  // channels in which every element is flat
  };

  struct Row {
    bool is_backward = false;
    std::string layer;
    std::string operation;
    Shape shape;                           // of the output
    double norm = 0;                       // of the output, or of the gradient that arrives at it
    std::optional<double> leaf_norm = {};  // of the gradients that go to parameters
    std::optional<Saturation> saturation = {};
    double seconds = 0;
  };

  explicit Trace(const std::function<void()>& step);
  std::string table() const;

  std::vector<Row> rows;
};

}  // namespace wick::inspect
