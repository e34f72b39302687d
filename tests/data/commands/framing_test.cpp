#include <wick/core/support/files.hpp>
#include <wick/models/images/weights.hpp>
#include <wick/tests/data/commands/run_wick.hpp>
#include <wick/tests/data/drawings.hpp>

// Weights see an image as they were trained to, and know it again, in whatever file it comes.

namespace wick::test {
namespace {

struct Pictures : Scratch {
  // Pictures `first` to `stop` − 1, whose classes take turns.
  void write_waves(const std::string& folder, int first, int stop, int side) const {
    for (int i = first; i < stop; ++i) {
      write(fmt::format("{}/{}/{}.ppm", folder, i % 2, i), waves(i, side, side));
    }
  }
  void write_arrays(const std::string& name, uint32_t first, uint32_t stop, uint32_t width,
                    uint32_t height) const {
    std::string pixels;
    std::string labels;
    for (uint32_t i = first; i < stop; ++i) {
      const std::string ppm = waves(i, width, height);
      pixels += ppm.substr(ppm.size() - 3 * width * height);
      labels += static_cast<char>(i % 2);
    }
    write(name + "-images-idx3-ubyte", idx({stop - first, height, width, 3}, pixels));
    write(name + "-labels-idx1-ubyte", idx({stop - first}, labels));
  }
  auto json(const std::string& command) const {
    const Outcome outcome = run_wick(*this, command + " --json");
    REQUIRE_MESSAGE(!contains(outcome.err, "error"), outcome.err);
    return outcome.json();
  }
  void train(const std::string& options) const { json("train --epochs 1 " + options); }
  std::string predict(const std::string& weights, const std::string& bytes) const {
    write("one", bytes);
    return json("predict one --weights " + weights).at(0).at("probabilities").dump();
  }
};

TEST_CASE("arrays are scaled as picture files are, in eval and in training") {
  const Pictures place;
  place.write_waves("files/train", 0, 10, 12);
  place.write_waves("files/test", 10, 16, 12);
  place.write_arrays("arrays/train", 0, 10, 12, 12);
  place.write_arrays("arrays/test", 10, 16, 12, 12);
  place.train("--data files --model resnet8 --image-size 8 --out r");
  const double loss = place.json("eval --weights r --data files").at("loss");
  CHECK(place.json("eval --weights r --data arrays").at("loss").get<double>() ==
        doctest::Approx(loss));

  place.train("--data arrays --init r --out tuned");
  CHECK(ModelFile(place / "tuned").options.image_shape == Shape{8, 8, 3});
  place.train("--data arrays --model mlp1x2 --image-size 5 --out small");
  CHECK(ModelFile(place / "small").options.image_shape == Shape{5, 5, 3});
}

TEST_CASE("weights for oblong arrays take a picture in that shape") {
  const Pictures place;
  place.write_arrays("arrays/train", 0, 6, 9, 4);
  place.write_arrays("arrays/test", 6, 8, 9, 4);
  for (int i = 6; i < 8; ++i) place.write(fmt::format("files/{}/a.ppm", i % 2), waves(i, 9, 4));
  place.train("--data arrays --model mlp1x8 --out r");
  CHECK(place.json("eval --weights r --data files").at("loss") ==
        place.json("eval --weights r --data arrays").at("loss"));
  place.json("predict files --weights r");
}

TEST_CASE("new weights see a picture's sides and last rows, and others keep their crop") {
  const Pictures place;
  place.write_waves("d", 0, 10, 8);
  const auto marked = [](int width, int from_y, int from_x) {
    return draw(width, 19, [=](int y, int x, int) { return y >= from_y && x >= from_x ? 255 : 0; });
  };
  place.train("--data d --model vit1x32 --image-size 19 --out r");
  const std::string on_black = place.predict("r", marked(19, 19, 0));
  CHECK(place.predict("r", marked(19, 18, 0)) != on_black);
  CHECK(place.predict("r", marked(19, 0, 18)) != on_black);
  CHECK(place.predict("r", marked(190, 0, 170)) != on_black);

  const std::string stored = WICK_FIXTURES "/release-2/patches";
  place.train("--data d --init " + stored + " --out tuned");
  for (const std::string& weights : {stored, std::string("tuned")}) {
    CHECK(place.predict(weights, marked(19, 18, 0)) == place.predict(weights, marked(190, 0, 170)));
  }
}

TEST_CASE("weights that record nothing take their size from a flag, and their cure works") {
  const Pictures place;
  place.write_waves("d", 0, 10, 8);
  save_safetensors(place / "w",
                   make_model({.name = "mlp1x2", .image_shape = {4, 4, 3}})->state_dict());
  const std::string flags =
      " --weights w --model mlp1x2 --activation relu --image-size 4 --mean 0 0 0 --std 1 1 1";
  CHECK(place.json("predict d" + flags).size() == 10);
  const std::string refusal = run_wick(place, "eval --data d" + flags).err;
  const size_t cure = refusal.find("train --init");
  place.json(refusal.substr(cure, refusal.find('\n', cure) - cure));
}

TEST_CASE("weights keep the band of their 16-bit pictures") {
  const Pictures place;
  for (int i = 0; i < 10; ++i) {
    place.write(fmt::format("d/{}/{}.png", i % 2, i), deep_png({30'000 + i, 30'255 - 9 * i}));
  }
  place.train("--data d --model mlp1x8 --image-size 2 --out r");
  CHECK(place.predict("r", deep_png({30'010, 30'200})) ==
        place.predict("r", draw(2, 1, [](int, int x, int) { return x == 0 ? 10 : 200; })));
  CHECK(place.json("eval --weights r --data d").at("images") == 2);
  place.write("cold.png", deep_png({500, 600}));
  CHECK(contains(run_wick(place, "predict cold.png --weights r").err, "trained on 30000 to 30255"));
}

TEST_CASE("weights are not scored on copies of their pictures, from any container") {
  const Pictures place;
  place.write_waves("files/train", 0, 10, 32);
  place.write_waves("files/test", 20, 22, 32);
  place.write_arrays("arrays/train", 0, 10, 28, 28);
  place.write_arrays("arrays/test", 20, 22, 28, 28);
  place.write_waves("other-files", 4, 14, 40);
  place.write_arrays("other-arrays/train", 30, 34, 24, 24);
  place.write_arrays("other-arrays/test", 4, 14, 24, 24);
  for (const std::string source : {"files", "arrays"}) {
    place.train(fmt::format("--data {0} --model mlp1x2 --image-size 4 --out {0}-run", source));
    for (const char* other : {"other-files", "other-arrays"}) {
      CHECK(
          place.json(fmt::format("eval --weights {}-run --data {}", source, other)).at("images") ==
          4);
    }
  }
  CHECK(contains(run_wick(place, "train --init files-run --data other-arrays --epochs 1").err,
                 "Leaving out 6 pictures"));
  CHECK(contains(run_wick(place, "train --init files-run --data arrays --validation 1").err,
                 "only 0 that the first weights were not trained on"));

  // A publisher's own repeats stay.
  place.write_arrays("arrays/test", 8, 12, 28, 28);
  CHECK(place.json("eval --weights files-run --data arrays").at("images") == 4);
}

TEST_CASE("copies that weights cannot know are found beside their originals") {
  const Pictures place;
  place.write_waves("d", 0, 10, 32);
  place.train("--data d --model mlp1x2 --image-size 4 --out r");
  std::string weights = read_file(place / "r/model.safetensors", 100'000);
  weights[weights.find("trained_appearances")] = '_';
  place.write("exact.safetensors", weights);
  place.write_waves("new", 20, 30, 32);
  place.train("--data new --init exact.safetensors --out tuned");

  for (int i = 0; i < 10; ++i) place.write(fmt::format("d/{}/{}b.ppm", i % 2, i), waves(i, 40, 40));
  CHECK(place.json("eval --weights tuned --data d").at("images") == 4);
  CHECK(contains(run_wick(place, "eval --weights exact.safetensors --data d").err,
                 "copies of training pictures"));
}

TEST_CASE("training says how many test images of arrays are training images too") {
  const Pictures place;
  place.write_arrays("arrays/train", 0, 6, 8, 8);
  place.write_arrays("arrays/test", 4, 9, 8, 8);
  CHECK(contains(run_wick(place, "train --data arrays --model mlp1x2 --epochs 1").err,
                 "2 of the 5 test images"));
}

TEST_CASE("a list of pictures is not taken for text") {
  const Pictures place;
  for (int i = 0; i < 4; ++i) place.write(fmt::format("d/{}.ppm", i), waves(i, 8, 8));
  place.write("d/train.txt", "0.ppm\ta\n1.ppm\tb\n");
#ifdef WICK_HEADER_ONLY_DEPENDENCIES  // which reads no quotes
  place.write("d/val.txt", "file;label\r\n2.ppm;a\r\n3.ppm;b\r\n");
#else
  place.write("d/val.txt", "file;label\r\n\"2.ppm\";a\r\n\"3.ppm\";b\r\n");
#endif
  for (const std::string source : {"d", "d/train.txt"}) {
    CHECK(place.json("data info " + source).at("test_images") == 2);
  }
  place.write("d/story.txt", "Tom is in\n0.ppm and\nhe sleeps.\n");
  CHECK(place.json("data info d/story.txt").contains("train_tokens"));
}

TEST_CASE("a picture that is held out leaves no copy in training") {
  const Pictures place;
  place.write_waves("d/train", 0, 10, 32);
  for (int i = 0; i < 10; ++i)
    place.write(fmt::format("d/train/{}/{}b.ppm", i % 2, i), waves(i, 24, 24));
  place.write_waves("d/test", 10, 12, 32);
  DataRequest request{.choice = {.data = place / "d", .validation = 3, .image_size = 2},
                      .model = "mlp1x2",
                      .recipe = {}};
  const TaskData data = load_images(request);
  CHECK(data.validation->size() == 3);
  CHECK(data.train->size() == 14);
  request.choice.validation = 11;
  CHECK_ERROR("Give --validation 5", load_images(request));
}

}  // namespace
}  // namespace wick::test
