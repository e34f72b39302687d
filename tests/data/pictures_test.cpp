#include <algorithm>
#include <set>

#include <wick/data/dataset.hpp>
#include <wick/data/picture.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

using Pixels = std::vector<uint8_t>;
using Numbers = std::vector<int64_t>;

Pixels decode(const std::string& bytes, int64_t size = 32, int64_t channels = 3) {
  Pixels pixels(size * size * channels);
  data::decode_picture(bytes, "p", size, channels, pixels);
  return pixels;
}

int largest_difference(const std::string& one, const std::string& other) {
  const Pixels a = decode(picture(one));
  const Pixels b = decode(picture(other));
  int largest = 0;
  for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

// Each picture has a shade of its own.
Files tree_of(const std::vector<std::pair<std::string, int>>& folders) {
  Files files;
  for (const auto& [folder, count] : folders) {
    for (int i = 0; i < count; ++i) {
      files.emplace_back(fmt::format("{}/{:02}.pgm", folder, i),
                         dot(static_cast<int>(files.size())));
    }
  }
  return files;
}

DataSplits load_dots(const std::string& path, std::optional<uint64_t> seed = 0) {
  return load_data(path, {.image_size = 1, .split_seed = seed, .channels = 1});
}

TEST_CASE("every form of a picture gives the pixels that a viewer shows") {
  const Pixels colour = decode(picture("colour.png"));
  CHECK(Pixels(&colour[(2 * 32 + 6) * 3], &colour[(2 * 32 + 7) * 3]) == Pixels{48, 16, 216});
  for (const std::string name :
       {"colour.bmp", "colour.ppm", "rgba.png", "palette.png", "palette.gif"}) {
    CHECK_MESSAGE(largest_difference("colour.png", name) == 0, name);
  }
  for (const std::string name : {"baseline.jpg", "progressive.jpg", "cmyk.jpg"}) {
    CHECK_MESSAGE(largest_difference("colour.png", name) <= 5, name);
  }
  for (const std::string name : {"grey.png", "grey-alpha.png", "grey-16.png"}) {
    CHECK_MESSAGE(largest_difference("grey-as-rgb.png", name) == 0, name);
  }
  CHECK(decode(picture("grey.png"), 32, 1)[70] == decode(picture("colour.png"), 32, 1)[70]);
  CHECK(decode(picture("40000.png"))[0] / 255.0 == doctest::Approx(0.61).epsilon(0.003));
  CHECK(decode(picture("clear.png"), 2) ==
        Pixels{255, 255, 255, 127, 127, 255, 255, 255, 255, 127, 127, 255});
}

TEST_CASE("a picture is scaled to cover the square, and cropped at the centre") {
  CHECK(decode("P5 3 1 255\nabc", 1, 1) == Pixels{'b'});
  CHECK(decode("P5 1 3 255\nabc", 2, 1) == Pixels(4, 'b'));
  // Scaling down averages, rather than picks.
  std::string stripes = "P5 64 64 255\n";
  for (int i = 0; i < 64 * 64; ++i) stripes += static_cast<char>(i % 2 * 200);
  CHECK(decode(stripes, 4, 1)[5] == 100);
}

TEST_CASE("a photo in any EXIF orientation is turned upright") {
#ifdef WICK_HEADER_ONLY_DEPENDENCIES
  CHECK_ERROR("WICK_HEADER_ONLY_DEPENDENCIES", decode(picture("exif-6.jpg")));
#else
  for (int orientation = 1; orientation <= 8; ++orientation) {
    CAPTURE(orientation);
    CHECK(largest_difference("colour.png", fmt::format("exif-{}.jpg", orientation)) <= 10);
  }
  CHECK(largest_difference("colour.png", "exif-6.png") <= 10);
#endif
}

TEST_CASE("what cannot be decoded is named with the reason") {
  CHECK_ERROR("p is empty", decode(""));
  CHECK_ERROR("p is a WebP picture", decode(picture("colour.webp")));
  CHECK_ERROR("p is a HEIC picture", decode("1234ftypheic...."));
  CHECK_ERROR("p is a web page", decode("\n<!DOCTYPE html><html>"));
  CHECK_ERROR("p is not a JPEG, PNG", decode("some words"));
  CHECK_ERROR("p is a plain-text PGM picture", decode("P2 1 1 255\n7"));
  CHECK_ERROR("do not run to 255", decode("P5 1 1 15\n\x0f"));
  CHECK_ERROR("do not run to 255", decode("P5 1 1 65535\nab"));
  CHECK(decode("P5\n# Created by GIMP\n1 1\n255\na", 1, 1) == Pixels{'a'});
  CHECK_ERROR("claims 2130706464×2130706464 pixels",
              decode(picture("colour.png").replace(16, 1, "\x7f").replace(20, 1, "\x7f")));
  for (const std::string name : {"colour.png", "colour.bmp", "colour.ppm", "palette.gif",
                                 "baseline.jpg", "progressive.jpg"}) {
    const std::string whole = picture(name);
    for (size_t size = 12; size + 12 < whole.size(); size += 7) {
      CAPTURE(name);
      CAPTURE(size);
      CHECK_ERROR("truncated", decode(whole.substr(0, size)));
    }
  }
}

TEST_CASE("class folders are read with their splits, and without strays") {
  const Scratch scratch;
  Files files = tree_of({{"Train/cat", 4}, {"Train/émeu", 2}, {"val/cat/deeper", 1}});
  files.emplace_back("val/émeu/Ünï.PNG", picture("40000.png"));
  for (const std::string stray :
       {".DS_Store", "Train/.DS_Store", "Train/cat/._00.pgm", "Train/cat/Thumbs.db",
        "Train/.ipynb_checkpoints/a.png", "val/cat/.ipynb_checkpoints/a.png", "val/desktop.ini",
        "__MACOSX/Train/cat/a.png", "val/cat/a.png:Zone.Identifier"}) {
    files.emplace_back(stray, "stray");
  }
  std::vector<std::string> sources{scratch.write_all("pets", files)};
#ifndef WICK_HEADER_ONLY_DEPENDENCIES
  for (auto& [name, contents] : files) name.insert(0, "pets/");
  sources.push_back(scratch.write("pets.tar.gz", pack(files)));
#endif
  for (const std::string& source : sources) {
    const DataSplits data = load_dots(source);
    CHECK(data.classes == std::vector<std::string>{"cat", "émeu"});
    CHECK(data.train.images.to_vector<int64_t>() == Numbers{0, 4, 1, 2, 5, 3});
    CHECK(data.train.labels.to_vector<int64_t>() == Numbers{0, 1, 0, 0, 1, 0});
    CHECK(data.test.images.to_vector<int64_t>() == Numbers{6, 156});
    CHECK(data.normalization.mean[0] == doctest::Approx(2.5 / 255));
    CHECK(data.notes == std::vector<std::string>{
                            "The pictures measure from 1×1 to 32×32, and are scaled to 1×1."});
  }
  CHECK(load_data(sources[0]).train.images.shape() == Shape{6, 32, 32, 3});
  scratch.write("pets/Train/cat/notes.txt", "");
  CHECK(contains(load_dots(sources[0]).notes[0], "notes.txt"));
}

TEST_CASE("class folders are found inside any number of wrapping folders") {
  const Scratch scratch;
  const std::vector<std::string> classes{"cat", "dog"};
  scratch.write_all("one/archive/pets", tree_of({{"cat", 2}, {"dog", 2}}));
  CHECK(load_dots(scratch / "one").classes == classes);
  scratch.write_all("two/archive/pets",
                    tree_of({{"train/cat", 2}, {"train/dog", 2}, {"val/cat", 1}, {"val/dog", 1}}));
  CHECK(load_dots(scratch / "two").classes == classes);
  CHECK(load_dots(scratch / "two").train.size() == 4);
}

TEST_CASE("splits are never taken for classes") {
  const auto load = [](const std::string& one, const std::string& other) {
    const Scratch scratch;
    return load_dots(scratch.write_all("r", tree_of({{one, 2}, {other, 2}})));
  };
  CHECK_ERROR("look like splits", load("train", "test1"));
  CHECK_ERROR("look like splits", load("training_set/cat", "test_set/cat"));
  CHECK_ERROR("look like splits", load("seg_train/sea", "seg_val/sea"));
  CHECK(load("train", "valley").classes.size() == 2);
}

TEST_CASE("a single tree is split by seed, class by class") {
  const Scratch scratch;
  const std::string root = scratch.write_all("v", tree_of({{"bus", 20}, {"train", 10}}));
  const DataSplits data = load_dots(root);
  CHECK(data.classes == std::vector<std::string>{"bus", "train"});
  CHECK(data.test.labels.to_vector<int64_t>() == Numbers{0, 1, 0, 0, 1, 0});
  const auto test = data.test.images.to_vector<int64_t>();
  std::set<int64_t> all(test.begin(), test.end());
  for (const int64_t shade : data.train.images.to_vector<int64_t>())
    CHECK(all.insert(shade).second);
  CHECK(all.size() == 30);
  CHECK(load_dots(root).test.images.to_vector<int64_t>() == test);
  CHECK(load_dots(root, 1).test.images.to_vector<int64_t>() != test);
  CHECK(load_dots(root, std::nullopt).test.size() == 30);
}

TEST_CASE("removing a picture from a single tree moves at most one other between the splits") {
  const Scratch scratch;
  const std::string root = scratch.write_all("v", tree_of({{"a", 100}}));
  const auto test_shades = [&] {
    const auto shades = load_dots(root).test.images.to_vector<int64_t>();
    return std::set<int64_t>(shades.begin(), shades.end());
  };
  for (int i = 0; i < 10; ++i) {
    const std::set<int64_t> before = test_shades();
    REQUIRE(fs::remove(fmt::format("{}/a/{:02}.pgm", root, i)));
    CHECK(std::ranges::count_if(test_shades(), [&](int64_t s) { return !before.contains(s); }) <=
          1);
  }
  fs::rename(root, scratch / "moved");
  const auto moved = load_dots(scratch / "moved").test.images.to_vector<int64_t>();
  fs::rename(scratch / "moved", root);
  CHECK(std::set<int64_t>(moved.begin(), moved.end()) == test_shades());
}

TEST_CASE("loading a folder reports each picture") {
  const Scratch scratch;
  const std::string root = scratch.write_all("v", tree_of({{"train/a", 3}, {"test/a", 1}}));
  Numbers reports;
  load_data(root,
            {.on_progress = [&](int64_t done, int64_t total) { reports.push_back(total - done); }});
  CHECK(reports == Numbers{3, 2, 1, 0});
}

TEST_CASE("faults in class folders are named") {
  const Scratch scratch;
  const std::string root = scratch.write_all("r", tree_of({{"train/a", 1}, {"test/a", 1}}));
  CHECK_ERROR("from 1 to 4096", load_data(root, {.image_size = 5000}));
  scratch.write("r/test/b/1.webp", picture("colour.webp"));
  CHECK_ERROR("the class 'b' is in " + root + "/test but not", load_data(root));
  scratch.write("r/train/b/2.jpg", "<html>");
  CHECK_ERROR("1.webp is a WebP", load_data(root));
  CHECK_ERROR("2.jpg is a web page", load_data(root));
  fs::create_directory(root + "/train/c");
  CHECK_ERROR("'c', but holds no pictures", load_data(root));
  scratch.write("r/train/c/1.pgm", dot(0));
  CHECK_ERROR("the class 'c' is in " + root + "/train but not", load_data(root));
  CHECK_ERROR("'a' has one picture", load_data(root + "/train"));
  CHECK_ERROR("a folder of pictures for each class", load_data(root + "/train/a"));
  fs::create_directory_symlink(".", root + "/train/a/loop");
  CHECK_ERROR("Does a link lead back", load_data(root));
}

}  // namespace
}  // namespace wick::test
