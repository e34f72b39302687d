#include <algorithm>

#include <wick/core/kernels/dry_run.hpp>
#include <wick/models/images/weights.hpp>
#include <wick/models/pretrained.hpp>
#include <wick/tests/data/commands/run_wick.hpp>
#include <wick/wick.hpp>

namespace wick::test {
namespace {

Tensor named(const NamedTensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  REQUIRE_MESSAGE(found != tensors.end(), name);
  return found->tensor;
}

std::vector<float> values_in(const NamedTensors& tensors, const std::string& name) {
  return named(tensors, name).to_vector<float>();
}

TEST_CASE("timm's config gives the size, crop, filter, statistics and classes") {
  const Scratch scratch;
  const std::string path = scratch.write("config.json", R"({
    "architecture": "resnet34", "label_names": ["crane", "owl", "crane"],
    "pretrained_cfg": {"input_size": [3, 100, 100], "crop_pct": 0.796, "interpolation": "bicubic",
                       "mean": [0.5, 0.25, 0], "std": [1, 2, 4]}})");
  CHECK(read_model_config(path) == Metadata{{"model", "resnet34-imagenet"},
                                            {"activation", "relu"},
                                            {"image_size", "100.0"},
                                            {"crop", "0.8"},
                                            {"filter", "bicubic"},
                                            {"mean", "[0.5,0.25,0]"},
                                            {"std", "[1,2,4]"},
                                            {"classes", R"x(["crane","owl","crane (2)"])x"}});

  const Metadata mobile =
      read_model_config(scratch.write("m.json", R"({"architecture": "mobilenetv2_100"})"));
  CHECK(mobile.at("model") == "mobilenetv2-imagenet");
  CHECK(mobile.at("activation") == "relu6");

