#include <algorithm>
#include <numeric>
#include <set>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

namespace {

constexpr int height = 6;
constexpr int width = 7;

// Leaves pixels as they are, from 0 to 255.
const Normalization raw = {{0}, {1.0 / 255}};

// Image n has the label n. Every image's pixels count up from 1.
Dataset numbered(int64_t count) {
  std::vector<int64_t> labels(count);
  std::iota(labels.begin(), labels.end(), 0);
  const Tensor image = counting({height, width, 1}) + 1;
  return {broadcast_to(image, {count, height, width, 1}).to(DType::uint8), Tensor::from(labels)};
}

Values epoch_of_labels(DataLoader& loader) {
  std::vector<Tensor> labels(loader.steps_per_epoch());
  for (Tensor& batch : labels) batch = loader.next().labels;
  return values_of(cat(labels));
}

// The image moved by (dy, dx) over a black ground, and then perhaps mirrored.
Values moved(int dy, int dx, bool mirror) {
  Values pixels;
  for (int h = 0; h < height; ++h) {
    for (int w = 0; w < width; ++w) {
      const int y = h + dy;
      const int x = (mirror ? width - 1 - w : w) + dx;
      pixels.push_back(y >= 0 && y < height && x >= 0 && x < width ? 1 + y * width + x : 0);
    }
  }
  return pixels;
}

// Which of the 9 × 9 × 2 ways to move an image occur in a large batch. Anything else fails.
size_t count_augmentations(bool crop, bool mirror) {
  std::set<Values> possible;
  for (int i = 0; i < 9 * 9 * 2; ++i) possible.insert(moved(i % 9 - 4, i / 9 % 9 - 4, i >= 81));

  DataLoader loader(numbered(2000), raw,
                    {.batch_size = 2000, .crop = crop, .mirror = mirror, .device = device});
  Values pixels = values_of(loader.next().images);
  for (double& pixel : pixels) pixel = std::round(pixel);
  std::set<Values> seen;
  for (auto at = pixels.begin(); at != pixels.end(); at += height * width) {
    seen.emplace(at, at + height * width);
  }
  CHECK(std::ranges::includes(possible, seen));
  CHECK(seen.contains(moved(0, 0, false)));
  return seen.size();
}

}  // namespace

TEST_CASE("a loader keeps the order, and the last small batch") {
  DataLoader loader(numbered(5), raw, {.batch_size = 2, .device = device});
  CHECK(loader.steps_per_epoch() == 3);
  CHECK(loader.batch_size_at(2) == 1);
  CHECK(loader.batch_size_at(3) == 2);
  for (int epoch = 0; epoch < 2; ++epoch) CHECK(epoch_of_labels(loader) == Values{0, 1, 2, 3, 4});
  CHECK_SHAPE(DataLoader(numbered(5), raw).next().images, {5, height, width, 1});
}

TEST_CASE("a loader normalises each channel, and pads with black") {
  const Dataset pixel = {Tensor::from({255, 51}, Shape{1, 1, 1, 2}, DType::uint8), indices({0})};
  const Normalization normalization = {{0.5, 0.1}, {0.25, 0.05}};
  CHECK_CLOSE(DataLoader(pixel, normalization, {.device = device}).next().images, {2, 2});
  // 80 of the 81 crops of one pixel miss it.
  CHECK_CLOSE(DataLoader(pixel, normalization, {.crop = true, .device = device}).next().images,
              {-2, -2});
}

TEST_CASE("each shuffled epoch holds every image once, in a new order") {
  for (const int64_t count : {1, 2, 17, 64, 257}) {
    DataLoader loader(numbered(count), raw, {.batch_size = 7, .shuffle = true, .device = device});
    const Values first = epoch_of_labels(loader);
    const Values second = epoch_of_labels(loader);
    CHECK(std::ranges::is_permutation(first, values_of(counting({count}))));
    CHECK(std::ranges::is_permutation(first, second));
    if (count > 2) CHECK(first != second);
  }
}

TEST_CASE("shuffling favours no position, and keeps each image with its label") {
  const Dataset data = {counting({5, 1, 1, 1}).to(DType::uint8), indices({0, 1, 2, 3, 4})};
  DataLoader loader(data, raw, {.shuffle = true, .device = device});
  std::vector<int> counts(25);
  for (int epoch = 0; epoch < 1000; ++epoch) {
    const Batch batch = loader.next();
    CHECK_CLOSE(batch.images, values_of(batch.labels));
    const auto labels = batch.labels.to_vector<int64_t>();
    for (int64_t place = 0; place < 5; ++place) ++counts[place * 5 + labels[place]];
  }
  for (const int count : counts) CHECK(std::abs(count - 200) < 55);  // over 4 deviations
}

TEST_CASE("augmentation moves an image by up to 4 pixels, and mirrors it") {
  CHECK(count_augmentations(false, false) == 1);
  CHECK(count_augmentations(false, true) == 2);
  CHECK(count_augmentations(true, false) == 81);
  CHECK(count_augmentations(true, true) == 162);
}

