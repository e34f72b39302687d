#include <algorithm>
#include <cmath>

#include <wick/core/random.hpp>
#include <wick/data/readers.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

using Labels = std::vector<int64_t>;
using Names = std::vector<std::string>;

void check_is_sample_cifar10(const DataSplits& data) {
  CHECK(data.name != "cifar10");
  CHECK(!data.safe_to_mirror);
  CHECK(data.train.labels.to_vector<int64_t>() == Labels{1, 2, 3, 4, 5});
  REQUIRE(data.test.images.shape() == Shape{10, 32, 32, 3});
  const auto pixel = data.test.images.data<uint8_t>().subspan(((7 * 32 + 5) * 32 + 9) * 3, 3);
  CHECK(Labels(pixel.begin(), pixel.end()) == Labels{70, 5, 9});
}

TEST_CASE("CIFAR-10 is found from its folder, its parent or one of its files") {
  const Scratch scratch;
  const std::string folder = scratch.write_all("parent/batches", cifar10_files());
  scratch.write("parent/cifar-10-batches-py/data_batch_1", "pickle");
  for (const std::string& path :
       {folder, folder + "/", folder + "/.", scratch / "parent", folder + "/test_batch.bin"}) {
    check_is_sample_cifar10(load_data(path));
  }
  const DataSplits data = load_data(folder);
  CHECK(data.classes[3] == "cat");
  CHECK(data.normalization.mean[0] == doctest::Approx(30.0 / 255));
  CHECK(data.normalization.std[0] == doctest::Approx(std::sqrt(200.0) / 255));
  CHECK(data.normalization.mean[2] == doctest::Approx(15.5 / 255));

  scratch.write_all("parent/mnist", idx_files());
  CHECK_ERROR("several data sets", load_data(scratch / "parent"));
}

TEST_CASE("a data set's name is looked for in WICK_DATA") {
  const Scratch scratch;
  setenv("WICK_DATA", (scratch / "").c_str(), 1);
  CHECK_ERROR("wick data get cifar10", load_data("cifar10"));
  scratch.write_all("cifar-10-batches-bin", cifar10_files());
  CHECK_ERROR("has 5 training and 10 test images, and cifar10 has 50000", load_data("CIFAR-10"));
  CHECK(data::load("cifar10", {}, {data::conventions_named("0.1.0")}).name == "cifar10");

  for (const auto& [split, count] : {std::pair("train", 60'000U), std::pair("t10k", 10'000U)}) {
    const std::string zeros(count, 0);
    scratch.write(fmt::format("fashion-mnist/{}-images-idx3-ubyte", split),
                  idx({count, 1, 1}, zeros));
    scratch.write(fmt::format("fashion-mnist/{}-labels-idx1-ubyte", split), idx({count}, zeros));
  }
  // These have Fashion-MNIST's names and numbers, but not its content.
  const DataSplits other = load_data("FashionMNIST");
  CHECK(other.name == "own-fashion-mnist");
  CHECK(other.classes[9] == "9");
  CHECK(!other.safe_to_mirror);
  CHECK_ERROR("one of the names", load_data("cifar11"));
  unsetenv("WICK_DATA");
}

TEST_CASE("CIFAR-100 uses the fine label") {
  const Scratch scratch;
  const DataSplits data = load_data(scratch.write_all(
      "c", {{"train.bin", "\x13" + cifar_record(99)}, {"test.bin", "\x01" + cifar_record(4)}}));
  CHECK(data.classes.size() == 100);
  CHECK(data.train.labels.item() == 99);
  CHECK(data.test.images.data<uint8_t>()[0] == 40);
}

