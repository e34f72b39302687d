#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/document/plot.hpp>

namespace wick::apps {
namespace {

constexpr double tile_width = 320;
constexpr double character_width = 8.3;  // the average of a wide font at 14 pixels
constexpr double plot_top = 28;          // room for the title
constexpr double axis_height = 38;       // room for the ticks and the label below them
constexpr double plot_right = tile_width - 16;

// Okabe and Ito's palette without its yellow, and then four of Paul Tol's muted colours.
std::string_view colour(int style) {
  constexpr std::array colours{"#222222", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00",
                               "#56B4E9", "#332288", "#999933", "#882255", "#44AA99"};
  return colours[style % colours.size()];
}

// Five shapes and eleven colours make 55 styles before one repeats.
std::string marker(int style, double x, double y) {
  constexpr std::array shapes{"m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "m-2.7-2.7h5.4v5.4h-5.4z",
                              "m0-3.8l3.6 6.4h-7.2z", "m0-3.8l3.8 3.8-3.8 3.8-3.8-3.8z",
                              "m0 3.8l3.6-6.4h-7.2z"};
  return fmt::format(R"(<path d="M{:.1f} {:.1f}{}" fill="{}"/>)", x, y,
                     shapes[style % shapes.size()], colour(style));
}

std::string text(double x, double y, std::string_view anchor, std::string_view words,
                 std::string_view attributes = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}"{}>{}</text>)", x, y, anchor,
                     attributes, escape_html(words));
}

std::string stroke(std::string_view path, std::string_view paint, double width,
                   bool dashed = false) {
  return fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="{}"{}/>)", path, paint,
                     width, dashed ? R"( stroke-dasharray="5 3")" : "");
}

std::string line(double x1, double y1, double x2, double y2, std::string_view paint,
                 double width = 1) {
  return stroke(fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", x1, y1, x2, y2), paint, width);
}

struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value) {
    if (!(std::abs(value) < 1e100)) return;
    low = std::min(low, value);
    high = std::max(high, value);
  }

  // The intervals of two or three seeds can be so wide that they would flatten the values, so they
  // get at most `room` beyond the values on each side and are cut there.
  void include(const Range& intervals, double room) {
    include(std::max(intervals.low, low - room));
    include(std::min(intervals.high, high + room));
  }
};

// Maps values to the pixels from `from` to `to`.
class Axis {
 public:
  Axis(Range range, double from, double to, bool whole = false) : from_(from), to_(to) {
    if (range.low > range.high) range = {0, 1};
    if (range.high - range.low <= 1e-5 * std::abs(range.high) + 1e-12) {
      const double room = whole ? 1 : std::max(0.05 * std::abs(range.high), 0.01);
      range = {range.low - room, range.high + room};
    }
    const double span = range.high - range.low;
    range_ = {range.low - 0.04 * span, range.high + 0.04 * span};

    // The smallest of 1, 2 and 5 times a power of ten that leaves room for the ticks' labels.
    const double label_width = span < 0.3 || span > 3000 ? 52 : 36;
    const double room = from < to ? label_width : 28;
    const double least = span * room / std::abs(to - from);
    const double power = std::pow(10, std::floor(std::log10(least)));
    for (const double multiple : {10, 5, 2, 1}) {
      if (multiple == 10 || multiple * power >= least) step_ = multiple * power;
    }
    if (whole) step_ = std::max(step_, 1.0);
  }

  // Far enough outside the plot to be cut off, and near enough to be written briefly.
  double operator()(double value) const {
    const double share = (value - range_.low) / (range_.high - range_.low);
    return from_ + std::clamp(share, -20.0, 20.0) * (to_ - from_);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (auto i = std::llround(std::ceil(range_.low / step_));; ++i) {
      const double value = static_cast<double>(i) * step_;
      if (value > range_.high) return values;
      values.push_back(value);
    }
  }

  std::string label(double tick) const {
    const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(step_) + 1e-9)));
    const std::string digits = std::abs(tick) >= 1e6 || decimals > 5
                                   ? fmt::format("{:.3g}", std::abs(tick))
                                   : fmt::format("{:.{}f}", std::abs(tick), decimals);
    return (tick < 0 ? "−" : "") + digits;
  }

 private:
  Range range_;
  double from_;
  double to_;
  double step_ = 1;
};

constexpr std::string_view grid_colour = "#e6e6e6";
constexpr std::string_view axis_colour = "#888888";

