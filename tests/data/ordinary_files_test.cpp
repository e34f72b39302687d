#include <algorithm>

#include <wick/data/archive.hpp>
#include <wick/data/codecs.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

using namespace std::string_literals;

std::string sample_file(const std::string& name) {
  return contents_of(WICK_FIXTURES "/formats/" + name);
}

// The name says PNG, whatever the bytes are.
std::vector<int64_t> as_loaded(const std::string& bytes) {
  const Scratch scratch;
  const std::string folder = scratch.write_all("d", {{"a/1.png", bytes}});
  return load_data(folder, {.image_size = 20, .split_seed = {}}).test.images.to_vector<int64_t>();
}

TEST_CASE("a webcam's JPEG without Huffman tables is decoded with the standard's") {
  const std::string whole = picture("baseline.jpg");
  std::string frame = whole;
  while (!data::find_jpeg_segment(frame, 0xc4).empty()) {
    const std::string_view tables = data::find_jpeg_segment(frame, 0xc4);
    frame.erase(tables.data() - frame.data(), tables.size());
  }
  CHECK(frame.size() == whole.size() - 432);
  CHECK(as_loaded(frame) == as_loaded(whole));
}

TEST_CASE("a safetensors header may start with spaces") {
  const std::string header = R"({"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})";
  // The length 0x80 starts as a pickle does.
  for (const size_t spaces : {size_t{1}, 0x80 - header.size()}) {
    const std::string bytes = safetensors(std::string(spaces, ' ') + header, "\7");
    CHECK(decode_safetensors(bytes, "w").tensors.at(0).tensor.to_vector<int64_t>()[0] == 7);
  }
}

TEST_CASE("a count of batches that overflowed float16 is a large number") {
  const Scratch scratch;
  const std::string header =
      R"({"num_batches_tracked":{"dtype":"F16","shape":[],"data_offsets":[0,2]}})";
  const WeightFile file = load_safetensors(scratch.write("w", safetensors(header, "\0\x7c"s)));
  CHECK(file.tensors.at(0).tensor.to_vector<int64_t>()[0] == 65504);
}

TEST_CASE("Parquet is named as such, alone or in a folder") {
  const Scratch scratch;
  CHECK_ERROR("is a Parquet file", load_data(scratch.write("d/data/train-0.parquet", "PAR1")));
  CHECK_ERROR("train-0.parquet is a Parquet file", load_data(scratch / "d"));
}

std::string npy(const std::string& type, const std::string& shape, const std::string& elements,
                const std::string& fortran = "False") {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + elements;
}

// Two images of one pixel in each split, but for the files that `changed` replaces.
std::string read_arrays(const Files& changed) {
  const Scratch scratch;
  scratch.write_all("d", {{"X_train.npy", npy("|u1", "(2, 1, 1)", "\1\2")},
                          {"y_train.npy", npy("|u1", "(2,)", "\0\1"s)},
                          {"x_val.npy", npy("|u1", "(2L, 1L, 1L, 1L)", "\3\4")},
                          {"y_val.npy", npy("<i2", "(2, 1)", "\1\0\0\0"s)}});
  return shades_by_class(load_data(scratch.write_all("d", changed)));
}

TEST_CASE("NumPy's labels may be numbers or one-hot, and what is unclear is refused") {
  CHECK(read_arrays({}) == "0 1, 1 2 | 0 4, 1 3");
  CHECK(read_arrays({{"classes.txt", "a\nb\n"}}) == "a 1, b 2 | a 4, b 3");
  const auto labelled = [](const std::string& array) {
    return read_arrays({{"y_train.npy", array}});
  };
  CHECK(labelled(npy("|b1", "(2, 2)", "\0\1\1\0"s)) == "0 2, 1 1 | 0 4, 1 3");
  CHECK_ERROR("image 1 is not in exactly one", labelled(npy("|u1", "(2, 2)", "\0\1\1\1"s)));
  CHECK_ERROR("has the label -1", labelled(npy("|i1", "(2,)", "\1\xff")));
  CHECK_ERROR("has the label 0.5", labelled(npy("<f4", "(2,)", "\0\0\0\0\0\0\0\x3f"s)));
  CHECK_ERROR("labels up to 200", labelled(npy("|u1", "(2,)", "\1\xc8")));
  CHECK_ERROR("holds 2 images, but", labelled(npy("|u1", "(1,)", "\1")));
  CHECK_ERROR("truncated", labelled(npy("|u1", "(2,)", "\1")));
  CHECK_ERROR("the type '<U1'", labelled(npy("<U1", "(2,)", "abcdefgh")));
  CHECK_ERROR("Fortran", labelled(npy("|u1", "(2, 2)", "abcd", "True")));
  CHECK_ERROR("as uint8", read_arrays({{"X_train.npy", npy("<f4", "(2, 1, 1)", "abcdefgh")}}));
  CHECK_ERROR("(N, H, W, 3)", read_arrays({{"X_train.npy", npy("|u1", "(2, 1, 1, 2)", "abcd")}}));
  CHECK_ERROR("names 3 classes", read_arrays({{"classes.txt", "name\na\nb\n"}}));
}

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

