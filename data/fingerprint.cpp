// Two pictures are copies if they differ by no more than their formats and sizes can explain. So
// two PNGs of one size must agree closely, while a small JPEG may stray further from its original.
// The allowances were measured on copies of CIFAR-10's and Fashion-MNIST's images.

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <queue>
#include <string>
#include <tuple>
#include <utility>

#include <wick/core/support/checksum.hpp>
#include <wick/data/fingerprint.hpp>

namespace wick::data {
namespace {

constexpr int64_t grid_side = 16;
constexpr int64_t thousandths = 1000;  // whole numbers come out alike on every processor

// The mean red, green and blue of one cell of the grid, in thousandths of a shade.
std::array<int64_t, 3> cell_mean(const PixelView& picture, int64_t row, int64_t column) {
  const auto [width, height] = picture.extent;
  // How many sixteenths of a pixel lie in the cell.
  const auto overlap = [](int64_t pixel, int64_t cell, int64_t side) {
    return std::min((cell + 1) * side, (pixel + 1) * grid_side) -
           std::max(cell * side, pixel * grid_side);
  };
  std::array<int64_t, 3> sums{};
  for (int64_t y = row * height / grid_side; y * grid_side < (row + 1) * height; ++y) {
    const int64_t rows = overlap(y, row, height);
    for (int64_t x = column * width / grid_side; x * grid_side < (column + 1) * width; ++x) {
      const int64_t weight = rows * overlap(x, column, width);
      for (int c = 0; c < 3; ++c) sums[c] += weight * picture.at(y, x, c);
    }
  }
  for (int64_t& sum : sums) sum = sum * thousandths / (width * height);
  return sums;
}

int64_t shorter_side(const Appearance& picture) { return std::min(picture.width, picture.height); }

// The standard deviation of the shades.
double contrast_of(const Appearance& picture) {
  const auto& shades = picture.shades;
  const auto count = std::ssize(shades);
  const int64_t sum = std::accumulate(shades.begin(), shades.end(), 0);
  const int64_t squares = std::inner_product(shades.begin(), shades.end(), shades.begin(), 0);
  return std::sqrt(count * squares - sum * sum) / count;
}

// The root mean square of the shades' differences.
double distance_between(const Appearance& a, const Appearance& b) {
  int squares = 0;
  for (size_t i = 0; i < a.shades.size(); ++i) {
    squares += (a.shades[i] - b.shades[i]) * (a.shades[i] - b.shades[i]);
  }
  return std::sqrt(squares / static_cast<double>(a.shades.size()));
}

// How far a copy may be. Rounding, compression and scaling err independently, and the last two err
// more in small pictures and at strong edges.
double allowance(const Appearance& a, const Appearance& b, double contrast, bool is_scaled) {
  constexpr double rounding = 0.7;
  double compression = 0;
  for (const Appearance& each : {a, b}) {
    const double at_edges = each.colour[0] == 0 ? 0.03 : 0.08;  // colour is compressed harder
    if (each.is_lossy)
      compression = std::max(compression, 30.0 / shorter_side(each) + at_edges * contrast);
  }
  const auto side = static_cast<double>(std::min(shorter_side(a), shorter_side(b)));
  const double scaling = is_scaled ? 30 / side + (0.015 + 24 / (side * side)) * contrast : 0;
  // Programs weigh the colours differently when they turn a picture grey.
  const auto& colour = a.colour[0] == 0 ? b.colour : a.colour;
  const double greying = (a.colour[0] == 0) == (b.colour[0] == 0)
                             ? 0
                             : 0.5 * std::hypot(colour[0] - 128, colour[1] - 128) + 0.1 * contrast;
  return std::min(std::hypot(std::hypot(rounding, greying), compression, scaling), 0.4 * contrast);
}

bool look_alike(const Appearance& a, const Appearance& b, double contrast, double distance) {
  const bool is_scaled = a.width != b.width || a.height != b.height;
  const double allowed = allowance(a, b, contrast, is_scaled);
  if (distance > allowed) return false;

  // A picture that was turned grey is still a copy.
  for (size_t c = 0; c < 2 && a.colour[0] != 0 && b.colour[0] != 0; ++c) {
    if (std::abs(a.colour[c] - b.colour[c]) > 1 + allowed) return false;
  }
  // Pictures that differ only in their texture disagree on half the tiles. Few survive being scaled
  // to less than three pixels each.
  if (is_scaled && std::min(shorter_side(a), shorter_side(b)) < 24) return true;
  const int clear = std::popcount((a.lighter | a.darker) & (b.lighter | b.darker));
  const int opposed = std::popcount((a.lighter & b.darker) | (a.darker & b.lighter));
  return opposed <= 2 + clear / 8;
}

}  // namespace

Appearance appearance_of(const PixelView& upright, bool is_lossy) {
  int64_t grey[grid_side][grid_side];
  std::array<int64_t, 2> colour{};
  bool has_colour = false;
  for (int64_t y = 0; y < grid_side; ++y) {
    for (int64_t x = 0; x < grid_side; ++x) {
      const auto [red, green, blue] = cell_mean(upright, y, x);
      grey[y][x] = (299 * red + 587 * green + 114 * blue) / 1000;
      colour[0] += blue - grey[y][x];
      colour[1] += red - grey[y][x];
      has_colour |= std::max({red, green, blue}) - std::min({red, green, blue}) > 2 * thousandths;
    }
  }

  Appearance look{
      .width = static_cast<uint16_t>(std::min<int64_t>(upright.extent.width, UINT16_MAX)),
      .height = static_cast<uint16_t>(std::min<int64_t>(upright.extent.height, UINT16_MAX)),
      .is_lossy = static_cast<uint8_t>(is_lossy)};
  for (size_t c = 0; c < 2 && has_colour; ++c) {
    look.colour[c] = 128 + colour[c] / (2 * thousandths * grid_side * grid_side);
  }
  // A shade is a mean of 4×4 cells, and shares the outer ones with its neighbours.
  constexpr int64_t weights[] = {2, 3, 3, 2};
  for (int64_t shade = 0; shade < 25; ++shade) {
    int64_t sum = 0;
    for (int64_t y = 0; y < 4; ++y) {
      for (int64_t x = 0; x < 4; ++x) {
        sum += weights[y] * weights[x] * grey[shade / 5 * 3 + y][shade % 5 * 3 + x];
      }
    }
    look.shades[shade] = (sum / 100 + thousandths / 2) / thousandths;
  }
  // A tile is 2×2 cells.
  const int64_t noise = (is_lossy ? 160 : 16) * thousandths / shorter_side(look);
  for (int64_t tile = 0; tile < 64; ++tile) {
    const int64_t y = tile / 8 * 2;
    const int64_t x = tile % 8 * 2;
    const int64_t lead = grey[y][x] + grey[y + 1][x + 1] - grey[y][x + 1] - grey[y + 1][x];
    if (lead > noise) look.lighter |= uint64_t{1} << tile;
    if (lead < -noise) look.darker |= uint64_t{1} << tile;
  }
  return contrast_of(look) < 1 ? Appearance() : look;
}

uint64_t hash_pixels(std::span<const uint8_t> rgba, int64_t width) {
  return Checksum().add(std::to_string(width)).add(std::as_bytes(rgba)).value();
}

CopyFinder::CopyFinder(std::span<const Fingerprint> pictures) {
  for (int64_t i = 0; i < std::ssize(pictures); ++i) {
    if (!pictures[i].appearance.is_blank()) tree_.push_back({pictures[i].appearance, i});
  }
  build(tree_);
}

// A k-d tree. The middle node of a range splits the others, by the shade that varies most.
void CopyFinder::build(std::span<Node> nodes) {
  if (nodes.size() < 2) return;
  std::array<int64_t, 25> spread{};
  for (size_t i = 0; i < nodes.size() / 2; ++i) {
    const auto& one = nodes[i].appearance.shades;
    const auto& other = nodes[nodes.size() - 1 - i].appearance.shades;
    for (size_t s = 0; s < spread.size(); ++s) spread[s] += std::abs(one[s] - other[s]);
  }
  const size_t axis = std::ranges::max_element(spread) - spread.begin();
  const size_t middle = nodes.size() / 2;
  std::ranges::sort(nodes, {}, [&](const Node& node) {
    return (int64_t{node.appearance.shades[axis]} << 48) + node.place;
  });
  nodes[middle].axis = axis;
  build(nodes.first(middle));
  build(nodes.subspan(middle + 1));
}

// Searches the nearest branches first (Beis and Lowe, 1997), and only so many nodes.
std::vector<int64_t> CopyFinder::copies_of(const Appearance& picture) const {
  constexpr int most_visits = 300;
  const double contrast = contrast_of(picture);
  using Branch = std::tuple<int, size_t, size_t>;  // how far it lies, squared; its start and stop
  std::priority_queue<Branch, std::vector<Branch>, std::greater<>> branches;
  if (!picture.is_blank()) branches.emplace(0, 0, tree_.size());
  std::vector<std::pair<double, int64_t>> found;
  for (int visits = 0; visits < most_visits && !branches.empty();) {
    auto [far, start, stop] = branches.top();
    branches.pop();
    for (; start < stop; ++visits) {
      const size_t middle = start + (stop - start) / 2;
      const auto& [other, place, axis] = tree_[middle];
      const double distance = distance_between(picture, other);
      if (distance < contrast / 2 &&
          look_alike(picture, other, std::min(contrast, contrast_of(other)), distance)) {
        found.emplace_back(distance, place);
      }
      const int gap = picture.shades[axis] - other.shades[axis];
      if (gap < 0) {
        branches.emplace(far + gap * gap, middle + 1, std::exchange(stop, middle));
      } else {
        branches.emplace(far + gap * gap, std::exchange(start, middle + 1), middle);
      }
    }
  }
  std::ranges::sort(found);
  std::vector<int64_t> places;
  places.reserve(found.size());
  for (const auto& [distance, place] : found) places.push_back(place);
  return places;
}

void group_copies(std::span<Fingerprint> pictures) {
  constexpr int64_t most_copies = 100;
  constexpr int64_t most_of_one_size = 20;
  std::vector<Fingerprint> distinct(pictures.begin(), pictures.end());
  std::ranges::sort(distinct);
  // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile libstdc++'s ranges::unique
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());

