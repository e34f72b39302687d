#include <array>
#include <cmath>
#include <set>

#include <wick/core/random.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/picture.hpp>
#include <wick/tests/data/drawings.hpp>

namespace wick::test {
namespace {

size_t count_groups(const std::vector<std::string>& files) {
  std::vector<data::Fingerprint> pictures;
  pictures.reserve(files.size());
  std::vector<uint8_t> pixel(3);
  for (const std::string& bytes : files) {
    pictures.push_back(data::decode_picture(bytes, "p", 1, 3, pixel).fingerprint);
  }
  data::group_copies(pictures);
  std::set<uint64_t> groups;
  for (const data::Fingerprint& each : pictures) groups.insert(each.group);
  return groups.size();
}

std::set<uint64_t> groups_in(const std::vector<data::Fingerprint>& pictures) {
  std::set<uint64_t> groups;
  for (const data::Fingerprint& each : pictures) groups.insert(each.group);
  return groups;
}

TEST_CASE("a picture is known after it was scaled, compressed or turned grey") {
  CHECK(count_groups({picture("colour.png"), picture("baseline.jpg"), picture("grey.png"),
                      picture("cmyk.jpg")}) == 1);
#ifndef WICK_HEADER_ONLY_DEPENDENCIES
  CHECK(count_groups({picture("exif-1.jpg"), picture("exif-6.jpg"), picture("exif-3.jpg")}) == 1);
#endif
  CHECK(count_groups({picture("framed.png"), picture("colour.png")}) == 2);

  // More than one search visits, so the tree has to lead to the right ones.
  std::vector<std::string> files;
  for (int i = 0; i < 400; ++i) {
    files.push_back(waves(i, 32, 32));
    files.push_back(waves(i, 21 + i % 7, 27));
  }
  CHECK(count_groups(files) == 400);
}

TEST_CASE("a grey copy is known whether it was made as for JPEG or as for sRGB") {
  const auto value = [](int y, int x, int c) { return std::array{80 + 5 * y, 6 * x, 60}.at(c); };
  for (const auto& weights :
       {std::array{0.299, 0.587, 0.114}, std::array{0.2126, 0.7152, 0.0722}}) {
    const auto grey = [&](int y, int x, int) {
      double sum = 0;
      for (int c = 0; c < 3; ++c) sum += weights[c] * value(y, x, c);
      return std::lround(sum);
    };
    CAPTURE(weights[0]);
    CHECK(count_groups({draw(32, 32, value), draw(32, 32, grey)}) == 1);
  }
}

TEST_CASE("pictures that differ only in texture, shade or colour are no copies") {
  std::vector<std::string> textures;
  std::vector<std::string> shades;
  for (int i = 0; i < 12; ++i) {
    Random random(i);
    textures.push_back(
        draw(96, 96, [&](int y, int, int) { return y < 24 ? 0 : 100 + random.below(9); }));
    shades.push_back(draw(8, 8, [&](int, int, int) { return i; }));
    shades.push_back(draw(8, 8, [&](int, int x, int) { return 20 * x + i; }));
  }
  CHECK(count_groups(textures) == 12);
  CHECK(count_groups(shades) == 24);
  // These two are the same in grey.
  const auto spot = [](int channel, int value) {
    return draw(16, 16, [=](int y, int, int c) { return y < 8 && c == channel ? value : 0; });
  };
  CHECK(count_groups({spot(0, 196), spot(1, 100)}) == 2);
}

TEST_CASE("a crowd of pictures that look alike is not taken for copies") {
  const auto shots = [](int count) {
    std::vector<std::string> files(count, waves(0, 64, 64));
    for (int i = 0; i < count; ++i) files[i][100 + 300 * i] ^= 1;
    return files;
  };
  CHECK(count_groups(shots(20)) == 1);
  CHECK(count_groups(shots(21)) == 21);

  std::vector<std::string> sizes(30);
  for (int i = 0; i < 30; ++i) sizes[i] = waves(0, 30 + i, 30 + i);
  CHECK(count_groups(sizes) == 1);
}

TEST_CASE("an appearance never changes, as weights store it") {
  std::vector<uint8_t> pixel(3);
  const auto look =
      data::decode_picture(picture("colour.png"), "p", 1, 3, pixel).fingerprint.appearance;
  CHECK(Checksum().add(std::as_bytes(std::span(&look, 1))).hex() == "e383b5abc8299e65");
}

TEST_CASE(
    "scaled copies stay on one side of a drawn split, and are not trained on beside a given one") {
  const Scratch scratch;
  for (int i = 0; i < 20; ++i) {
    scratch.write(fmt::format("d/{}/{}.ppm", i % 2, i), waves(i, 32, 32));
    scratch.write(fmt::format("d/{}/{}-large.ppm", i % 2, i), waves(i, 40, 50));
    scratch.write(fmt::format("given/train/{}/{}.ppm", i % 2, i), waves(i, 32, 32));
    if (i < 4) scratch.write(fmt::format("given/test/{}/{}.ppm", i % 2, i), waves(i, 24, 24));
  }
  const data::LoadedData drawn = load_dots(scratch / "d");
  CHECK(drawn.test.size() == 8);
  CHECK(groups_in(drawn.test_fingerprints).size() == 4);
  CHECK(groups_in(drawn.train_fingerprints).size() == 16);
  const data::LoadedData given = load_dots(scratch / "given");
  CHECK(given.train.size() == 16);
  CHECK(given.test.size() == 4);
}

TEST_CASE("one picture in two classes is left out, and named") {
  const Scratch scratch;
  for (int i = 0; i < 10; ++i)
    scratch.write(fmt::format("d/{}/{}.ppm", i % 2, i), waves(i, 32, 32));
  scratch.write("d/1/misfiled.ppm", waves(0, 48, 48));
  for (const std::optional<uint64_t> seed :
       {std::optional<uint64_t>(0), std::optional<uint64_t>()}) {
    const data::LoadedData data = load_dots(scratch / "d", seed);
    CHECK(data.train.size() + data.test.size() == 9);
    CHECK(contains(data.notes[1], scratch / "d/0/0.ppm = " + scratch / "d/1/misfiled.ppm"));
  }
  fs::copy(scratch / "d/0", scratch / "d/again");
  CHECK_ERROR("every picture of the class '0' is in another class too", load_dots(scratch / "d"));
}

TEST_CASE("classes that differ by a small mark keep their pictures, each beside its twin") {
  const Scratch scratch;
  for (int i = 0; i < 10; ++i) {
    std::string bytes = waves(i, 64, 64);
    scratch.write(fmt::format("d/sound/{}.ppm", i), bytes);
    scratch.write(fmt::format("d/scratched/{}.ppm", i), bytes.replace(3001, 6, 6, '\0'));
  }
  const data::LoadedData data = load_dots(scratch / "d");
  CHECK(data.train.size() == 16);
  CHECK(data.test.size() == 4);
  CHECK(groups_in(data.test_fingerprints).size() == 2);

  fs::copy(scratch / "d/sound/0.ppm", scratch / "d/scratched/misfiled.ppm");
  const data::LoadedData misfiled = load_dots(scratch / "d");
  CHECK(misfiled.train.size() + misfiled.test.size() == 19);
}

TEST_CASE("renaming a picture's copy does not change the order of the data") {
  const Scratch scratch;
  for (int i = 0; i < 10; ++i) {
    scratch.write(fmt::format("d/{}/{}.ppm", i % 2, i), waves(i, 32, 32));
  }
  scratch.write("d/0/+first.ppm", waves(0, 48, 48));
  const data::LoadedData before = load_dots(scratch / "d");
  fs::rename(scratch / "d/0/+first.ppm", scratch / "d/0/last.ppm");
  const data::LoadedData after = load_dots(scratch / "d");
  CHECK((after.train_fingerprints == before.train_fingerprints));
  CHECK((after.test_fingerprints == before.test_fingerprints));
}

TEST_CASE("a class of one picture is only trained on") {
  const Scratch scratch;
  const data::LoadedData data =
      load_dots(scratch.write_all("d", tree_of({{"a", 5}, {"b", 1}, {"c", 1}})));
  CHECK(data.train.size() == 6);
  CHECK(data.test.labels.item() == 0);
  CHECK(contains(data.notes[1], "single picture: b, c"));
}

TEST_CASE("a data set's content is the same at any size and split, and not with other labels") {
  const Scratch scratch;
  const std::string root = scratch.write_all("d", tree_of({{"a", 5}, {"b", 5}}));
  const uint64_t content = load_dots(root).content;
  CHECK(data::load(root, {.image_size = 3, .split_seed = 4, .framing = {.crop = 0.5}}).content ==
        content);
  fs::rename(root + "/a/00.pgm", root + "/b/moved.pgm");
  CHECK(load_dots(root).content != content);

  Files files = idx_files();
  const uint64_t arrays = data::load(scratch.write_all("i", files), {}).content;
  CHECK(data::load(scratch / "i", {.channels = 3}).content == arrays);
  files[2].second.back() ^= 1;
  CHECK(data::load(scratch.write_all("i", files), {}).content != arrays);
}

TEST_CASE("a folder does not get a published name by its own, nor is it hidden by one") {
  const Scratch scratch;
  const fs::path before = fs::current_path();
  fs::current_path(scratch / "");
  setenv("WICK_DATA", (scratch / "cache").c_str(), 1);
  scratch.write_all("cifar10", tree_of({{"a", 2}, {"b", 2}}));
  CHECK(load_data("cifar10").name == "own-cifar10");
  CHECK(load_data(scratch.write_all("part/CIFAR-10", cifar10_files())).name == "own-CIFAR-10");
  scratch.write_all("cache/cifar-10-batches-bin", cifar10_files());
  CHECK_ERROR("Write ./cifar10 for the folder", load_data("cifar10"));
  CHECK(load_data("./cifar10").classes.size() == 2);
  unsetenv("WICK_DATA");
  fs::current_path(before);
}

}  // namespace
}  // namespace wick::test