  const std::vector<std::string> names{"b", "a"};
  CHECK(read_class_names(scratch.write("c.json", R"({"id2label": {"1": "a", "0": "b"}})")) ==
        names);
  CHECK(read_class_names(scratch.write("c.txt", "\ufeffb \r\na\r\n\r\n")) == names);
  CHECK_ERROR("names no classes", read_class_names(scratch.write("c.json", "{}")));
}

TEST_CASE("tensors name their model where no other could have them") {
  const auto recognised = [](const std::string& name) {
    const kernels::DryRun dry_run;
    const Family& family = family_of(name);
    return family.recognise ? family.recognise(make_model({.name = name})->state_dict()) : "";
  };
  for (const std::string name :
       {"resnet18-imagenet", "resnet34-imagenet", "resnet50-imagenet", "wrn22-3", "airbench96"}) {
    CHECK(recognised(name) == name);
  }
  for (const std::string name : {"resnet18", "resnet20", "vit1x32"})
    CHECK(recognised(name).empty());

  const Scratch scratch;
  save_safetensors(scratch / "w", make_model({.name = "wrn10-1", .classes = 2})->state_dict());
  CHECK_ERROR("does not name its activation", ModelFile(scratch / "w"));
  const ModelFile file(scratch / "w", "", "relu", scratch.write("two.txt", "a\nb"));
  CHECK(file.options.name == "wrn10-1");
  CHECK(file.classes.at(1) == "b");
  CHECK_ERROR("names of 3 classes",
              ModelFile(scratch / "w", "", "relu", scratch.write("three.txt", "a\nb\nc")));
}

TEST_CASE("a checkpoint whose shortcuts pad on both sides gives its own logits") {
  manual_seed(1);
  const NoGrad no_grad;
  NamedTensors state = ResNet({.depth = 14}, Formula("prelu")).state_dict();
  for (auto& [name, tensor] : state) {
    if (tensor.dim() == 1) tensor = Tensor::rand(tensor.shape()) + 0.5;
    if (name.starts_with("fc.")) name.replace(0, 2, "linear");
  }
  const auto unit = [&](const Tensor& x, const std::string& block, int n, int64_t stride,
                        const Tensor& shortcut) {
    const auto of = [&](const char* layer, const char* part) {
      return named(state, fmt::format("{}{}{}.{}", block, layer, n, part));
    };
    const Tensor y = conv2d(x, of("conv", "weight"), {}, stride, 1);
    const Tensor z =
        (y - of("bn", "running_mean")) / sqrt(of("bn", "running_var") + 1e-5) * of("bn", "weight") +
        of("bn", "bias") + shortcut;
    return where(z > 0, z, z * of("act", "weight"));
  };
  const Tensor images = Tensor::randn({2, 8, 8, 3});
  const Tensor none = Tensor::zeros({});
  Tensor x = unit(images, "", 1, 1, none);
  for (int i = 0; i < 6; ++i) {
    const std::string block = fmt::format("layer{}.{}.", 1 + i / 2, i % 2);
    const int64_t stride = i == 2 || i == 4 ? 2 : 1;
    const Tensor kept = slice(slice(x, 1, 0, x.size(1), stride), 2, 0, x.size(2), stride);
    const Tensor zeros = zeros_like(slice(kept, 3, 0, x.size(3) / 2));
    x = unit(unit(x, block, 1, stride, none), block, 2, 1,
             stride == 1 ? x : cat({zeros, kept, zeros}, 3));
  }
  const Tensor theirs =
      linear(mean(x, {1, 2}), named(state, "linear.weight"), named(state, "linear.bias"));

  const Scratch scratch;
  save_safetensors(scratch / "w", state);
  const Tensor ours = (*ModelFile(scratch / "w", "resnet14", "prelu").network())(images);
  CHECK(sum(abs(ours - theirs)).item() < 1e-5 * sum(abs(theirs)).item());
}

TEST_CASE("fine-tuning keeps the classifier's rows by name, and can swap the activation") {
  const Scratch scratch;
  const auto trained = make_model({.name = "mlp1x2", .activation = Formula("prelu"), .classes = 3});
  const NoGrad no_grad;
  named(trained->state_dict(), "layers.0.act.weight").fill_(0.75);
  save_weights(scratch / "w", *trained, {{"classes", R"(["ant", "bee", "fly"])"}});
  const ModelFile file(scratch / "w");

  const auto network = make_model({.name = "mlp1x2", .activation = Formula("prelu"), .classes = 3});
  const std::vector<float> fresh = values_in(network->state_dict(), "fc.weight");
  const std::vector<float> known = values_in(file.tensors, "fc.weight");
  CHECK(contains(file.initialize(*network, {"fly", "owl", "ant"}).value_or(""),
                 "knows 2 of these 3"));
  CHECK(values_in(network->state_dict(), "fc.weight") ==
        std::vector{known[4], known[5], fresh[2], fresh[3], known[0], known[1]});
  CHECK(values_in(network->state_dict(), "fc.bias")[0] == values_in(file.tensors, "fc.bias")[2]);
  CHECK(values_in(network->state_dict(), "layers.0.act.weight")[0] == 0.75);

  // A parameter of the same name means something else in another formula.
  const auto swapped = make_model({.name = "mlp1x2",
                                   .activation = Formula("x*sigmoid(weight*x) where weight=2"),
                                   .classes = 3});
  file.initialize(*swapped, file.classes);
  CHECK(values_in(swapped->state_dict(), "layers.0.act.weight")[0] == 2);
  CHECK(values_in(swapped->state_dict(), "fc.weight") == known);
}

TEST_CASE("--freeze trains the classifier alone, on large pictures, and resumes") {
  const Scratch scratch;
  for (int i = 0; i < 10; ++i) {
    scratch.write(fmt::format("pets/{}/{}.pgm", i % 2, i),
                  fmt::format("P5 2 1 255\n{}a", static_cast<char>('a' + i)));
  }
  save_weights(
      scratch / "w",
      *make_model({.name = "wrn10-1", .activation = Formula("prelu"), .image_shape = {72, 72, 3}}),
      {{"crop", "0.5"}, {"filter", "bicubic"}});
  const std::string train =
      "train --json --init w --freeze --data pets --schedule constant --batch-size 4";
  const apps::Json result = run_wick(scratch, train + " --epochs 2 --out a").json();
  run_wick(scratch, train + " --epochs 1 --out b").json();
  run_wick(scratch, train + " --epochs 2 --out b").json();
  CHECK(contents_of(scratch / "a/model.safetensors") ==
        contents_of(scratch / "b/model.safetensors"));

  const ModelFile tuned(scratch / "a");
  for (const NamedTensor& before : ModelFile(scratch / "w").tensors) {
    const std::string& name = before.name;
    CHECK_MESSAGE((before.tensor.to_vector<float>() != values_in(tuned.tensors, name)) ==
                      name.starts_with("fc."),
                  name);
  }
  CHECK(result["train_loss"] !=
        run_wick(scratch, train + " --epochs 1 --out c").json()["train_loss"]);
  CHECK(tuned.metadata.at("crop") == "0.5");
  CHECK(run_wick(scratch, "eval --json --weights a --data pets").json()["loss"].get<double>() ==
        doctest::Approx(result["test_loss"].get<double>()));
  CHECK(contains(run_wick(scratch, "train --freeze --data pets").err, "need --init"));
}

TEST_CASE("a run is not resumed under other class names, statistics or image sizes") {
  const Scratch scratch;
  scratch.write_all("d", tree_of({{"cat", 5}, {"dog", 5}}));
  save_weights(scratch / "w", *make_model({.name = "mlp1x2", .image_shape = {2, 2, 3}}));
  const std::string train =
      "train --json --init w --data d --epochs 1 --out r --std 1 1 1 --mean 0 0 ";
  run_wick(scratch, train + "0").json();
  CHECK(ImageWeights(ModelFile(scratch / "r")).normalization.value().std ==
        std::vector<double>{1, 1, 1});
  CHECK(contains(run_wick(scratch, train + "1").err, "another mean or std"));
  CHECK(contains(run_wick(scratch, train + "0 --image-size 3").err, "cannot take 3×3"));
  fs::rename(scratch / "d/dog", scratch / "d/emu");
  CHECK(contains(run_wick(scratch, train + "0").err, "--data d has other contents"));
}

}  // namespace
}  // namespace wick::test
