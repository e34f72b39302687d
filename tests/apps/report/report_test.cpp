#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <set>
#include <sstream>

#include <doctest/doctest.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/document/plot.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/apps/report/sections.hpp>
#include <wick/core/support/files.hpp>
#include <wick/tests/apps/report/synthetic.hpp>
#include <wick/tests/support/errors.hpp>

namespace wick::apps::report {
namespace {

namespace fs = std::filesystem;
using test::contains;

// A study's report in every format.
struct Rendered {
  explicit Rendered(const StudyRecord& study, Names names = Names::typed)
      : document(study_report(analyse(study, names))),
        html(to_html(document)),
        markdown(to_markdown(document)),
        latex(to_latex(document)) {
    for (const Block& block : document.blocks) {
      if (const auto* figure = std::get_if<Figure>(&block)) figures.push_back(*figure);
    }
  }

  bool says(std::string_view words) const { return contains(markdown, words); }
  std::set<std::string> figure_names() const {
    std::set<std::string> names;
    for (const Figure& figure : figures) names.insert(figure.name);
    return names;
  }

  Document document;
  std::string html, markdown, latex;
  std::vector<Figure> figures;
};

// The first fault in the markup, or nothing: a tag that wick does not write or that closes out of
// turn, a stray quote or &, or a number that is not finite.
std::string markup_fault(std::string_view page) {
  static const std::set<std::string, std::less<>> unclosed{"!DOCTYPE", "meta"};
  static const std::set<std::string, std::less<>> known{
      "html", "head",  "title",  "style",      "body",    "h1",    "h2", "p",  "pre", "b",
      "div",  "table", "figure", "figcaption", "thead",   "tbody", "tr", "th", "td",  "svg",
      "g",    "rect",  "path",   "text",       "polygon", "span",  "ul", "li", "a"};
  std::vector<std::string_view> open;
  for (size_t at = page.find_first_of("<&"); at != std::string_view::npos;
       at = page.find_first_of("<&", at + 1)) {
    const std::string_view piece =
        page.substr(at, page.find(page[at] == '&' ? ';' : '>', at) + 1 - at);
    if (piece[0] == '&') {
      if (!contains("&amp; &lt; &gt; &quot; &#39;", piece)) return std::string(piece);
      continue;
    }
    const size_t start = piece[1] == '/' ? 2 : 1;
    const std::string_view name = piece.substr(start, piece.find_first_of(" >") - start);
    if (unclosed.contains(name)) continue;
    if (!known.contains(name) || std::ranges::count(piece, '"') % 2 != 0) return std::string(piece);
    if (name != "svg" && (contains(piece, "nan") || contains(piece, "inf"))) {
      return std::string(piece);
    }
    if (start == 2) {
      if (open.empty() || open.back() != name) return std::string(piece);
      open.pop_back();
    } else if (!piece.ends_with("/>")) {
      open.push_back(name);
    }
  }
  return open.empty() ? "" : "unclosed " + std::string(open.back());
}

int count_unescaped(std::string_view line, char wanted) {
  int count = 0;
  for (size_t i = 0; i < line.size(); i += line[i] == '\\' ? 2 : 1) count += line[i] == wanted;
  return count;
}

// The first row of a table that has another number of separators than the row above, or nothing.
std::string ragged_row(const std::string& page, char separator, std::string_view table_starts) {
  std::istringstream lines(page);
  int expected = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || contains(line, table_starts)) expected = 0;
    if (line.starts_with("\\multicolumn")) continue;
    const int count = line.starts_with("    ") ? 0 : count_unescaped(line, separator);
    if (count > 0 && expected > 0 && count != expected) return line;
    if (count > 0) expected = count;
  }
  return "";
}

std::string without_mathematics(std::string_view latex) {
  std::string text;
  bool inside = false;
  for (size_t i = 0; i < latex.size(); i += latex[i] == '\\' ? 2 : 1) {
    inside = inside != (latex[i] == '$');
    if (!inside) text += latex.substr(i, latex[i] == '\\' ? 2 : 1);
  }
  return text;
}

