#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/core/kernels/dry_run.hpp>
#include <wick/tests/apps/program.hpp>
#include <wick/wick.hpp>

namespace wick::test {
namespace {

TEST_CASE("each family has the parameters of its published network") {
  const std::tuple<const char*, int64_t, int64_t> counts[] = {
      {"resnet18", 10, 11'173'962},
      {"resnet34", 10, 21'282'122},
      {"resnet18-imagenet", 1000, 11'689'512},
      {"resnet34-imagenet", 1000, 21'797'672},
      {"resnet50-imagenet", 1000, 25'557'032},
      {"wrn16-4", 10, 2'748'890},
      {"wrn28-10", 10, 36'479'194},
      {"mobilenetv2", 10, 2'236'682},
      {"mobilenetv2-imagenet", 1000, 3'504'872},
      {"airbench64", 10, 146'744},
      {"vit6x192", 10, 2'693'194},
      {"vit6x192-glu", 10, 2'694'730}};
  for (const auto& [name, classes, expected] : counts) {
    const kernels::DryRun dry_run;
    int64_t count = 0;
    for (const Tensor& x : make_model({.name = name, .classes = classes})->parameters())
      count += x.numel();
    CHECK(count == expected);
  }
}

// The expected losses are PyTorch 2.14's, for the same network from the weights that --lr 0 saves.
TEST_CASE("each family takes four steps as PyTorch does, with every training option") {
  const std::string sgd = "--optimizer sgd --nesterov --lr 0.01 --clip-grad 0.5";
  const std::string adamw = "--optimizer adamw";
  const std::tuple<const char*, std::string, std::vector<double>> runs[] = {
      {"mlp2x8", adamw, {0.857578, 0.854234, 0.847604, 0.83943}},
      {"wrn10-1", sgd, {1.154556, 1.139879, 1.099794, 1.041701}},
      {"wrn10-1", adamw, {1.154556, 1.011221, 0.815017, 0.694995}},
      {"vit2x64", adamw, {1.388177, 1.152014, 0.837016, 0.673942}},
      {"vit1x32-glu", sgd, {1.394387, 1.380409, 1.342122, 1.286106}},
#ifndef __SANITIZE_ADDRESS__  // which takes a minute over its 11 million weights
      {"resnet18-imagenet", sgd, {1.350591, 1.22558, 1.202099, 1.006237}},
#endif
  };
  for (const auto& [model, optimizer, losses] : runs) {
    const Workplace place;
    place.run(
        fmt::format("train --data shades --model {} --activation silu --batch-size 20 --no-augment "
                    "--no-shuffle "
                    "{} --weight-decay 0.5 --warmup 2.5 --label-smoothing 0.1 --epochs 4 --out r",
                    model, optimizer));
    const std::vector<apps::EpochRecord> metrics = apps::read_run(place / "r").value().metrics;
    for (size_t step = 0; step < losses.size(); ++step) {
      CHECK(metrics.at(step).train_loss == doctest::Approx(losses[step]).epsilon(5e-5));
    }
  }
}

// Grey images of 17×17. Their noise has no period, which would make ties for max pooling to break.
Files noisy_shades() {
  constexpr uint32_t side = 17;
  Files files;
  for (const auto& [split, count] : {std::pair{"train", 20U}, {"t10k", 9U}}) {
    std::string pixels;
    std::string labels;
    for (uint32_t i = 0; i < count; ++i) labels += static_cast<char>(i % 3);
    for (int64_t i = 0; i < int64_t{side} * side * count; ++i) {
      pixels += static_cast<char>(int64_t{90} * labels[i / side / side] + i * i * i % 1009 % 61);
    }
    files.emplace_back(fmt::format("{}-images-idx3-ubyte", split),
                       idx({count, side, side}, pixels));
    files.emplace_back(fmt::format("{}-labels-idx1-ubyte", split), idx({count}, labels));
  }
  return files;
}

TEST_CASE("airbench and MobileNet take four steps as PyTorch does") {
  const std::pair<const char*, std::vector<double>> runs[] = {
      {"airbench16", {1.070722, 0.990211, 0.859003, 0.747338}},
#ifndef __SANITIZE_ADDRESS__
      {"mobilenetv2 --lr 0.0001", {1.181069, 1.013147, 0.780056, 0.612637}},
#endif
      {"mobilenetv2-imagenet --lr 0.0001", {1.144367, 0.792262, 0.5786, 0.449664}}};
  for (const auto& [model, losses] : runs) {
    const Workplace place;
    place.write_all("noisy", noisy_shades());
    place.run(fmt::format(
        "train --data noisy --model {} --activation silu --batch-size 20 --no-augment --no-shuffle "
        "--optimizer adamw --weight-decay 0.5 --warmup 2.5 --label-smoothing 0.1 --epochs 4 --out "
        "r",
        model));
    const std::vector<apps::EpochRecord> metrics = apps::read_run(place / "r").value().metrics;
    for (size_t step = 0; step < losses.size(); ++step) {
      CHECK(metrics.at(step).train_loss == doctest::Approx(losses[step]).epsilon(5e-5));
    }
  }
}

TEST_CASE("airbench resumes to the same bits, and fine-tuning keeps its whitening") {
  const Workplace place;
  place.write_all("noisy", noisy_shades());
  const std::string train =
      "train --model airbench8 --activation prelu --batch-size 8 --mirror --schedule constant ";
  place.run(train + "--data noisy --epochs 2 --out whole");
  place.run(train + "--data noisy --epochs 1 --out parts");
  place.run(train + "--data noisy --epochs 2 --out parts");
  CHECK(place.same("whole/model.safetensors", "parts/model.safetensors"));
  CHECK(apps::read_run(place / "whole").value().learned.at(0).values.at(0) != 0.25);

  const auto whitening = [&](const std::string& run) {
    const NamedTensors tensors = load_safetensors(place / (run + "/model.safetensors")).tensors;
    return std::ranges::find(tensors, "whiten.weight", &NamedTensor::name)
        ->tensor.to_vector<float>();
  };
  place.run(train + "--data shades --epochs 1 --out fresh");
  place.run(train + "--data shades --epochs 1 --init whole --out tuned");
  CHECK(whitening("fresh") != whitening("whole"));
  CHECK(whitening("tuned") == whitening("whole"));
  const auto steps = [&](const std::string& limit) {
    place.run(train + "--data noisy --epochs 1 --limit " + limit + " --out " + limit);
    const NamedTensors tensors = load_safetensors(place / (limit + "/model.safetensors")).tensors;
    return std::ranges::find(tensors, "stages.0.bn1.num_batches_tracked", &NamedTensor::name)
        ->tensor.item();
  };
  CHECK(steps("19") == 2);  // a last batch of 3 is left out, and one of 4 is not
  CHECK(steps("20") == 3);
  place.check_refused("train --optimizer airbench" + tiny, "takes no other");
}

TEST_CASE("a run with dropout resumes to the same bits, and its weights open again") {
  for (const std::string model : {"wrn10-1", "vit1x32-glu"}) {
    const Workplace place;
    const std::string train =
        "train --data shades --batch-size 8 --activation prelu --optimizer adamw --cutout 2 "
        "--model " +
        model;
    const apps::Json whole = place.json(train + " --dropout 0.3 --epochs 2 --out whole");
    place.run(train + " --dropout 0.3 --epochs 1 --out parts");
    place.run(train + " --dropout 0.3 --epochs 2 --out parts");
    CHECK(place.same("whole/model.safetensors", "parts/model.safetensors"));
    CHECK(place.json(train + " --epochs 2")["train_loss"] != whole["train_loss"]);
    CHECK(
        place.json("eval --data shades --weights whole/model.safetensors")["loss"].get<double>() ==
        doctest::Approx(whole["test_loss"].get<double>()));
  }
}

TEST_CASE("a family has its own recipe, until the user names an optimizer") {
  const Workplace place;
  const auto settings = [&](const std::string& flags) {
    fs::remove_all(place / "r");
    place.run("train --data shades --epochs 1 --out r --model " + flags);
    const apps::RunSettings s = apps::read_run(place / "r").value().settings;
    return fmt::format("{} {} {} {}", s.optimizer, s.lr, s.weight_decay, s.schedule);
  };
  CHECK(settings("resnet8") == "adam 0.001 0 constant");
  CHECK(settings("wrn10-1") == "sgd 0.1 0.0005 cosine");
  CHECK(settings("wrn10-1 --lr 0.001 --weight-decay 0") == "sgd 0.001 0 cosine");
  CHECK(settings("wrn10-1 --optimizer sgd") == "sgd 0.1 0 constant");
  CHECK(settings("vit1x32") == "adamw 0.001 0.05 cosine");
  fs::rename(place / "r", place / "first");
  CHECK(settings("vit1x32 --init first") == "adamw 0.0001 0.05 cosine");
}

TEST_CASE("a model or an option that cannot be is refused") {
  const Workplace place;
  place.check_refused("train --dropout 0.1" + tiny, "resnet8 has no dropout");
  place.check_refused("train --cutout 5" + tiny, "does not fit in images of 4×4");
  place.check_refused("train --cutout 4" + tiny, "would leave nothing of images of 4×4");
  place.check_refused("train --nesterov" + tiny, "needs --optimizer sgd");
  place.check_refused("summary --model ResNet-50", "resnet50-imagenet or resnet50-cifar");
  place.check_refused("summary --model wrn16-0", "from 1 to 64");
  place.check_refused("summary --model vit2x48", "multiple of 32");
  for (const std::string model : {"wrn1000-64", "vit1000x8192", "resnet18 --image-size 100000"}) {
    place.check_refused("summary --model " + model, "of memory");
  }
  CHECK(place.json(
            "study --data shades --batch-size 2 --depths 50 --dry-run")["runs"][0]["settings"]
                                                                       ["model"] == "resnet50");
}

}  // namespace
}  // namespace wick::test
