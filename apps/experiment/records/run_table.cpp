#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <wick/apps/experiment/records/run_table.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/readers.hpp>
#include <wick/data/table_columns.hpp>

namespace wick::apps {
namespace {

// "Test Accuracy (%)" is test_accuracy.
std::string column_key(const std::string& heading) {
  std::string key = lower_case(heading);
  std::ranges::replace_if(key, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  key = data::trim(key);
  std::ranges::replace(key, ' ', '_');
  return heading.find_first_of("0123456789") == std::string::npos ? key : "";
}

// The rows under the heading, by their numbers in a spreadsheet.
class RunTable {
 public:
  explicit RunTable(const std::filesystem::path& path) : file_(path.string()) {
    const std::string text = read_file(path, 1 << 28);
    data::require_utf8(text, file_);
    char separator = 0;
    bool is_quoted = false;
    for (size_t start = 0, end = 0, number = 1; end <= text.size(); ++end) {
      is_quoted = is_quoted != (text[end] == '"');
      if (end < text.size() && (is_quoted || (text[end] != '\n' && text[end] != '\r'))) continue;
      const std::string line = text.substr(start, end - start);
      for (const char tried : std::string_view(separator == 0 ? ",;\t|" : "")) {
        if (separator == 0 && read_heading(line, tried)) separator = tried;
      }
      const std::string where = fmt::format("{}, row {}", file_, number);
      for (const data::CsvRow& cells :
           data::parse_csv(separator == 0 ? "" : line, separator, true, where)) {
        require(cells.size() <= heading_.size(), "{} has more cells than the heading", where);
        if (cells != heading_) rows[number] = cells;
      }
      end += text.compare(end, 2, "\r\n") == 0 ? 1 : 0;
      start = end + 1;
      ++number;
    }
    require(!rows.empty(), "{} has no runs under a heading with the columns activation and seed",
            file_);
  }

  bool has(const std::string& key) const { return columns_.contains(key); }
  void check(bool holds, size_t row, const std::string& fault) const {
    require(holds, "{}, row {}: {}", file_, row, fault);
  }

  std::string text(size_t row, const std::string& key) const {
    require(columns_.count(key) == 1, "{} needs one column called {}, and has {}", file_, key,
            columns_.count(key));
    const size_t column = columns_.find(key)->second;
    check(column < rows.at(row).size() && !rows.at(row)[column].empty(), row, key + " is missing");
    return data::plain_spelling(rows.at(row)[column]);
  }

  // A decimal comma is taken for one unless the column has decimal points too.
  double number(size_t row, const std::string& key) const {
    std::string cell = text(row, key);
    if (cell.ends_with('%') && key.ends_with("accuracy"))
      cell = data::trim(cell.substr(0, cell.size() - 1));
    if (cell.find(',') != std::string::npos && !any_has(key, '.'))
      std::ranges::replace(cell, ',', '.');
    const double value = parse_double(cell).value_or(NAN);
    check(std::isfinite(value), row,
          fmt::format("{} is \"{}\", which is no plain number", key, text(row, key)));
    return value;
  }

  // As a fraction, whether the column has fractions or percentages.
  double accuracy(size_t row, const std::string& key) {
    const double value = number(row, key);
    const bool is_marked =
        (text(row, key) + heading_[columns_.find(key)->second]).find('%') != std::string::npos;
    const double share = is_marked || value > 1 ? value / 100 : value;
    check(share >= 0 && share <= 1, row, fmt::format("{} cannot be {}", key, text(row, key)));
    const auto [first, is_percentage] =
        first_of_.try_emplace(key, row, share != value).first->second;
    check(
        is_percentage == (is_marked || value > 1) || value == 0, row,
        fmt::format("{} is {} here and {} in row {}, so it may be a fraction or a percentage. Give "
                    "all alike, and for percentages, put % in the heading",
                    key, text(row, key), text(first, key), first));
    if (value == 0 && first == row) first_of_.erase(key);
    return share;
  }

  std::map<size_t, data::CsvRow> rows;

 private:
  bool read_heading(const std::string& line, char separator) {
    columns_.clear();
    for (const data::CsvRow& cells : data::parse_csv(line, separator, false, file_)) {
      heading_ = cells;
      for (const std::string& cell : cells) columns_.emplace(column_key(cell), columns_.size());
    }
    return has("activation") && has("seed");
  }

  bool any_has(const std::string& key, char c) const {
    const size_t column = columns_.find(key)->second;
    return std::ranges::any_of(rows, [&](const auto& row) {
      return column < row.second.size() && row.second[column].find(c) != std::string::npos;
    });
  }

  std::string file_;
  data::CsvRow heading_;
  std::multimap<std::string, size_t> columns_;
  std::map<std::string, std::pair<size_t, bool>> first_of_;  // row, and whether it has a percentage
};

RunRecord run_in(RunTable& table, size_t row, const std::string& metric) {
  RunRecord run;
  run.status = RunStatus::done;
  RunSettings& settings = run.settings;
  if (metric == "loss") settings.metric = language_modelling().metric;
  settings.epochs = 1;
  settings.precise_norm = false;
  settings.example = "example";
  settings.typed = table.text(row, "activation");
  settings.model = table.has("model") ? table.text(row, "model") : "model";
  settings.data = table.has("data") ? table.text(row, "data") : "";
  settings.lr = table.has("lr") ? table.number(row, "lr") : 0;
  settings.validation = table.has("validation_" + metric) ? 1 : 0;
  const double seed = table.number(row, "seed");
  table.check(seed == std::round(seed) && std::abs(seed) < 1e15, row,
              "a seed is a whole number of up to 15 digits");
  settings.seed = static_cast<int64_t>(seed);

  const std::string status = table.has("status") ? lower_case(table.text(row, "status")) : "done";
  if (status == "diverged") {
    run.status = RunStatus::diverged;
    return run;
  }
  const auto score = [&](const std::string& key) -> double {
    if (!table.has(key) && key.starts_with("validation")) return NAN;
    return metric == "loss" ? table.number(row, key) : table.accuracy(row, key);
  };
  run.metrics = {
      {1, NAN, NAN, NAN, score("test_" + metric), NAN, NAN, score("validation_" + metric)}};
  if (metric == "loss") {
    run.metrics[0].test_loss = run.metrics[0].test_score;
    run.metrics[0].validation_loss = run.metrics[0].validation_score;
  }
  return run;
}

}  // namespace

StudyRecord read_run_table(const std::filesystem::path& file, const std::string& metric) {
  RunTable table(file);
  require(table.has("test_accuracy") || table.has("test_loss"),
          "{} needs a column called test_accuracy or test_loss", file.string());
  const std::string score = metric == "loss" || !table.has("test_accuracy") ? "loss" : "accuracy";
  StudyRecord study;
  study.table = file.filename().string();
  std::map<RunKey, size_t> rows;
  std::map<std::pair<ModelKey, std::string>, std::set<double>> rates;
  for (const auto& [row, cells] : table.rows) {
    RunSettings& run = study.runs.emplace_back(run_in(table, row, score)).settings;
    if (run.data.empty()) run.data = file.stem().string();
    const auto [first, is_new] = rows.emplace(key_of(run), row);
    table.check(is_new, row,
                fmt::format("it repeats the run of row {}: {} with seed {}", first->second,
                            run.typed, run.seed));
    rates[{model_key(run), run.typed}].insert(run.lr);
    if (study.baselines.empty() || (lower_case(run.typed) == "relu")) study.baselines = {run.typed};
  }

  // A run that was left out may well be one that went badly.
  std::set<std::tuple<ModelKey, std::string, int64_t>> seeds;
  for (const RunRecord& run : study.runs)
    seeds.emplace(model_key(run.settings), run.settings.typed, run.settings.seed);
  for (RunRecord& run : study.runs) {
    const ModelKey model = model_key(run.settings);
    const size_t row = rows.at(key_of(run.settings));
    for (auto other = rates.lower_bound({model, ""});
         other != rates.end() && other->first.first == model; ++other) {
      table.check(seeds.contains({model, other->first.second, run.settings.seed}), row,
                  fmt::format("{} has seed {}, and that run of {} is missing", run.settings.typed,
                              run.settings.seed, other->first.second));
      // Choosing among rates by the test set would flatter the winner, so each is reported.
      if (other->second.size() > 1 && run.settings.validation == 0)
        run.settings.variant = {{"lr", fmt::to_string(run.settings.lr)}};
    }
  }
  return study;
}

}  // namespace wick::apps