void check_well_formed(const Rendered& report) {
  CHECK(markup_fault(report.html) == "");
  for (const Figure& figure : report.figures)
    CHECK(markup_fault(svg(as_one(figure.picture))) == "");
  CHECK(report.figure_names().size() == report.figures.size());
  CHECK(ragged_row(report.markdown, '|', "**Table") == "");
  const std::string text = without_mathematics(report.latex);
  CHECK(ragged_row(text, '&', "toprule") == "");
  CHECK(count_unescaped(report.latex, '{') == count_unescaped(report.latex, '}'));
  CHECK(count_unescaped(report.latex, '%') == 1);  // the comment at the top
  CHECK(count_unescaped(text, '_') == 0);
  for (const char* not_finite : {" nan ", " -nan ", " inf "}) CHECK_FALSE(report.says(not_finite));
}

MadeUpStudy relu_and_silu() {
  MadeUpStudy study = empty_study();
  add_runs(study, "relu", {0.800, 0.820, 0.780});
  add_runs(study, "silu", {0.820, 0.841, 0.799});
  return study;
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = (fs::temp_directory_path() / "wick-XXXXXX").string();
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path = pattern;
  }
  ~TemporaryFolder() { fs::remove_all(path); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  void save(const StudyRecord& study) const {
    write_study(path, study);
    for (const RunRecord& run : study.runs) {
      fs::create_directories(path / run.folder);
      write_run(path / run.folder, run);
    }
  }

  fs::path path;
};

}  // namespace

TEST_CASE("the report leads with a sentence, a figure and a table, and says its recipe once") {
  const Rendered report(relu_and_silu());
  check_well_formed(report);
  const auto& answer = std::get<Paragraph>(report.document.blocks.at(0));
  CHECK(answer.lead + " " + answer.text ==
        "silu is better than relu, with a difference of +2.00 ± 0.25 points.");
  CHECK(std::get<Figure>(report.document.blocks.at(1)).name == "differences");
  CHECK(std::get<Table>(report.document.blocks.at(2)).name == "answer");
  CHECK(report.says("| silu | 82.00 ± 5.22 | **+2.00 ± 0.25 better** |"));
  CHECK(report.markdown.find("2 epochs of Adam") > report.markdown.find("## Method"));
  CHECK(report.says("The first weights were drawn from He’s"));
  CHECK(report.markdown.find("**Table 1.") < report.markdown.find("**Table 2."));
  CHECK(report.says("- [Method](#method)"));
  CHECK_FALSE(report.says("†"));
  CHECK(report.says("| relu | 269722 | 40.55 | 1 |"));
  CHECK(report.says("wick study --out somewhere"));
  CHECK(report.says("wick 1.0"));
  CHECK(report.says("abacus"));
  CHECK(report.says("\n> Runs that have no outcome for each test example"));
}

TEST_CASE("where it cannot tell, the answer says how many seeds would") {
  MadeUpStudy study = relu_and_silu();
  study.runs.back().metrics.back().test_score = 0.78;
  const int seeds = analyse(study).models[0].entries[1].comparisons[0].seeds_needed();
  CHECK(Rendered(study).says("wick study --out DIR --seeds " + std::to_string(seeds)));
  add_runs(study, "gelu", {0.852, 0.769, 0.782});
  CHECK(Rendered(study).says("Settling some of what is inconclusive"));
}

TEST_CASE("the recipe has its schedule and decay, and the quick preset says what it is") {
  MadeUpStudy study = relu_and_silu();
  for (RunRecord& run : study.runs) {
    run.settings.schedule = "cosine";
    run.settings.weight_decay = 5e-4;
  }
  study.preset = "quick";
  const Rendered report(study);
  CHECK(report.says(
      "at learning rate 0.001 with a cosine schedule and weight decay 0.0005, on cifar10"));
  CHECK(report.says("> This is a demonstration"));
}

TEST_CASE("the page needs no other file") {
  const Rendered report(relu_and_silu());
  for (const char* reference : {"src=", "href=\"h", "href=\"f", "url(", "@import"}) {
    CHECK_FALSE(contains(report.html, reference));
  }
}

TEST_CASE("one seed gets no verdict and no interval") {
  MadeUpStudy study = empty_study();
  add_runs(study, "relu", {0.5});
  add_runs(study, "silu", {0.9});
  const Rendered report(study);
  check_well_formed(report);
  CHECK(report.says("none: one seed"));
  for (const char* claim : {"etter than", "orse", "nconclusive", "0 ± "})
    CHECK_FALSE(report.says(claim));
}