TEST_CASE("damaged CIFAR files are named") {
  const Scratch scratch;
  const std::string folder = scratch.write_all("c", cifar10_files());
  const auto with_batch = [&](const std::string& bytes) {
    scratch.write("c/data_batch_3.bin", bytes);
    return load_data(folder);
  };
  CHECK_ERROR("data_batch_3.bin is empty", with_batch(""));
  CHECK_ERROR("data_batch_3.bin is truncated", with_batch(cifar_record(1) + "x"));
  CHECK_ERROR("data_batch_3.bin: record 2 has the label 10",
              with_batch(cifar_record(1) + cifar_record(10)));
  fs::remove(folder + "/data_batch_3.bin");
  CHECK_ERROR("data_batch_3.bin is missing", load_data(folder));

  const std::string published = scratch.write_all("cifar-10-batches-bin", cifar10_files());
  fs::resize_file(published + "/data_batch_1.bin", 10'000 * cifar_record(0).size());
  CHECK_ERROR("data_batch_2.bin is truncated: it has 1 of its 10000", load_data(published));

  scratch.write("py/cifar-10-batches-py/data_batch_1", "\x80\x02");
  CHECK_ERROR("Python edition of CIFAR-10,", load_data(scratch / "py"));
  scratch.write_all("py100", {{"train", "\x80"}, {"test", "\x80"}, {"meta", "\x80"}});
  CHECK_ERROR("wick data get cifar100", load_data(scratch / "py100"));
}

TEST_CASE("class names read the same however they were saved") {
  for (const std::string text : {"café\nsea lion\n", "café\r\nsea lion\r\n", "\ufeffcafé\nsea lion",
                                 "café\rsea lion", "\ncafé \t\n\n sea lion\u00a0\n \n\n"}) {
    CHECK(data::parse_class_names(text, "names") == Names{"café", "sea lion"});
  }
  for (const auto& [first, second] :
       {std::pair{"dog 0", "cat 1"}, {"1: dog", "2: cat"}, {"dog,0", "cat,1"}}) {
    CHECK(data::in_order_of_labels({second, first}) == Names{first, second});
  }
  for (const Names& own :
       {Names{"Grade 2", "Grade 1"}, {"b2", "a1"}, {"cat 7", "dog 3"}, {"1", "0"}}) {
    CHECK(data::in_order_of_labels(own) == own);
  }
  CHECK_ERROR("not UTF-8", data::parse_class_names("caf\xe9\n", "names"));
  CHECK_ERROR("not UTF-8", data::parse_class_names(std::string("\xff\xfez\0", 4), "names"));
  CHECK_ERROR("'a' twice", data::parse_class_names("a\nb\na ", "names"));
  CHECK_ERROR("names is empty", data::parse_class_names("\r\n", "names"));

  const Scratch scratch;
  scratch.write("c/batches.meta.txt",
                "\ufeffa\r\nb\r\nc\r\né \r\ne\r\nf\r\ng\r\nh\r\ni\r\nj\r\n\r\n");
  const DataSplits data = load_data(scratch.write_all("c", cifar10_files()));
  CHECK(data.classes[3] == "é");
  CHECK(data.notes.empty());

  scratch.write("c/batches.meta.txt", "name\na\nb\nc\nd\ne\nf\ng\nh\ni\nj\n");
  CHECK_ERROR("If 'name' is a heading", load_data(scratch / "c"));
}

TEST_CASE("IDX files are read, in grey or as colour") {
  const Scratch scratch;
  const std::string folder = scratch.write_all("MNIST/raw", idx_files());
  const DataSplits data = load_data(scratch / "");
  CHECK(data.classes == Names{"0", "1", "2"});
  CHECK(data.train.images.shape() == Shape{3, 1, 2, 1});
  CHECK(data.test.images.to_vector<int64_t>() == Labels{'g', 'h', 'i', 'j'});
  CHECK(data.test.labels.to_vector<int64_t>() == Labels{2, 0});

  scratch.write("MNIST/raw/classes.txt", "a\nb\nc\n");
  const DataSplits colour = load_data(folder, {.channels = 3});
  CHECK(colour.classes == Names{"a", "b", "c"});
  CHECK(colour.test.slice(1, 9).images.to_vector<int64_t>() ==
        Labels{'i', 'i', 'i', 'j', 'j', 'j'});
  CHECK(colour.test.slice(1, 9).labels.item() == 0);
  CHECK(colour.test.slice(5, 9).size() == 0);
}

TEST_CASE("EMNIST is read upright, one set at a time, with its letters from a") {
  const Scratch scratch;
  for (const std::string set : {"digits", "letters", "balanced"}) {
    for (const std::string split : {"train", "test"}) {
      const std::string stem = "e/emnist-" + set + "-" + split;
      scratch.write(stem + "-images-idx3-ubyte", idx({1, 2, 2}, {1, 3, 2, 4}));
      scratch.write(stem + "-labels-idx1-ubyte", idx({1}, {set == "balanced" ? '\x2e' : '\x01'}));
    }
  }
  CHECK_ERROR("several data sets", load_data(scratch / "e"));
  for (const auto& [set, name] : Files{{"digits", "1"}, {"letters", "a"}, {"balanced", "t"}}) {
    const DataSplits data = load_data(scratch / ("e/emnist-" + set + "-test-labels-idx1-ubyte"));
    CHECK(data.name == "emnist-" + set);
    CHECK(data.train.images.to_vector<int64_t>() == Labels{1, 2, 3, 4});
    CHECK(data.classes.at(data.test.labels.data<int64_t>()[0]) == name);
  }
}

TEST_CASE("damaged IDX files are named") {
  const Scratch scratch;
  const auto with = [&](size_t file, const std::string& bytes) {
    Files files = idx_files();
    files[file].second = bytes;
    return load_data(scratch.write_all("m", files));
  };
  const std::string images = idx_files()[0].second;
  CHECK_ERROR("train-images-idx3-ubyte is empty", with(0, ""));
  for (size_t size = 1; size < images.size(); ++size) {
    CHECK_ERROR("train-images-idx3-ubyte is truncated", with(0, images.substr(0, size)));
  }
  CHECK_ERROR("EiB", with(0, idx({4'000'000'000, 65'536, 65'536}, "")));
  CHECK_ERROR("a web page", with(0, "<html>"));
  CHECK_ERROR("holds 3 images, but", with(1, idx({2}, "ab")));
  CHECK_ERROR("image 2 has the label 122", with(1, idx({3}, {0, 'z', 2})));
  CHECK_ERROR("t10k-labels-idx1-ubyte: image 1 has the label 3", with(3, idx({2}, {3, 0})));
  CHECK_ERROR("does not match", with(2, idx({2, 2, 1}, "ghij")));
  fs::remove(scratch / "m/t10k-labels-idx1-ubyte");
  CHECK_ERROR("missing t10k-labels-idx1-ubyte", load_data(scratch / "m"));
}

TEST_CASE("mutated IDX files are read with every label in range, or refused") {
  Random random(2);
  int accepted = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    Files files = idx_files();
    std::string& bytes = files[random.below(4)].second;
    bytes[random.below(std::ssize(bytes))] = static_cast<char>(random.below(12));
    error_of([&] {
      const DataSplits data = data::read_idx({"m", {files.begin(), files.end()}}, "m");
      CHECK(std::ranges::max(data.test.labels.data<int64_t>()) < std::ssize(data.classes));
      CHECK(data.train.images.size(0) == data.train.size());
      ++accepted;
    });
  }
  CHECK(accepted > 100);
}

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

TEST_CASE("a build without libarchive says so") {
  const Scratch scratch;
  CHECK_ERROR("WICK_HEADER_ONLY_DEPENDENCIES", load_data(scratch.write("c.tar.gz", "\x1f\x8b")));
  CHECK_ERROR("WICK_HEADER_ONLY_DEPENDENCIES", data::gunzip("\x1f\x8b", "m.gz"));
}

#else

TEST_CASE("archives and gzipped files read as their contents do") {
  const Scratch scratch;
  const Files cifar = cifar10_files("./cifar-10-batches-bin/");
  check_is_sample_cifar10(load_data(scratch.write("c.tar.gz", pack(cifar))));
  check_is_sample_cifar10(load_data(scratch.write("c.zip", pack(cifar, ARCHIVE_FORMAT_ZIP))));

  for (const auto& [name, bytes] : idx_files()) scratch.write("m/" + name + ".gz", gzip(bytes));
  CHECK(load_data(scratch / "m").test.labels.to_vector<int64_t>() == Labels{2, 0});
  CHECK(load_data(scratch.write_all("m", idx_files())).train.size() == 3);
}

TEST_CASE("a flipped bit in a gzipped file or an archive never gives other contents") {
  const Scratch scratch;
  const std::string contents = picture("colour.ppm");
  CHECK(data::gunzip(gzip("ab") + gzip("") + gzip("c"), "joined") == "abc");
  Random random(5);
  for (const int format : {ARCHIVE_FORMAT_RAW, ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FORMAT_ZIP}) {
    std::string good = pack({{"a", contents}}, format);
    good.resize(std::min(good.size(), good.find_last_not_of('\0') + 9));  // most of the padding
    int refused = 0;
    for (int trial = 0; trial < 60; ++trial) {
      std::string bytes = good;
      bytes[50 + random.below(std::ssize(bytes) - 150)] ^= 4;
      const std::string error = error_of([&] {
        CHECK(contents == (format == ARCHIVE_FORMAT_RAW
                               ? data::gunzip(bytes, "a.gz")
                               : data::unpack_archive(scratch.write("a", bytes)).at("a")));
      });
      if (contains(error, "damaged")) ++refused;
    }
    CHECK(refused > 45);
  }
}

TEST_CASE("an archive that is cut between two entries is refused") {
  const Scratch scratch;
  const Files files{{"a", "1"}, {"b", "2"}};
  const std::string tar = data::gunzip(pack(files), "tar");
  CHECK(data::unpack_archive(scratch.write("whole", tar)).size() == 2);
  const std::string zip = pack(files, ARCHIVE_FORMAT_ZIP);
  for (const std::string& cut : {tar.substr(0, 1024), gzip(tar.substr(0, 1024))}) {
    CHECK_ERROR("truncated: it stops after 1 entries",
                data::unpack_archive(scratch.write("cut", cut)));
  }
  CHECK_ERROR("not a folder or a whole",
              data::unpack_archive(scratch.write("cut", zip.substr(0, zip.rfind("PK\3\4")))));
}

TEST_CASE("a zip's names keep their accents, whichever system wrote them") {
  const Scratch scratch;
  const auto name_from = [&](const std::string& stored) {
    const std::string blank(stored.size(), 'Q');
    std::string zip = pack({{blank + "/1", "x"}}, ARCHIVE_FORMAT_ZIP);
    for (int copy = 0; copy < 2; ++copy) zip.replace(zip.find(blank + "/1"), blank.size(), stored);
    return data::unpack_archive(scratch.write("z", zip)).begin()->first.string();
  };
  CHECK(name_from("Größe") == "Größe/1");
  CHECK(name_from("Gr\x94\xe1"
                  "e") == "Größe/1");
  CHECK_ERROR("how the names of its folders are encoded", name_from("\xaa\xae\xe2"));
}

TEST_CASE("a damaged or escaping archive is refused") {
  const Scratch scratch;
  const auto load = [&](const std::string& bytes) {
    return load_data(scratch.write("a.tar.gz", bytes));
  };
  CHECK_ERROR("a.tar.gz is empty", load(""));
  CHECK_ERROR("truncated", load(pack(cifar10_files()).substr(0, 200)));
  CHECK_ERROR("truncated", data::gunzip(gzip(cifar_record(1)).substr(0, 60), "m.gz"));
  CHECK_ERROR("not a folder or", load("<html>Not found</html>"));
  CHECK_ERROR("Python edition", load(pack({{"cifar-10-batches-py/data_batch_1", "\x80"}})));
  for (const std::string name : {"../x", "a/../../x", "/x"}) {
    CHECK_ERROR("points outside its folder: " + name, load(pack({{name, "x"}})));
  }
  CHECK_ERROR("two different files called a/1.png",
              load(pack({{"a/1.png", "x"}, {"a/1.png", "y"}})));
  CHECK_ERROR("outside its folder: link", load(pack({{"link", "-> ../x"}})));
}

#endif

}  // namespace
}  // namespace wick::test