TEST_CASE("mild augmentation reflects up to 2 pixels, and mirrors an image every other epoch") {
  const auto images = [](DataLoader& loader) {
    return (loader.next().images + 0.5).to(DType::int64).to(DType::float32);
  };
  DataLoader mirroring(numbered(40), raw, {.mirror = true, .device = device, .mild = true});
  const Values first = values_of(slice(slice(images(mirroring), 1, 0, 1), 2, 0, 1));
  const Values second = values_of(slice(slice(images(mirroring), 1, 0, 1), 2, 0, 1));
  CHECK(std::set(first.begin(), first.end()) == std::set<double>{1, width});
  for (size_t n = 0; n < first.size(); ++n) CHECK(first[n] + second[n] == 1 + width);

  DataLoader shifting(numbered(400), raw,
                      {.batch_size = 400, .crop = true, .device = device, .mild = true});
  const Values tops = values_of(slice(slice(images(shifting), 1, 0, 1), 2, 0, 3));
  std::set<Values> seen;
  for (auto at = tops.begin(); at != tops.end(); at += 3) seen.emplace(at, at + 3);
  std::set<Values> expected;
  for (const double row : {0, width, 2 * width}) {
    for (const Values& x : {Values{3, 2, 1}, {2, 1, 2}, {1, 2, 3}, {2, 3, 4}, {3, 4, 5}}) {
      expected.insert({row + x[0], row + x[1], row + x[2]});
    }
  }
  CHECK(seen == expected);
}

TEST_CASE("a batch depends on the seed and the step alone") {
  const auto loader_with = [](uint64_t seed) {
    return DataLoader(numbered(20), raw, {8, true, true, true, seed, device});
  };
  DataLoader walked = loader_with(1);
  for (int64_t step = 0; step < 8; ++step) {
    const Batch expected = walked.next();
    for (const uint64_t seed : {1, 2}) {
      DataLoader jumped = loader_with(seed);
      jumped.seek(step);
      const Batch batch = jumped.next();
      CHECK((values_of(batch.images) == values_of(expected.images)) == (seed == 1));
      CHECK((values_of(batch.labels) == values_of(expected.labels)) == (seed == 1));
    }
  }
}

TEST_CASE("a loader refuses what it cannot serve") {
  const Dataset data = numbered(3);
  CHECK_ERROR("batch size", DataLoader(data, raw, {.batch_size = 0}));
  CHECK_ERROR("uint8", DataLoader({data.images.to(DType::float32), data.labels}, raw));
  CHECK_ERROR("labels", DataLoader({data.images, indices({0})}, raw));
  CHECK_ERROR("1 channels", DataLoader(data, {{0, 0}, {1, 1}}));
  CHECK_ERROR("std", DataLoader(data, {{0}, {0}}));
  CHECK_ERROR("step -1", DataLoader(data, raw).seek(-1));
}

TEST_CASE("a range-for serves one whole epoch") {
  const LoaderOptions options = {.batch_size = 3, .shuffle = true, .device = device};
  DataLoader stepped(numbered(7), raw, options);
  DataLoader ranged(numbered(7), raw, options);
  epoch_of_labels(stepped);
  ranged.next();
  for (int epoch = 1; epoch < 3; ++epoch) {
    std::vector<Tensor> served;
    for (const auto& [images, labels] : ranged) served.push_back(labels);
    CHECK_CLOSE(cat(served), epoch_of_labels(stepped));
  }
}

TEST_CASE("cutout sets one square to the mean, anywhere, and changes nothing else") {
  LoaderOptions options{.batch_size = 300, .shuffle = true, .mirror = true};
  const Values plain = values_of(DataLoader(numbered(300), raw, options).next().images);
  options.cutout = 3;
  const Values cut = values_of(DataLoader(numbered(300), raw, options).next().images);
  std::set<int64_t> corners;
  for (int64_t first = 0; first < std::ssize(cut); first += int64_t{height} * width) {
    const int64_t corner = std::find(cut.begin() + first, cut.end(), 0) - cut.begin() - first;
    corners.insert(corner);
    Values expected(plain.begin() + first, plain.begin() + first + int64_t{height} * width);
    for (int64_t i = 0; i < 9; ++i) expected.at(corner + i / 3 * width + i % 3) = 0;
    CHECK(std::equal(expected.begin(), expected.end(), cut.begin() + first));
  }
  CHECK(corners.size() == (height - 2) * (width - 2));
  CHECK_ERROR("cutout of 7 pixels does not fit", DataLoader(numbered(1), raw, {.cutout = 7}));
}

TEST_CASE("a squeezed picture is served undistorted, and resized crops reach its sides") {
  // Each of 16 columns is 16 brighter than the last, and the picture was twice as wide.
  const Tensor ramp = broadcast_to(counting({16, 1}) * 16, {200, 16, 16, 1});
  const Dataset wide{ramp.to(DType::uint8), Tensor::zeros({200}, DType::int64),
                     Tensor::full({200}, 2)};
  const Values centre = values_of(DataLoader(wide, raw, {.batch_size = 1}).next().images);
  for (int column = 0; column < 16; ++column)
    CHECK(centre[column] == doctest::Approx(60 + 8 * column));

  const Values crops =
      values_of(DataLoader(wide, raw, {.batch_size = 200, .resized_crop = true}).next().images);
  CHECK(std::ranges::min(crops) < 4);
  CHECK(std::ranges::max(crops) > 236);
  std::set<double> spans;
  for (size_t first = 0; first < crops.size(); first += 256)
    spans.insert(crops[first + 15] - crops[first]);
  // The centre spans 120. A crop has 0.55 to 1 of that, stretched by 0.87 to 1.15.
  CHECK(*spans.begin() == doctest::Approx(62).epsilon(0.12));
  CHECK(*spans.rbegin() == doctest::Approx(132).epsilon(0.06));
}
