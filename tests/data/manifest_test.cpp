#include <wick/core/ops.hpp>
#include <wick/data/manifest.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

data::LoadedData load_with(const std::string& manifest, const std::string& folder,
                           uint64_t seed = 0) {
  return data::load(folder, {.image_size = 1, .split_seed = seed, .channels = 1},
                    {.manifest = manifest});
}

TEST_CASE("a manifest lists every picture, in the order in which it is served") {
  const Scratch scratch;
  Files files = tree_of({{"train/a", 2}, {"train/b", 1}, {"test/a", 1}, {"val/b", 1}});
  files.emplace_back("train/a/copy.pgm", dot(3));
  CHECK(load_dots(scratch.write_all("d", files))
            .manifest.ends_with(
                "classes,a,b\npath,label,split\ntrain/a/00.pgm,a,train\ntrain/b/00.pgm,b,train\n"
                "train/a/01.pgm,a,train\ntest/a/00.pgm,a,test\ntrain/a/copy.pgm,a,unused\n"
                "val/b/00.pgm,,unused\n"));
}

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
TEST_CASE("a manifest keeps any name as text") {
  const Scratch scratch;
  const std::string root = scratch.write_all(
      "d", tree_of({{"=1+1", 2}, {" a ", 2}, {"'b'", 2}, {"c,\"d\"\r\ne", 2}, {"\xff", 2}}));
  const data::LoadedData first = load_dots(root);
  CHECK(!contains(first.manifest, "\n="));
  CHECK(!contains(first.manifest, ",="));
  CHECK(data::parse_manifest(first.manifest).value().classes == first.classes);
  const data::LoadedData again = load_with(first.manifest, root);
  CHECK(contains(again.notes[0], "as they were before"));
  CHECK(again.manifest == first.manifest);
}
#endif

TEST_CASE("a stored manifest decides for as long as the folder holds its pictures and tables") {
  const Scratch scratch;
  const std::string root = scratch.write_all("d", tree_of({{"a", 2}, {"b", 2}}));
  const data::LoadedData fresh = load_dots(root);
  // As an earlier guess might have read it.
  const std::string stored =
      fresh.manifest.substr(0, fresh.manifest.find("classes")) +
      "classes,y,x\npath,label,split\nb/01.pgm,x,train\na/00.pgm,y,train\nb/00.pgm,y,test\n"
      "a/01.pgm,,unused\n";
  CHECK(shades_by_class(load_with(stored, root)) == "y 0, x 3 | y 2");
  CHECK(load_with(stored, root).train.images.to_vector<int64_t>() == std::vector<int64_t>{3, 0});

  CHECK(load_with(stored, root, 1).classes == fresh.classes);
  CHECK(load_with(stored.substr(0, stored.size() - 9), root).manifest == fresh.manifest);
  scratch.write("d/classes.txt", "b\na\n");
  CHECK(load_with(stored, root).classes == std::vector<std::string>{"b", "a"});
  fs::remove(root + "/classes.txt");
  scratch.write("d/a/new.pgm", dot(9));
  CHECK(load_with(stored, root).classes == fresh.classes);
}

TEST_CASE("a manifest finds the cache of the load that wrote it, and no other order") {
  const Scratch scratch;
  setenv("WICK_DATA", (scratch / "cache").c_str(), 1);
  const std::string root = scratch.write_all("d", tree_of({{"a", 5}, {"b", 5}}));
  int64_t decoded = 0;
  const LoadOptions options{.image_size = 1,
                            .channels = 1,
                            .on_progress = [&](int64_t, int64_t) { ++decoded; },
                            .cache_from = 0};
  std::string manifest = data::load(root, options).manifest;
  data::load(root, options, {.manifest = manifest});
  CHECK(decoded == 10);
  manifest.replace(manifest.find(",train"), 6, ",test");
  CHECK(shades_by_class(data::load(root, options, {.manifest = manifest})) ==
        shades_by_class(load_with(manifest, root)));
  CHECK(decoded == 20);
  unsetenv("WICK_DATA");
}

TEST_CASE("one picture is read into a tensor, and written from one") {
  const Scratch scratch;
  const Tensor wide = read_picture(scratch.write("wide.pgm", "P5 3 2 255\nabcdef"), 0, 1);
  CHECK(wide.shape() == Shape{2, 3, 1});
  write_picture(scratch / "copy.png", wide);
  CHECK(read_picture(scratch / "copy.png", 0, 1).to_vector<uint8_t>() == wide.to_vector<uint8_t>());
  CHECK(read_picture(scratch / "copy.png", 5).shape() == Shape{5, 5, 3});

  write_picture(scratch / "floats.png", Tensor::from({0, 0.5, 1}, Shape{1, 1, 3}));
  CHECK(read_picture(scratch / "floats.png").to_vector<int64_t>() ==
        std::vector<int64_t>{0, 128, 255});
  CHECK_ERROR("from 0 to 1, and one is 2",
              write_picture(scratch / "a.png", Tensor::ones({2, 2}) * 2));
  CHECK_ERROR("must be (H, W)", write_picture(scratch / "a.png", Tensor::ones({3, 4, 5})));
  CHECK_ERROR("does not end in .png", write_picture(scratch / "a.jpg", wide));
}

}  // namespace
}  // namespace wick::test
