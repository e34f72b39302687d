#pragma once

#include <sstream>

#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/tests/apps/program.hpp>

namespace wick::test {

// Eight runs of two lengths.
inline const std::string small_study =
    "study --data shades --batch-size 8 --depths 8 14 --activations relu lsilu --seeds 2 ";

inline int64_t count(const std::string& text, const std::string& part) {
  int64_t found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

// A CSV file without the columns that hold seconds.
inline std::string without_times(const std::string& csv) {
  std::istringstream lines(csv);
  std::set<int> timed;
  std::string rest;
  for (std::string line; std::getline(lines, line); rest += '\n') {
    std::istringstream cells(line);
    int column = 0;
    bool quoted = false;
    for (std::string cell; std::getline(cells, cell, ','); column += quoted ? 0 : 1) {
      quoted = quoted != (count(cell, "\"") % 2 == 1);
      if (cell.ends_with("seconds")) timed.insert(column);
      if (!timed.contains(column)) rest += cell + ',';
    }
  }
  return rest;
}

inline void check_same_study(const Workplace& place, const std::string& one,
                             const std::string& other) {
  CHECK(place.list(one) == place.list(other));
  CHECK(without_times(place.read(one + "/results.csv")) ==
        without_times(place.read(other + "/results.csv")));
  for (const apps::RunRecord& run : apps::read_study(place / one).runs) {
    CHECK(run.status == apps::RunStatus::done);
    const std::string weights = "/" + run.folder + "/model.safetensors";
    const std::string metrics = "/" + run.folder + "/metrics.csv";
    CHECK(place.same(one + weights, other + weights));
    CHECK(without_times(place.read(one + metrics)) == without_times(place.read(other + metrics)));
  }
}

}  // namespace wick::test