  // Disjoint sets, in which each picture leads to the first of its copies.
  std::vector<int64_t> earlier(distinct.size());
  std::iota(earlier.begin(), earlier.end(), 0);
  const auto first_copy = [&](int64_t i) {
    while (earlier[i] != i) i = earlier[i] = earlier[earlier[i]];
    return i;
  };
  const CopyFinder finder(distinct);
  for (int64_t i = 0; i < std::ssize(distinct); ++i) {
    std::vector<int64_t> copies = finder.copies_of(distinct[i].appearance);
    if (i > 0 && distinct[i - 1].pixels == distinct[i].pixels) copies.push_back(i - 1);
    for (const int64_t copy : copies) {
      const int64_t one = first_copy(i);
      const int64_t other = first_copy(copy);
      earlier[std::max(one, other)] = std::min(one, other);
    }
  }

  std::vector<int64_t> sizes(distinct.size());
  std::vector<bool> is_crowd(distinct.size());
  std::map<std::tuple<int64_t, int, int>, int64_t> of_one_size;
  for (int64_t i = 0; i < std::ssize(distinct); ++i) {
    const int64_t first = first_copy(i);
    const Appearance& look = distinct[i].appearance;
    if (++sizes[first] > most_copies ||
        ++of_one_size[{first, look.width, look.height}] > most_of_one_size)
      is_crowd[first] = true;
  }
  for (Fingerprint& picture : pictures) {
    const int64_t first =
        first_copy(std::ranges::lower_bound(distinct, picture) - distinct.begin());
    if (!is_crowd[first]) {
      picture.group = distinct[first].pixels;
    } else {
      picture.appearance = {};
    }
  }
}

bool has_twin_classes(std::span<const Fingerprint> pictures, std::span<const int64_t> labels) {
  constexpr int64_t fewest_twins = 3;
  std::map<std::tuple<uint64_t, int, int, int>, std::vector<size_t>> alike;
  for (size_t i = 0; i < pictures.size(); ++i) {
    const auto& [pixels, look, group] = pictures[i];
    alike[{group, look.width, look.height, look.is_lossy}].push_back(i);
  }
  std::map<int64_t, int64_t> twins;  // both by label
  std::map<int64_t, int64_t> others;
  for (const auto& [key, places] : alike) {
    const size_t first = places[0];
    const bool are_twins =
        std::ranges::any_of(places, [&](size_t i) { return labels[i] != labels[first]; }) &&
        std::ranges::any_of(places,
                            [&](size_t i) { return pictures[i].pixels != pictures[first].pixels; });
    for (const size_t i : places) ++(are_twins ? twins : others)[labels[i]];
  }
  return std::ranges::any_of(twins, [&](const auto& counted) {
    return counted.second >= fewest_twins && counted.second > others[counted.first];
  });
}

}  // namespace wick::data