// The title above a plot and the x axis below it.
std::string frame(std::string_view title, std::string_view x_label, const Axis& x,
                  const std::vector<std::string>& names, double left, double top, double bottom) {
  const auto centre = [&](std::string_view words) {
    return display_width(words) * character_width < plot_right - left ? (left + plot_right) / 2
                                                                      : tile_width / 2;
  };
  std::string elements =
      text(centre(title), 17, "middle", shorten(title, 35), R"( font-weight="bold")");
  const std::vector<double> ticks = x.ticks();
  for (size_t i = 0; i < (names.empty() ? ticks.size() : names.size()); ++i) {
    const double at = x(names.empty() ? ticks[i] : static_cast<double>(i));
    elements += line(at, top, at, bottom, grid_colour);
    if (i % (names.size() / 7 + 1) == 0)
      elements += text(at, bottom + 15, "middle", names.empty() ? x.label(ticks[i]) : names[i],
                       R"( font-size="13")");
  }
  elements += line(left, bottom, plot_right, bottom, axis_colour);
  return elements + text(centre(x_label), bottom + 32, "middle", shorten(x_label, 40));
}

// A nested <svg> hides what falls outside it, and unlike a clip path needs no id of its own.
std::string clipped(std::string_view elements, double left, double bottom) {
  return fmt::format(
      R"(<svg x="{0}" y="{1}" width="{2}" height="{3}" viewBox="{0} {1} {2} {3}">{4}</svg>)", left,
      plot_top, plot_right - left, bottom - plot_top, elements);
}

std::string band(const Series& series, const Axis& x, const Axis& y) {
  std::string upper;
  std::string lower;
  for (const Point& point : series.points) {
    if (!std::isfinite(point.y + point.margin)) continue;
    upper += fmt::format("{:.1f},{:.1f} ", x(point.x), y(point.y + point.margin));
    lower.insert(0, fmt::format("{:.1f},{:.1f} ", x(point.x), y(point.y - point.margin)));
  }
  if (upper.empty()) return "";
  return fmt::format(R"(<polygon points="{}{}" fill="{}" fill-opacity="0.14"/>)", upper, lower,
                     colour(series.style));
}

std::string curve(const Series& series, LinePlot::Marks marks, const Axis& x, const Axis& y) {
  using enum LinePlot::Marks;
  const size_t count = series.points.size();
  const size_t marker_every = marks == bands ? (count + 11) / 12 : 1;
  const bool whisker = marks == whiskers || (marks == bands && count == 1);
  std::string path;
  std::string elements;
  bool joined = false;
  for (size_t i = 0; i < count; ++i) {
    const auto [at, value, margin] = series.points[i];
    if (std::isfinite(value)) {
      path += fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', x(at), y(value));
      if (whisker && std::isfinite(margin)) {
        elements += line(x(at), y(value - margin), x(at), y(value + margin), colour(series.style));
      }
      if (marks != lines && !series.dashed && (count - 1 - i) % marker_every == 0) {
        elements += marker(series.style, x(at), y(value));
      }
    }
    joined = std::isfinite(value);
  }
  return stroke(path, colour(series.style), 1.6, series.dashed) + elements;
}

// Names that would leave too little room on the left stand above their marks.
Tile draw(const BarPlot& plot, const Range& range, int longest_name) {
  const bool names_above = longest_name > 16;
  const double left = names_above ? 20 : 14 + character_width * longest_name;
  const double between_names = names_above ? 32 : 17;
  const double top = plot.title.empty() ? 4 : plot_top;
  const Axis x(range, left, plot_right);
  std::string marks;
  double y = top - 8;
  for (auto bar = plot.bars.begin(); bar != plot.bars.end(); ++bar) {
    const auto& [name, style, value, margin] = *bar;
    const bool is_first = bar == plot.bars.begin() || bar[-1].name != name;
    y += is_first ? between_names : 7;
    const auto alike =
        static_cast<double>(std::ranges::count(plot.bars, name, &BarPlot::Bar::name));
    if (is_first)
      marks += names_above ? text(left, y - 10, "start", shorten(name, 36))
                           : text(left - 6, y + 1.5 + 3.5 * alike, "end", name);
    if (!std::isfinite(value)) continue;
    marks +=
        plot.filled ? line(x(0), y, x(value), y, colour(style), 13) : marker(style, x(value), y);
    if (!std::isfinite(margin)) continue;
    // On a bar of any colour, a dark whisker shows by its white edge.
    if (plot.filled) marks += line(x(value - margin), y, x(value + margin), y, "#ffffff", 3.5);
    marks += line(x(value - margin), y, x(value + margin), y, colour(plot.filled ? 0 : style), 1.5);
  }
  const double bottom = y + 10;
  return {tile_width, bottom + axis_height, plot.title + ": " + plot.x_label,
          frame(plot.title, plot.x_label, x, {}, left, top, bottom) +
              line(x(0), top, x(0), bottom, axis_colour) + marks};
}

Range values_shown(const std::vector<LinePlot>& plots) {
  Range ys;
  Range intervals;
  for (const LinePlot& plot : plots) {
    const auto shown = [&](double y) { return std::abs(y) <= plot.reach ? y : std::nan(""); };
    for (const Series& series : plot.series) {
      for (const Point& point : series.points) {
        ys.include(shown(point.y));
        intervals.include(shown(point.y - point.margin));
        intervals.include(shown(point.y + point.margin));
      }
    }
  }
  if (intervals.low <= intervals.high) {
    const bool is_whole = ys.high == ys.low || plots[0].marks == LinePlot::Marks::whiskers;
    ys.include(intervals, is_whole ? intervals.high - intervals.low : (ys.high - ys.low) / 2);
  }
  return ys;
}