TEST_CASE("a study that is unfinished says so, and leaves out the runs that are") {
  MadeUpStudy study = relu_and_silu();
  const auto cut_short = [](RunRecord& run) {
    run.status = RunStatus::unfinished;
    run.metrics.resize(1);
  };
  SUBCASE("in its last run") {
    cut_short(study.runs.back());
    const Rendered report(study);
    CHECK(report.says("unfinished: this covers 5 of its 6 runs"));
    CHECK(report.says("| silu | 2 | 83.05 ± "));
  }
  SUBCASE("before any run of the baseline") {
    std::for_each_n(study.runs.begin(), 3, cut_short);
    CHECK(Rendered(study).says("has no verdict against relu (no seed in common)."));
  }
  SUBCASE("before any run at all") {
    std::ranges::for_each(study.runs, cut_short);
    CHECK(Rendered(study).says("No run has finished yet."));
  }
  check_well_formed(Rendered(study));
}

TEST_CASE("diverged runs are counted, and a mean of survivors is marked") {
  MadeUpStudy study = relu_and_silu();
  SUBCASE("some") {
    diverge(study.runs.back(), 123);
    const Rendered report(study);
    CHECK(report.says("1 of 6 runs failed: silu (1/3 diverged)"));
    CHECK(report.says("| silu | 3 | 1/3 | 83.05 ± 13.34† |"));
    CHECK(report.says("123 (seed 2)"));
    CHECK(contains(report.html, "silu († 1/3 diverged)</text>"));
    CHECK_FALSE(report.says("etter"));
  }
  SUBCASE("all") {
    for (RunRecord& run : study.runs) diverge(run);
    CHECK(Rendered(study).says("6 of 6 runs failed"));
  }
  check_well_formed(Rendered(study));
}

TEST_CASE("the words agree with the table when seeds are unequal, or the baseline diverged") {
  MadeUpStudy study = empty_study();
  add_runs(study, "relu", {0.8, 0.8, 0.8, 0.3});
  add_runs(study, "silu", {0.7, 0.7, 0.7});
  CHECK(Rendered(study).says("**silu** is worse than relu"));
  CHECK(Rendered(study).says("|\n| relu | 4 | 67.50"));
  CHECK(Rendered(study).markdown.find("| relu | 4 |") <
        Rendered(study).markdown.find("| silu | 3 | 70"));
  diverge(study.runs[0]);
  CHECK(Rendered(study).says("no verdict against relu (baseline diverged)"));
}

TEST_CASE("different versions are flagged and hardware is listed, even within one resumed run") {
  MadeUpStudy study = relu_and_silu();
  study.runs[0].versions = {"1.0", "1.1"};
  study.runs[1].hardware = {{"slide rule"}};
  const Rendered report(study);
  check_well_formed(report);
  CHECK(report.says("different versions of wick"));
  CHECK(report.says("1.0 (6 runs) and 1.1 (1 run)"));
  CHECK(report.says("abacus (5 runs) and slide rule (1 run)"));
}

TEST_CASE("a best rate at the edge of the list is flagged") {
  MadeUpStudy study = empty_study();
  study.recipe.validation = 100;
  for (const double lr : {0.001, 0.01, 0.1}) {
    add_run(study, "relu", 0, 0.8, lr).metrics.back().validation_score = 0.5 + lr;
    add_run(study, "silu", 0, 0.8, lr).metrics.back().validation_score = lr == 0.01 ? 0.7 : 0.6;
  }
  const Rendered report(study);
  check_well_formed(report);
  CHECK(report.says("highest tried for relu (0.1)."));
  CHECK(report.says("--models resnet20 --lr 0.3"));
  CHECK(report.says("| silu | 0.01 | 1 |"));
  CHECK(report.figure_names().contains("rates-resnet20"));
}

