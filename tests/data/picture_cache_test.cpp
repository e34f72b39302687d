#include <algorithm>

#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

struct CachedFolder : Scratch {
  CachedFolder() {
    setenv("WICK_DATA", (*this / "cache").c_str(), 1);
    write_all("d", tree_of({{"cat", 11}, {"dog", 6}}));
  }
  ~CachedFolder() { unsetenv("WICK_DATA"); }
  CachedFolder(const CachedFolder&) = delete;
  CachedFolder& operator=(const CachedFolder&) = delete;

  // Checks that the cache gives what memory does, and returns how many pictures it decoded.
  int64_t load() const {
    int64_t decoded = 0;
    LoadOptions options{.image_size = 1, .channels = 1};
    const auto plain = data::load(*this / "d", options);
    options.cache_from = 0;
    options.on_progress = [&](int64_t, int64_t) { ++decoded; };
    auto cached = data::load(*this / "d", options);
    CHECK(shades_by_class(cached) == shades_by_class(plain));
    CHECK(cached.train.images.to_vector<uint8_t>() == plain.train.images.to_vector<uint8_t>());
    CHECK(cached.test_fingerprints == plain.test_fingerprints);
    cached.train.images.fill_(0);  // which must not reach the file
    return decoded;
  }
  std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(*this / "cache/decoded-pictures")) {
      found.push_back(entry.path());
    }
    return found;
  }
};

TEST_CASE("a large folder is decoded once, and again after any change or damage") {
  const CachedFolder folder;
  CHECK(folder.load() == 17);
  CHECK(folder.load() == 0);
  fs::rename(folder / "d/cat/10.pgm", folder / "d/dog/10.pgm");
  CHECK(folder.load() == 17);
  write_file(folder / "d/cat/00.pgm", dot(200));
  CHECK(folder.load() == 17);

  REQUIRE(folder.files().size() == 1);
  const fs::path file = folder.files()[0];
  CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  write_file(file, contents_of(file).replace(3, 1, "\xff"));
  CHECK(folder.load() == 17);
  fs::resize_file(file, 5);
  CHECK(folder.load() == 17);
  CHECK(folder.load() == 0);

  fs::rename(folder / "d", folder / "moved");
  load_data(folder / "moved", {.image_size = 1, .channels = 1, .cache_from = 0});
  load_data(folder / "moved", {.image_size = 2, .test_only = true, .cache_from = 0});
  CHECK(folder.files() == std::vector{file});
  fs::rename(folder / "moved", folder / "d");

  const std::string unused = folder.write("cache/decoded-pictures/unused.wick-cache", "");
  fs::last_write_time(unused, fs::file_time_type::clock::now() - std::chrono::days(31));
  folder.write("d/cat/bad.pgm", "P5");
  CHECK_ERROR("bad.pgm",
              load_data(folder / "d", {.image_size = 1, .channels = 1, .cache_from = 0}));
  CHECK(folder.files().empty());
}

TEST_CASE("clearing the cache leaves the user's old files alone") {
  const CachedFolder folder;
  std::vector<std::string> own;
  for (const std::string place : {"cache/", "cache/pictures/", "cache/decoded-pictures/"}) {
    for (const char* name : {"holiday.jpg", "0123456789abcdef", "film.part", "empty.lock"}) {
      own.push_back(folder.write(place + name, ""));
      fs::last_write_time(own.back(), fs::file_time_type::clock::now() - std::chrono::days(400));
    }
  }
  CHECK(folder.load() == 17);
  for (const std::string& file : own) CHECK_MESSAGE(fs::exists(file), file);
  CHECK(std::ranges::distance(fs::directory_iterator(folder / "cache/pictures")) == 4);
}

TEST_CASE("a folder loads into memory where the cache cannot be written") {
  const CachedFolder folder;
  folder.write("cache", "a file in the folder's place");
  CHECK(folder.load() == 17);
}

TEST_CASE("training pictures can be kept whole, and test pictures are still cropped") {
  const Scratch scratch;
  for (int i = 0; i < 5; ++i) {
    scratch.write(fmt::format("d/a/{}.pgm", i),
                  fmt::format("P5 3 1 255\n{0}a{0}", static_cast<char>('p' + i)));
  }
  const DataSplits data =
      load_data(scratch / "d",
                {.image_size = 1, .channels = 1, .framing = {.crop = 1}, .for_random_crops = true});
  CHECK(std::ranges::min(data.train.images.data<uint8_t>()) > 'h');
  CHECK(data.train.slice(1, 3).aspects.to_vector<float>() == std::vector<float>{3, 3});
  CHECK(data.test.images.to_vector<uint8_t>() == std::vector<uint8_t>{'a'});
  CHECK(!data.test.aspects.defined());
}

}  // namespace
}  // namespace wick::test