Tile draw(LinePlot plot, const Range& ys) {
  Range xs;
  if (!plot.x_names.empty()) {
    xs = {-0.3, static_cast<double>(plot.x_names.size()) - 0.7};
    // Whiskers at one place are set slightly apart.
    const auto count = static_cast<double>(plot.series.size());
    for (double i = 0.5 - count / 2; Series& series : plot.series) {
      for (Point& point : series.points)
        point.x += i * std::min(0.02 * (xs.high - xs.low), 0.5 / count);
      ++i;
    }
  }
  for (const Series& series : plot.series) {
    for (const Point& point : series.points) xs.include(point.x);
  }
  constexpr double left = 56;
  const double bottom = plot.tall ? 300 : 200;
  const Axis x(xs, left, plot_right, plot.whole_x);
  const Axis y(ys, bottom, plot_top);
  std::string elements = frame(plot.title, plot.x_label, x, plot.x_names, left, plot_top, bottom);
  for (const double tick : y.ticks()) {
    elements += line(left, y(tick), plot_right, y(tick), tick == 0 ? "#bbbbbb" : grid_colour);
    elements += text(left - 5, y(tick) + 4, "end", y.label(tick), R"( font-size="13")");
  }
  std::string marks;
  for (const Series& series : plot.series) {
    if (series.band_alone || plot.marks == LinePlot::Marks::bands) marks += band(series, x, y);
  }
  for (const Series& series : plot.series) {
    if (!series.band_alone) marks += curve(series, plot.marks, x, y);
  }
  return {tile_width, bottom + axis_height, plot.title + " by " + plot.x_label,
          elements + clipped(marks, left, bottom)};
}

}  // namespace

Tile draw(const LinePlot& plot) { return draw(plot, values_shown({plot})); }

std::vector<Tile> draw(const std::vector<LinePlot>& plots) {
  const Range ys = values_shown(plots);
  std::vector<Tile> tiles;
  tiles.reserve(plots.size());
  for (const LinePlot& plot : plots) tiles.push_back(draw(plot, ys));
  return tiles;
}

std::vector<Tile> draw(const std::vector<BarPlot>& plots) {
  Range range{0, 0};
  int longest_name = 0;
  for (const BarPlot& plot : plots) {
    for (const BarPlot::Bar& bar : plot.bars) {
      range.include(bar.value);
      range.include(bar.value + bar.margin);
      if (!plot.filled) range.include(bar.value - bar.margin);
      longest_name = std::max(longest_name, display_width(bar.name));
    }
  }
  std::vector<Tile> tiles;
  tiles.reserve(plots.size());
  for (const BarPlot& plot : plots) tiles.push_back(draw(plot, range, longest_name));
  return tiles;
}

std::vector<Tile> legend(const std::vector<Series>& series) {
  std::vector<Tile> tiles;
  for (const Series& one : series) {
    const std::string name = shorten(one.name, 33);
    tiles.push_back({std::ceil(36 + character_width * display_width(name)), 20, one.name,
                     stroke("M4 11h22", colour(one.style), 1.6, one.dashed) +
                         marker(one.style, 15, 11) + text(30, 16, "start", name)});
  }
  return tiles;
}

Tile swatch(int style) { return {10, 10, "", marker(style, 5, 5)}; }

std::string svg(const Tile& tile) {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(role="img" aria-label="{2}" font-family="Helvetica, Arial, sans-serif" font-size="14" )"
      R"(fill="#222222">{3}</svg>)",
      tile.width, tile.height, escape_html(tile.description), tile.elements);
}

Tile as_one(const Picture& picture, int most_across) {
  // A long legend wraps at the plots' width, and does not widen the figure.
  double limit = tile_width;
  for (const std::vector<Tile>& row : picture) {
    if (!row.empty() && row[0].width == tile_width) {
      limit =
          std::clamp(tile_width * static_cast<double>(row.size()), limit, most_across * tile_width);
    }
  }
  Tile whole{0, 0, "", R"(<rect width="100%" height="100%" fill="#ffffff"/>)"};
  for (const std::vector<Tile>& row : picture) {
    double x = 0;
    double y = whole.height;
    for (const Tile& tile : row) {
      if (x > 0 && x + tile.width > limit) {
        x = 0;
        y = whole.height;
      }
      whole.elements +=
          fmt::format("\n<g transform=\"translate({} {})\">{}</g>", x, y, tile.elements);
      whole.description = tile.description;
      x += tile.width;
      whole.width = std::max(whole.width, x);
      whole.height = std::max(whole.height, y + tile.height);
    }
  }
  return whole;
}

Tile for_print(const Picture& picture) {
  const Tile column = as_one(picture, 1);
  return column.height <= 2.5 * tile_width ? column : as_one(picture);
}

}  // namespace wick::apps