TEST_CASE("the published study gets each of its tables and figures") {
  MadeUpStudy study = empty_study();
  for (const char* model : {"resnet20", "resnet44"}) {
    study.recipe.model = model;
    for (const char* name : {"relu", "silu", "cosx", "maxsig", "prelu", "lrelu", "softplus"}) {
      add_runs(study, name, {0.8, 0.81});
    }
  }
  study.recipe.model = "resnet20";
  for (const char* name : {"silu0.5", "silu1.5", "silu2.0", "lsilu"}) add_runs(study, name, {0.8});
  study.runs.back().learned = {{"act", "beta", {1.5}}, {"layer1.0.act1", "beta", {0.5}}};

  const Rendered report(study);
  check_well_formed(report);
  CHECK(report.figure_names() ==
        std::set<std::string>{"differences", "figure1-resnet20", "figure1-resnet44",
                              "figure3-resnet20", "depth", "functions", "parameters", "learned",
                              "overlay", "overlay-resnet20", "overlay-resnet44"});
  for (const char* title :
       {"Activations in resnet20", "Activations in resnet44", "| silu0.5 | 1 |"})
    CHECK(report.says(title));
  const Figure& curves = *std::ranges::find(report.figures, "figure1-resnet44", &Figure::name);
  std::vector<size_t> tiles;  // in each row: a legend, and then three plots
  for (const std::vector<Tile>& row : curves.picture) tiles.push_back(row.size());
  CHECK(tiles == std::vector<size_t>{2, 3, 3, 3, 4, 3});
  CHECK(contains(figures_to_latex(report.document), "\\caption{Training resnet44. "));
  CHECK(contains(figures_to_latex(report.document), "\\label{fig:figure1-resnet44}"));
}

TEST_CASE("one function against three baselines in three models is one sentence and one table") {
  MadeUpStudy study = empty_study();
  study.baselines = {"relu", "gelu", "silu"};
  const std::string mine = Formula("x*tanh(softplus(x)) + 0.001*sin(x) + 0.002*cos(x)").text();
  for (const char* model : {"resnet8", "wrn10-1", "mlp1x4"}) {
    study.recipe.model = model;
    add_runs(study, "relu", {0.70, 0.70, 0.70});
    add_runs(study, "gelu", {0.71, 0.71, 0.71});
    add_runs(study, "silu", {0.9, study.recipe.model == "mlp1x4" ? 0.9 : 0.7, 0.9});
    add_runs(study, mine, {0.800, 0.801, 0.799});
  }
  CHECK(answers(analyse(study)).at(0).text ==
        "is better than relu and gelu in all 3 models; is worse than silu in mlp1x4; the rest is "
        "inconclusive.");
  add_runs(study, "tanh", {0.8, 0.8, 0.8});
  std::istringstream lines(ranking_text(study));
  for (std::string line; std::getline(lines, line);) CHECK(display_width(line) <= 100);
}

TEST_CASE("a timing from a busy machine is not printed") {
  MadeUpStudy study = relu_and_silu();
  study.timings = {{"cifar10",
                    "resnet20",
                    "1.0",
                    "abacus",
                    3,
                    {{"relu", {0.100, 0.101, 0.099}}, {"silu", {0.11, 0.111, 0.109}}}}};
  CHECK(Rendered(study).says(" | 1.10× |"));
  study.timings[0].activations[1].seconds_per_step = {0.2, 0.5, 0.85};
  CHECK(Rendered(study).says("| silu | unsteady | – |"));
  CHECK(Rendered(study).says(" better** | – |"));
}

TEST_CASE("plots that are drawn together share their scale") {
  const LinePlot low{"low", "x", {{"a", 0, {{0, 1}, {1, 2}}}}};
  const LinePlot high{"high", "x", {{"a", 0, {{0, 10}, {1, 50}}}}};
  CHECK_FALSE(contains(draw(low).elements, ">50<"));
  CHECK(contains(draw(std::vector{low, high})[0].elements, ">50<"));
}

TEST_CASE("values at the ends of the range still give a well-formed report") {
  MadeUpStudy study = empty_study();
  study.recipe.epochs = 1;
  add_runs(study, "relu", {0.1, 0.1});
  for (const char* formula : {"1/x", "log(x)", "exp(exp(exp(x)))", "1e30*x", "0*x"}) {
    add_runs(study, Formula(formula).text(), {0.1, 0.1});
  }
  study.runs[2].metrics[0].test_loss = std::numeric_limits<float>::max();
  study.runs[4].metrics[0].train_loss = 1e-300;
  study.timings = {
      {"cifar10", "resnet20", "1.0", "abacus", 1, {{"relu", {0, 0}}, {"0*x", {1, 1}}}}};
  check_well_formed(Rendered(study));
}

