#pragma once

#include <string>
#include <vector>

#include <wick/layers/module.hpp>

namespace wick::inspect {

// The figures behind wick::summary.
struct Summary {
  // Operations that follow each other in one layer, with one output shape.
  struct Row {
    std::string layer;
    std::string operations;
    Shape shape;
    int64_t parameters = 0;  // that no earlier row has used
    int64_t flops = 0;
  };

  Summary(Module& model, const Tensor& input);
  std::string table() const;

  std::vector<Row> rows;
  int64_t parameters = 0;  // used or not
  int64_t flops = 0;
};

}  // namespace wick::inspect
