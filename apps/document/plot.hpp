#pragma once

#include <optional>
#include <string>
#include <vector>

// Plots as SVG. Each plot and each entry of a legend is a tile, and a figure is rows of tiles that
// wrap like words, so that the same figure suits a file, a wide window and a phone.
namespace wick::apps {

struct Tile {
  double width = 0;
  double height = 0;
  std::string description;  // for screen readers
  std::string elements;
};
using Picture = std::vector<std::vector<Tile>>;

// A value and half the width of its interval. A value that is not finite leaves a gap, and a margin
// that is not finite is left out.
struct Point {
  double x = 0;
  double y = 0;
  double margin = 0;
};

// Styles are numbered from 0. Each has a colour that colour-blind readers can tell from its
// neighbours, and a marker that survives printing in grey.
struct Series {
  std::string name;
  int style = 0;
  std::vector<Point> points = {};
  bool dashed = false;
  bool band_alone = false;  // without its line, in any kind of plot
};

struct LinePlot {
  enum class Marks { lines, bands, whiskers };

  std::string title;
  std::string x_label;
  std::vector<Series> series = {};
  Marks marks = Marks::bands;             // bands and whiskers come with lines and markers
  bool whole_x = false;                   // ticks at whole numbers only
  std::vector<std::string> x_names = {};  // of the places 0, 1, 2, …; if empty, x has round ticks
  bool tall = false;
  double reach = 1e100;  // values further from 0 are cut off
};

// One named value a line, with its interval. Neighbours of one name share it.
struct BarPlot {
  struct Bar {
    std::string name;
    int style = 0;
    double value = 0;
    double margin = 0;
  };

  std::string title;
  std::string x_label;
  std::vector<Bar> bars = {};
  bool filled = true;  // bars from zero, or else markers beside a line at zero
};

Tile draw(const LinePlot& plot);
// The plots of a list share the scale of their values.
std::vector<Tile> draw(const std::vector<LinePlot>& plots);
std::vector<Tile> draw(const std::vector<BarPlot>& plots);
std::vector<Tile> legend(const std::vector<Series>& series);
// A style's marker alone, to set beside a name.
Tile swatch(int style);

// The rows, wrapped at the width of the widest plots, on a white ground.
Tile as_one(const Picture& picture, int most_across = 3);
// The same in one column of a paper, unless that would be taller than a page.
Tile for_print(const Picture& picture);

// One <svg> element, which serves as a file too.
std::string svg(const Tile& tile);

// One page of vector graphics, from a picture's SVG. Nothing if librsvg is not installed, or wick
// was built without it, or it cannot draw the picture.
std::optional<std::string> svg_to_pdf(const std::string& svg);

}  // namespace wick::apps
