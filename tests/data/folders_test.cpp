#include <algorithm>
#include <set>

#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

using Numbers = std::vector<int64_t>;
using Strings = std::vector<std::string>;

// With one picture in each folder, and without drawing a split.
std::string read_folders(const Strings& folders, Files files = {}) {
  for (int i = 0; i < std::ssize(folders); ++i) files.emplace_back(folders[i] + "/1.pgm", dot(i));
  const Scratch scratch;
  return shades_by_class(load_dots(scratch.write_all("r", files), std::nullopt));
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
    REQUIRE(data.notes.size() == 2);
    CHECK(contains(data.notes[0], "Train: cat, émeu. The test pictures are those of"));
    CHECK(data.notes[1] == "The pictures measure from 1×1 to 32×32, and are scaled to 1×1.");
    CHECK(!data.safe_to_mirror);
  }
  CHECK(load_data(sources[0]).train.images.shape() == Shape{6, 32, 32, 3});
  scratch.write("pets/Train/cat/notes.txt", "");
  CHECK(contains(load_dots(sources[0]).notes[1], "notes.txt"));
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

TEST_CASE("splits are found under any of their usual names") {
  for (const auto& [train, test] : Files{{"trainset", "testset"},
                                         {"TrainData", "EvalData"},
                                         {"training_set", "test1"},
                                         {"seg_train/seg_train", "seg_val/seg_val"}}) {
    CHECK(read_folders({train + "/cat", train + "/dog", test + "/cat", test + "/dog"}) ==
          "cat 0, dog 1 | cat 2, dog 3");
  }
  CHECK(read_folders({"test/a", "test/b", "valid/a", "valid/b"}) == "a 0, b 1");
}

TEST_CASE("the test split is the best that has labels, and may lack a class") {
  CHECK(read_folders({"train/a", "train/b", "test/a", "val/a"}) == "a 0, b 1 | a 2");
  CHECK(read_folders({"train/a/images", "train/b/images", "test/images", "val/b"}) ==
        "a 0, b 1 | b 3");
  CHECK(read_folders({"train/a", "train/b", "test"}) == "a 0, b 1");
}

TEST_CASE("a class is not taken for a split") {
  CHECK(read_folders({"train", "valley"}) == "train 0, valley 1");
  CHECK(read_folders({"invalid", "valid"}) == "invalid 0, valid 1");
  CHECK(read_folders({"bus/images", "train/images"}) == "bus 0, train 1");
  CHECK(read_folders({"bus/bus", "train station/a", "train station/b"}) ==
        "bus 0, train station 1 2");
}

TEST_CASE("a tree that could be meant in two ways is refused") {
  CHECK_ERROR("looks like a split", read_folders({"train", "test1"}));
  CHECK_ERROR("looks like a split", read_folders({"cat", "dog", "test"}));
  CHECK_ERROR("does not look like a test split", read_folders({"bus", "train/old", "train/new"}));
  CHECK_ERROR("have other names", read_folders({"train/a", "train/b", "val/A", "val/B"}));
  CHECK_ERROR("the same split", read_folders({"train1/a", "train1/b", "train2/a", "train2/b"}));
  CHECK_ERROR("its name hides it", read_folders({".22", "9mm"}));
  for (const Strings& folders : {Strings{"day/x/cat", "day/x/dog", "night/cat", "night/dog"},
                                 Strings{"cat", "dog", "more/cat", "more/dog"},
                                 Strings{"cat/train", "cat/test", "dog/train", "dog/test"}}) {
    CHECK_ERROR("unclear which folders are the classes", read_folders(folders));
  }
}

TEST_CASE("classes.txt settles which folders are the classes") {
  CHECK(read_folders({"cat/day", "cat/night", "dog/day", "dog/night", "other"},
                     {{"classes.txt", "dog\ncat\n"}}) == "dog 2 3, cat 0 1");
}

TEST_CASE("numbered classes go in order of size") {
  CHECK(read_folders({"10", "2", "1"}) == "1 2, 2 1, 10 0");
}

TEST_CASE("wick's own output is no class") {
  CHECK(read_folders({"cat", "dog"}, {{"runs/r/run.json", "{}"},
                                      {"mine/study.json", "{}"},
                                      {"mine/figures/loss.svg", "<svg"}}) == "cat 0, dog 1");
}

TEST_CASE("copies of a picture are never on both sides of the split") {
  const Scratch scratch;
  const std::string root = scratch.write_all("v", tree_of({{"a", 20}, {"b", 20}}));
  const auto before = load_dots(root);
  for (int shade = 0; shade < 40; ++shade) {
    const std::string name = fmt::format("v/{}/copy {}.ppm", shade < 20 ? "a" : "b", 99 - shade);
    scratch.write(name, "P6 1 1 255\n" + std::string(3, static_cast<char>(shade)));
  }
  const auto distinct = [](const std::vector<data::Fingerprint>& all) {
    return std::set(all.begin(), all.end());
  };
  const auto after = load_dots(root);
  CHECK(after.test.size() == 16);
  CHECK(distinct(after.test_fingerprints) == distinct(before.test_fingerprints));
}

TEST_CASE("a copy of a given test picture is not trained on") {
  CHECK(read_folders({"train/a", "train/b", "test/a"}, {{"train/b/copy.pgm", dot(2)}}) ==
        "a 0, b 1 | a 2");
  CHECK_ERROR("is also a test picture", read_folders({"train/a"}, {{"test/a/1.pgm", dot(0)}}));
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
  scratch.write("r/test/b/1.svg", "<svg");
  CHECK_ERROR("the class 'b' is in " + root + "/test but not", load_data(root));
  scratch.write("r/train/b/2.jpg", "<html>");
  CHECK_ERROR("1.svg is a SVG", load_data(root));
  CHECK_ERROR("2.jpg is a web page", load_data(root));
  fs::create_directory(root + "/train/c");
  CHECK_ERROR("'c', but holds no pictures", load_data(root));
  scratch.write("r/train/c/1.pgm", dot(0));
  CHECK_ERROR("2 pictures cannot be read", load_data(root));
  CHECK_ERROR("a folder of pictures for each class", load_data(root + "/train/a"));
  fs::create_directory_symlink(".", root + "/train/a/loop");
  CHECK_ERROR("Does a link lead back", load_data(root));
}

}  // namespace
}  // namespace wick::test