TEST_CASE("users' text stays text in every format") {
  const std::string hostile = "=<script>\"a\"&'b'_%,|$#{\\x}</svg>```\n[c](d)\xFF";
  MadeUpStudy study = empty_study();
  study.recipe.data = study.recipe.init = hostile;
  study.commands = {hostile};
  const std::string formula = Formula("if(x<0, a_1*x^2, x) where a_1=1").text();
  for (const std::string& text : {formula, Formula("_my_f_ = x*x").text()}) {
    add_runs(study, text, {0.8, 0.81});
  }
  for (RunRecord& run : study.runs) {
    run.versions = {hostile};
    run.hardware = {{hostile}};
  }
  study.runs[0].learned = {{hostile, "a_1", {1}}};
  study.baselines = {formula};
  study.timings = {{hostile, "resnet20", hostile, hostile, 1, {{formula, {1, 2}}}}};

  const Rendered report(study);
  check_well_formed(report);
  CHECK(contains(report.html, escape_html(hostile)));
  CHECK(contains(report.html, escape_html(formula)));
  CHECK(contains(report.latex, escape_latex(hostile)));
  CHECK(contains(report.latex, "\\_my\\_f\\_"));
  CHECK(report.says(escape_markdown("on " + hostile)));
  CHECK(report.says("| \\_my\\_f\\_ |"));
  // Only the command is verbatim, in an indented block.
  CHECK(report.markdown.find("<script>") == report.markdown.find("\n    =<script>") + 6);
}

TEST_CASE("a study's folder gets its report") {
  const TemporaryFolder folder;
  Listener silent;
  CHECK_ERROR("holds no study", apps::write_results_and_report(folder.path, silent));
  CHECK(fs::is_empty(folder.path));

  MadeUpStudy study = relu_and_silu();
  study.runs[0].hardware = {{"slide rule"}};
  folder.save(study);
  apps::write_results_and_report(folder.path, silent);
  const Rendered report(study, Names::proper);
  CHECK(read_file(folder.path / "report.html", 1 << 24) == report.html);
  CHECK(read_file(folder.path / "report.md", 1 << 24) == report.markdown);
  CHECK(read_file(folder.path / "tables.tex", 1 << 24) == report.latex);
  const bool has_pdf = svg_to_pdf(svg(swatch(0))).has_value();
  for (const std::string& name : report.figure_names()) {
    CHECK(report.says("(figures/" + name + ".svg)"));
    CHECK(fs::exists(folder.path / "figures" / (name + ".svg")));
    CHECK(fs::exists(folder.path / "figures" / (name + ".pdf")) == has_pdf);
  }
  if (has_pdf) {
    const std::string pdf = read_file(folder.path / "figures/overlay.pdf", 1 << 24);
    CHECK(pdf.starts_with("%PDF-1.5"));
    CHECK(pdf.ends_with("%%EOF\n"));
    CHECK_FALSE(contains(pdf, "CreationDate"));
  }
  CHECK(
      contains(read_file(folder.path / "tables/definitions.tex", 1 << 24), "SiLU & {$x\\,\\sigma"));

  const std::string ranking = ranking_text(apps::read_study(folder.path));
  CHECK(contains(ranking, "better"));
  CHECK(ranking.find("\nsilu ") < ranking.find("\nrelu "));

  // A figure that the report no longer has goes, and a file of the user's stays.
  write_file(folder.path / "figures" / "mine.svg", "");
  apps::write_results_and_report(folder.path, silent, {.prefix = "a-"});
  CHECK_FALSE(fs::exists(folder.path / "figures" / "overlay.svg"));
  CHECK(fs::exists(folder.path / "figures" / "mine.svg"));

  apps::write_results_and_report(folder.path, silent, {.shows_deviation = true});
  CHECK(apps::read_study(folder.path).shows_deviation);
}

TEST_CASE("a number with too many digits for a column is written in powers of ten") {
  CHECK(number(9999.9999, 4) == "9999.9999");
  CHECK(number(101249.8726, 4) == "1.01e+05");
  CHECK(number(-101249.8726, 2) == "−101249.87");
  CHECK(number(4.05e6, 2, true) == "+4.05e+06");
}

}  // namespace wick::apps::report