TEST_CASE("a build without the libraries for a picture says which it lacks") {
  CHECK_ERROR("libheif-dev", as_loaded(sample_file("colour.heic")));
}

#else

int64_t distance_between(const std::string& one, const std::string& other) {
  const std::vector<int64_t> a = as_loaded(sample_file(one));
  const std::vector<int64_t> b = as_loaded(sample_file(other));
  int64_t largest = 0;
  for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

TEST_CASE("WebP, TIFF, HEIC and AVIF look as the PNG of the same picture does") {
  for (const auto& [ending, most] :
       std::map<std::string, int>{{".webp", 0}, {".tif", 0}, {".heic", 4}, {".avif", 4}}) {
    const std::string& extension = ending;
    for (const std::string name : {"colour", "clear", "grey"}) {
      CHECK_MESSAGE(distance_between(name + extension, name + ".png") <= most, (name + extension));
    }
    CHECK_MESSAGE(distance_between("turned" + extension, "colour.png") <= most, extension);
  }
  for (const std::string name : {"moving.webp", "cmyk.tif", "cmyk-turned.tif"}) {
    CHECK_MESSAGE(distance_between(name, "colour.png") == 0, name);
  }
  for (const std::string name : {"lossy.webp", "jpeg.tif", "palette.tif", "deep.heic"}) {
    CHECK_MESSAGE(distance_between(name, "colour.png") <= 16, name);
  }
  CHECK(distance_between("planes.tif", "clear.png") == 0);
  CHECK(distance_between("multiplied.tif", "clear.png") <= 1);
  CHECK(distance_between("multiplied.avif", "clear.png") <= 4);
  CHECK(distance_between("negative.tif", "grey.png") == 0);
}

TEST_CASE("a TIFF keeps its 16 bits") {
  const std::vector<uint16_t> deep = data::decode_rgba16(sample_file("deep-tiles.tif"), "p");
  const data::Rgba png = data::decode_rgba(sample_file("colour.png"), "p");
  REQUIRE(deep.size() == 4 * 24 * 20);
  for (size_t i = 0; i < deep.size(); ++i) {
    CHECK(deep[i] == (i % 4 == 3 ? 65535 : 256 * png.get()[i] + 7));
  }
  CHECK(data::decode_rgba16(sample_file("colour.tif"), "p").empty());
}

TEST_CASE("a WebP, TIFF, HEIC or AVIF that is cut short, or is no picture, is refused") {
  for (const std::string name : {"lossy.webp", "planes.tif", "colour.heic", "colour.avif"}) {
    const std::string whole = sample_file(name);
    for (size_t size = 16; size + 8 < whole.size(); size += 37) {
      CAPTURE(name);
      CAPTURE(size);
      CHECK(error_of([&] { data::decode_rgba(whole.substr(0, size), "p"); }).starts_with("p is"));
    }
  }
  CHECK_ERROR("floating-point", as_loaded(sample_file("float.tif")));
  CHECK_ERROR("13 bands", as_loaded(sample_file("bands.tif")));
}

TEST_CASE("a .npz is read as Keras and MedMNIST publish it") {
  using Numbers = std::vector<int64_t>;
  const DataSplits keras = load_data(WICK_FIXTURES "/formats/keras.npz");
  CHECK(keras.train.images.shape() == Shape{4, 2, 4, 1});
  CHECK(keras.train.labels.to_vector<int64_t>() == Numbers{0, 1, 2, 1});
  CHECK(keras.test.images.to_vector<int64_t>()[1] == 4 * 24 + 3);
  const DataSplits medmnist = load_data(WICK_FIXTURES "/formats/medmnist.npz");
  CHECK(medmnist.train.images.shape() == Shape{3, 2, 4, 3});
  CHECK(medmnist.test.labels.to_vector<int64_t>() == Numbers{2, 0});
  CHECK(medmnist.test.images.to_vector<int64_t>()[1] == 4 * 24 + 1);
  CHECK(contains(medmnist.notes.at(0), "val_images"));
}

TEST_CASE("a sound zip that cannot be unpacked is not called damaged") {
  // An entry's flags and its method stand both before it and in the directory at the end.
  const auto with_byte = [](size_t offset, char value) {
    std::string zip = pack({{"a", "some contents of a fair length"}}, ARCHIVE_FORMAT_ZIP);
    zip[offset] = zip[zip.find("PK\1\2") + offset + 2] = value;
    return error_of([&] { data::unpack_archive(Scratch().write("z", zip)); });
  };
  CHECK(contains(with_byte(6, 9), "has a password. Unpack it"));
  CHECK(contains(with_byte(8, 9), "such as Deflate64. Unpack it"));
}

#endif

}  // namespace
}  // namespace wick::test
