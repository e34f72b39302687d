#include <algorithm>
#include <cmath>

#include <wick/apps/experiment/json.hpp>
#include <wick/core/autograd.hpp>
#include <wick/data/codecs.hpp>
#include <wick/layers/weights.hpp>
#include <wick/models/model_file.hpp>
#include <wick/models/resnet.hpp>
#include <wick/tests/data/commands/run_wick.hpp>

namespace wick::test {
namespace {

using apps::Json;
using Numbers = std::vector<int64_t>;

Numbers integers(const Json& list) {
  Numbers numbers;
  for (const Json& element : list) numbers.push_back(element.get<int64_t>());
  return numbers;
}

Tensor find_tensor(const Module& module, const std::string& name) {
  const NamedTensors state = module.state_dict();
  return std::ranges::find(state, name, &NamedTensor::name)->tensor;
}

Metadata describing(const std::string& classes, int image_size) {
  return {{"model", "resnet8"},        {"activation", "relu"},
          {"mean", "[0.5, 0.5, 0.5]"}, {"std", "[0.25, 0.25, 0.25]"},
          {"classes", classes},        {"image_size", std::to_string(image_size)}};
}

// A network that gives every picture the probabilities 0.2, 0.5 and 0.3.
void save_constant_network(const std::string& path) {
  const ResNet network({.depth = 8, .classes = 3});
  const NoGrad no_grad;
  find_tensor(network, "fc.weight").fill_(0);
  find_tensor(network, "fc.bias")
      .copy_(Tensor::from({std::log(0.2), std::log(0.5), std::log(0.3)}));
  save_weights(path, network, describing(R"(["owl", "cat", "a&<b>"])", 4));
}

TEST_CASE("predict ranks the classes, and names what it cannot read") {
  const Scratch scratch;
  save_constant_network(scratch / "w");
  scratch.write_all("in", {{"Ünï.PNG", picture("colour.png")}, {"Thumbs.db", ""}, {"a.txt", ""}});
  const Outcome text = run_wick(scratch, "predict --weights w in --top 2");
  CHECK(text.out == "in/Ünï.PNG: cat 50.0%, a&<b> 30.0%\n");
  CHECK(text.err == "Left out, as not a picture: in/a.txt\n");

  const Json row = run_wick(scratch, "predict --weights w in --json").json().at(0);
  CHECK(row.at("class").get<std::string>() == "cat");
  CHECK(row.at("probabilities").at("owl").get<double>() == doctest::Approx(0.2));

  scratch.write("in/b.png", picture("colour.png").substr(0, 40));
  const Outcome partly = run_wick(scratch, "predict --weights w in --top 2");
  CHECK(partly.status == 2);
  CHECK(partly.out == text.out);
  CHECK(contains(partly.err, "in/b.png is truncated"));
}

TEST_CASE("eval matches folders to the weights' classes by name") {
  const Scratch scratch;
  save_constant_network(scratch / "w");
  scratch.write_all("d", {{"cat/1.pgm", dot(1)}, {"owl/1.pgm", dot(2)}, {"owl/2.pgm", dot(3)}});
  const Json result = run_wick(scratch, "eval --weights w --data d --json --figure f.svg").json();
  CHECK(result.at("images").get<int64_t>() == 3);
  CHECK(result.at("accuracy").get<double>() == doctest::Approx(1.0 / 3));
  CHECK(result.at("loss").get<double>() == doctest::Approx(-std::log(0.5 * 0.2 * 0.2) / 3));
  CHECK(integers(result.at("confusion").at(0)) == Numbers{0, 2, 0});
  CHECK(result.at("classes").at(1).at("accuracy").get<double>() == 1);
  CHECK(contains(contents_of(scratch / "f.svg"), ">a&amp;&lt;b&gt;</text>"));
  CHECK(contains(contents_of(scratch / "f.svg"), "owl taken for cat: 2"));

  scratch.write("d/emu/1.pgm", dot(4));
  CHECK(contains(run_wick(scratch, "eval --weights w --data d").err,
                 "the class 'emu', which is not among"));
}

TEST_CASE("images score the same from class folders as from CIFAR's files") {
  const Scratch scratch;
  Files cifar = cifar10_files();
  cifar[0].second = cifar_record(3) + cifar_record(8);
  scratch.write_all("binary", cifar);
  for (const auto& [label, name] : {std::pair(3, "cat"), std::pair(8, "ship")}) {
    const std::string record = cifar_record(label);
    std::string ppm = "P6 32 32 255\n";
    for (int i = 0; i < 3072; ++i) ppm += record[1 + i % 3 * 1024 + i / 3];
    scratch.write(fmt::format("folders/{}/1.ppm", name), ppm);
  }
  const Json classes = load_data(scratch / "binary").classes;
  save_weights(scratch / "w", ResNet({.depth = 8}), describing(classes.dump(), 32));
  CHECK(run_wick(scratch, "eval --weights w --data folders --json").json().dump() ==
        run_wick(scratch, "eval --weights w --data binary --json").json().dump());
}

TEST_CASE("weights without metadata take the flags, and a mismatch is listed") {
  const Scratch scratch;
  NamedTensors state = ResNet({.depth = 8, .in_channels = 1, .classes = 3}).state_dict();
  for (NamedTensor& named : state) named.name.insert(0, "module.");
  save_safetensors(scratch / "w", state);
  scratch.write_all("digits", idx_files());
  const std::string eval =
      "eval --weights w --data digits --json --activation relu --model resnet8";
  CHECK(run_wick(scratch, eval).json().at("images").get<int64_t>() == 2);
  CHECK(contains(run_wick(scratch, eval + " --activation prelu").err, "missing: act1.weight"));
  CHECK(contains(run_wick(scratch, eval + "x2").err, "misshapen: conv1.weight"));
  state.push_back({"module.extra", Tensor::ones({1})});
  save_safetensors(scratch / "w", state);
  CHECK(contains(run_wick(scratch, eval).err, "unexpected: extra"));
}

TEST_CASE("weights that are not finite are refused") {
  const Scratch scratch;
  const ResNet network({.depth = 8, .classes = 2});
  const auto open = [&] {
    save_weights(scratch / "w", network, describing(R"(["cat", "dog"])", 32));
    return ModelFile(scratch / "w");
  };
  CHECK_NOTHROW(open());
  find_tensor(network, "bn1.running_var").fill_(NAN);
  CHECK_ERROR("bn1.running_var holds NaN", open());
}

TEST_CASE("after fine-tuning on a single tree, eval scores the pictures that were held out") {
  const Scratch scratch;
  save_constant_network(scratch / "w");
  for (int i = 0; i < 10; ++i) scratch.write(fmt::format("pets/ant/{}.pgm", i), dot(i));
  const std::string train = "train --init w --data pets --image-size 8 --epochs 1 --split-seed 3";
  CHECK(contains(run_wick(scratch, train).err, "only the class 'ant'"));
  for (int i = 0; i < 10; ++i) scratch.write(fmt::format("pets/bee/{}.pgm", i), dot(20 * i + 10));
  REQUIRE(contains(run_wick(scratch, train + " --out run").err, "replacing its classifier"));

  const auto eval = [&](const std::string& data) {
    return run_wick(scratch, "eval --weights run/model.safetensors --json --data " + data);
  };
  const Outcome held_out = eval("pets");
  CHECK(held_out.json().at("images").get<int64_t>() == 4);
  CHECK(eval("pets --no-split").json().at("images").get<int64_t>() == 20);

  fs::rename(scratch / "pets", scratch / "copy");
  CHECK(eval("copy").out == held_out.out);

  // Weights that do not list their pictures, as those of release 0.1.0, know only their split.
  run_wick(scratch, "train --data copy --model mlp1x4 --image-size 2 --epochs 1 --out plain");
  WeightFile file = load_safetensors(scratch / "plain/model.safetensors");
  file.metadata.erase("trained_pictures");
  save_safetensors(scratch / "run/model.safetensors", file.tensors, file.metadata);
  CHECK(eval("copy").json().at("images") == 4);
  for (int i = 0; i < 5; ++i) scratch.write(fmt::format("copy/ant/new{}.pgm", i), dot(201 + i));
  CHECK(contains(eval("copy").err, "cannot tell which pictures"));
}

TEST_CASE("fine-tuning keeps the body, and the classifier only for the same classes") {
  const Scratch scratch;
  const ResNet trained({.depth = 8, .classes = 2});
  save_weights(scratch / "w", trained, describing(R"(["cat", "dog"])", 32));
  const ModelFile file(scratch / "w");
  ResNet network({.depth = 8, .classes = 2});
  const auto is_copied = [&](const std::string& name) {
    return find_tensor(network, name).to_vector<float>() ==
           find_tensor(trained, name).to_vector<float>();
  };
  CHECK(
      contains(file.initialize(network, {"emu", "owl"}).value_or(""), "replacing its classifier"));
  CHECK(is_copied("layer3.0.conv2.weight"));
  CHECK(!is_copied("fc.weight"));
  CHECK(!file.initialize(network, {"cat", "dog"}).has_value());
  CHECK(is_copied("fc.weight"));
  CHECK_ERROR("--model says resnet14", ModelFile(scratch / "w", "resnet14"));
}

TEST_CASE("data info counts by class, and draws a row for each") {
  const Scratch scratch;
  scratch.write_all("c", cifar10_files());
  const Json info = run_wick(scratch, "data info c --json --sheet plain.png").json();
  CHECK(integers(info.at("train_counts")) == Numbers{0, 1, 1, 1, 1, 1, 0, 0, 0, 0});
  CHECK(info.at("mean").at(0).get<double>() == doctest::Approx(30.0 / 255));

  // Blue grows from left to right, unless the image is mirrored.
  const auto count_mirrored = [&](const std::string& sheet) {
    const std::string png = contents_of(scratch / sheet);
    const int64_t width = data::picture_extent(png, sheet).width;
    const data::Rgba pixels = data::decode_rgba(png, sheet);
    int mirrored = 0;
    for (int label = 1; label <= 5; ++label) {
      const uint8_t* centre = pixels.get() + 4 * ((34 * label + 18) * width + 18);
      CHECK(centre[0] == 10 * label);
      if (centre[4 + 2] < centre[2]) ++mirrored;
    }
    return mirrored;
  };
  CHECK(count_mirrored("plain.png") == 0);
  run_wick(scratch, "data info c --sheet both.png --augment --mirror");
  CHECK(count_mirrored("both.png") > 0);
  run_wick(scratch, "data info c --sheet shifted.png --augment");
  CHECK(count_mirrored("shifted.png") == 0);
  CHECK((contents_of(scratch / "shifted.png") != contents_of(scratch / "plain.png")));
}

TEST_CASE("bad files exit with status 2 and the cause, in little memory") {
  const Scratch scratch;
  scratch.write("cache/decoded-pictures",
                "");  // so that large pictures have no room on the disk either
  save_constant_network(scratch / "w");
  scratch.write("cut", contents_of(scratch / "w").substr(0, 9000));
  scratch.write("model.pt", "PK\3\4archive/data.pkl");
  scratch.write("vast", std::string(8, '\x7f') + "{}");
  Metadata boast = load_safetensors(scratch / "w").metadata;
  boast["model"] = "resnet2000x64";
  save_safetensors(scratch / "boast", load_safetensors(scratch / "w").tensors, boast);
  scratch.write("page.jpg", "<!DOCTYPE html>");
  scratch.write("empty.png", "");
  scratch.write("part/test_batch.bin", cifar_record(0));
  scratch.write_all("label", cifar10_files());
  scratch.write("label/test_batch.bin", cifar_record(10));
  scratch.write("python/data_batch_1", "\x80");
  scratch.write_all("exa", idx_files());
  scratch.write("exa/train-images-idx3-ubyte", idx({1U << 31, 1U << 16, 1U << 16}, ""));

  Files cases{{"eval --weights cut", "cut is truncated"},
              {"eval --weights model.pt", "model.pt is a pickled"},
              {"eval --weights vast", "vast claims a header of 8.0 EiB"},
              {"eval --weights boast", "resnet2000x64 needs 491.4 GiB of memory"},
              {"eval --weights w", "wick data get cifar10"},
              {"predict --weights w page.jpg", "page.jpg is a web page"},
              {"predict --weights w empty.png", "empty.png is empty"},
              {"data", "Usage: wick data"},
              {"data info part", "data_batch_1.bin is missing"},
              {"data info label", "test_batch.bin: record 1 has the label 10"},
              {"data info python", "the Python edition of CIFAR-10"},
              {"data info exa", "8.0 EiB"}};
#ifndef __SANITIZE_ADDRESS__
  for (int i = 0; i < 12; ++i) scratch.write(fmt::format("many/a/{}.pgm", i), dot(i));
  cases.emplace_back("data info many --image-size 4096", "12 images of 4096×4096 needs 576.0 MiB");
#endif
#ifndef WICK_HEADER_ONLY_DEPENDENCIES
  scratch.write("slip.tar.gz", pack({{"../escaped", "x"}}));
  cases.emplace_back("data info slip.tar.gz", "points outside its folder: ../escaped");
#endif
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = run_wick(scratch, arguments);
    CHECK_MESSAGE((outcome.status == 2 && contains(outcome.err, cause)), outcome.err);
  }
}

}  // namespace
}  // namespace wick::test
