// The checksums here are what the library of release 0.1.0 gave for the same files. Stored runs
// hold such checksums, so never compute them again with a later wick.

#include <wick/core/random.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

std::string checksum_by_first_rules(const Files& files, int64_t size = 1, int64_t channels = 0) {
  const Scratch scratch;
  const DataSplits data = data::load(
      scratch.write_all("d", files),
      {.image_size = size, .split_seed = 7, .channels = channels, .framing = {.crop = 1}},
      {data::conventions_named("0.1.0")});
  Checksum checksum;
  for (const Dataset& split : {data.train, data.test}) {
    checksum.add(std::as_bytes(split.images.data<uint8_t>()));
    checksum.add(std::as_bytes(split.labels.data<int64_t>()));
  }
  for (const std::string& name : data.classes) checksum.add(name);
  return checksum.hex();
}

TEST_CASE("rules 1 scale as the first release did") {
  Files files;
  Random random(1);
  for (const int width : {1, 7, 31, 32, 33, 64, 96, 100, 160, 229}) {
    std::string ppm = fmt::format("P6 {} {} 255\n", width, width + 3);
    for (int i = 0; i < 3 * width * (width + 3); ++i) ppm += static_cast<char>(random.bits());
    files.emplace_back(fmt::format("a/{}.ppm", width), ppm);
  }
  CHECK(checksum_by_first_rules(files, 32) == "1d5a688031e499c1");
  CHECK(checksum_by_first_rules(files, 75, 1) == "0d860ac1f9b0ffa5");
}

TEST_CASE("rules 1 decode as the first release did") {
  Files files;
  for (const std::string name : {"white-on-clear.png", "200.png", "framed.png", "cmyk.jpg"}) {
    files.emplace_back("a/" + name, picture(name));
  }
  CHECK(checksum_by_first_rules(files, 8) == "0ceda0e8ee498873");
#ifndef WICK_HEADER_ONLY_DEPENDENCIES
  files.emplace_back("a/turned.jpg", picture("exif-6.jpg"));
  files.emplace_back("a/padded.jpg", picture("exif-6.jpg").insert(2, "\xff"));
  CHECK(checksum_by_first_rules(files, 8) == "51d115fff917abe5");
#endif
  files.clear();
  for (const std::string split : {"emnist-letters-train", "emnist-letters-test"}) {
    files.emplace_back(split + "-images-idx3-ubyte", idx({1, 2, 2}, "abcd"));
    files.emplace_back(split + "-labels-idx1-ubyte", idx({1}, "\1"));
  }
  CHECK(checksum_by_first_rules(files) == "931c645cb1275838");
}

TEST_CASE("rules 1 find classes and splits as the first release did") {
  Files copies = tree_of({{"x/10", 11}, {"x/2/deeper", 7}, {"x/2", 3}, {"x/.hidden", 2}});
  for (int i = 0; i < 9; ++i) copies.emplace_back(fmt::format("x/10/copy{}.pgm", i), dot(i));
  CHECK(checksum_by_first_rules(copies) == "bef923af6cffb433");
  CHECK(checksum_by_first_rules(tree_of(
            {{"trainset/a", 4}, {"trainset/b", 4}, {"testset/a", 6}})) == "09a49050d8fca1a3");
  CHECK(checksum_by_first_rules(tree_of({{"train/a", 6}, {"train/b", 4}, {"bus", 3}})) ==
        "5610b9efa89442d5");
  Files both = tree_of({{"Train/a", 3}, {"Train/b", 2}, {"val/a", 1}, {"val/b", 2}});
  both.emplace_back("val/b/copy.pgm", dot(0));
  CHECK(checksum_by_first_rules(both) == "5cc4e0d437eb6143");
}

}  // namespace
}  // namespace wick::test
