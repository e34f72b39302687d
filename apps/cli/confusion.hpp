#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <wick/apps/experiment/json.hpp>

namespace wick::apps {

// How often each class is taken for each other one.
class Confusion {
 public:
  Confusion(std::vector<std::string> classes, std::span<const int64_t> labels,
            std::span<const int64_t> predictions);

  // "classes", with each one's accuracy, and "confusion", with a row for each true class.
  Json json() const;
  // Accuracy by class, and the matrix if it fits a terminal.
  std::string text() const;
  std::string svg() const;

 private:
  int64_t size() const { return std::ssize(classes_); }
  int64_t count(int64_t label, int64_t predicted) const;
  // Of the images of class `label`. NaN if there are none.
  double share(int64_t label, int64_t predicted) const;

  std::vector<std::string> classes_;
  std::vector<int64_t> images_;                   // by class
  std::vector<std::map<int64_t, int64_t>> rows_;  // sparse, since there may be thousands of classes
};

}  // namespace wick::apps
