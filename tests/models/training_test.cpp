#include <algorithm>
#include <cmath>
#include <limits>

#include <doctest/doctest.h>

#include <wick/layers/conv_norm_activate.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/tasks/classification.hpp>
#include <wick/models/training/passes.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/wick.hpp>

namespace wick::test {
namespace {

// Twelve 2×2 grey images, whose brightness gives their class away.
DataSplits three_shades() {
  std::vector<uint8_t> pixels;
  std::vector<int64_t> labels;
  for (int i = 0; i < 12; ++i) {
    labels.push_back(i % 3);
    for (int k = 0; k < 4; ++k) pixels.push_back(static_cast<uint8_t>(i % 3 * 100 + i + k));
  }
  const Dataset images{Tensor::from(pixels, Shape{12, 2, 2, 1}), Tensor::from(labels)};
  DataSplits data;
  data.train = data.test = images;
  data.normalization = {{0.4}, {0.3}};
  return data;
}

std::unique_ptr<Module> small_model(const char* name, const char* activation) {
  manual_seed(0);
  return make_model({name, Formula(activation), {2, 2, 1}, 3});
}

void add_loss(Tally& tally, double loss, const std::vector<int64_t>& labels) {
  tally.add(image_classification().objective({}), Tensor::full({}, loss),
            Tensor::zeros({std::ssize(labels), 3}), Tensor::from(labels));
}

TEST_CASE("a frozen body runs once on each example, and its head learns as it would have") {
  const DataSplits data = three_shades();
  // How many examples went through the whole network, and the losses of three epochs.
  const auto train = [&](bool says_so, bool augment) {
    const auto network = small_model("mlp1x4", "tanh");
    for (auto& [name, tensor] : network->named_parameters())
      tensor.set_requires_grad(name.starts_with("fc."));
    int64_t seen = 0;
    network->register_forward_hook([&](const Tensor& x, const Tensor&) { seen += x.size(0); });
    Trainer trainer(*network, data.train, data.normalization,
                    {.epochs = 3, .batch_size = 5, .lr = 0.1, .augment = augment});
    for (const auto& [name, module] : network->named_modules()) {
      if (says_so && name == "fc") trainer.freeze_before(*module);
    }
    std::vector<double> losses;
    for (const EpochMetrics& epoch : fit(trainer, image_examples(data.test, data.normalization))) {
      losses.insert(losses.end(), {epoch.train_loss, epoch.test_loss});
    }
    return std::pair(seen, losses);
  };
  for (const bool augment : {false, true}) {
    const auto [seen, losses] = train(true, augment);
    CHECK(seen == (augment ? 48 : 24));
    CHECK(losses == train(false, augment).second);
  }

  Sequential network;
  auto& inner = network.append<Linear>(2, 2);
  network.append<Linear>(2, 2);
  const Tensor x = Tensor::randn({3, 2});
  CHECK(features_of(network, inner, tensor_examples(x, x), 2) == nullptr);
  const Tensor rows = Tensor::randn({4, 2});
  const auto same =
      features_of(inner, inner, tensor_examples(rows, rows), 2)->batches({.shuffle = false}, {});
  same->select(0, 0, 4);
  CHECK(same->get().inputs.to_vector<float>() == rows.to_vector<float>());
}

TEST_CASE("an epoch's loss weights each batch by its images") {
  Tally tally;
  add_loss(tally, 10, {0, 2});
  add_loss(tally, 9, {0});
  CHECK(tally.read().loss / 3 == doctest::Approx(9.666667));
  CHECK(tally.read().score == 2);
}

TEST_CASE("the tally knows the first step whose loss was not finite") {
  for (const double bad : {std::nan(""), std::numeric_limits<double>::infinity()}) {
    Tally tally;
    for (const double loss : {1.0, 3e38, 3e38, bad, 1.0}) add_loss(tally, loss, {0});
    CHECK(tally.read().finite_steps == 3);
    tally.clear();
    add_loss(tally, 1, {0});
    CHECK(tally.read().finite_steps == 1);
  }
}

TEST_CASE("fit takes any tensors and any loss, and sees each example once an epoch") {
  const Tensor x = unsqueeze(arange(0, 10), 1).to(DType::float32);
  Linear line(1, 1);
  std::vector<double> seen;
  const auto loss = [&](const Tensor& y, const Tensor& whole_numbers) {
    for (const double target : whole_numbers.to_vector<double>()) seen.push_back(target);
    return mse_loss(y, whole_numbers.to(DType::float32));
  };
  const auto history =
      fit(line, x, x.to(DType::int64), loss, {.epochs = 2, .batch_size = 3, .lr = 0});
  REQUIRE(seen.size() == 20);
  const std::vector<double> first(seen.begin(), seen.begin() + 10);
  const std::vector<double> second(seen.begin() + 10, seen.end());
  CHECK(first != second);
  for (const auto& epoch : {first, second})
    CHECK(std::ranges::is_permutation(epoch, x.to_vector<double>()));
  CHECK(history[1].train_loss == doctest::Approx(mse_loss(line(x), x).item()));
  CHECK(std::isnan(history[1].test_loss));

  const auto absolute = [](const Tensor& y, const Tensor& t) { return l1_loss(y, t); };
  fit(line, x, 2 * x + 1, absolute,
      {.epochs = 200, .batch_size = 4, .lr = 0.05, .schedule = "cosine"});
  CHECK(line.weight.item() == doctest::Approx(2).epsilon(0.01));

  CHECK_ERROR("a row for each example", fit(line, x, slice(x, 0, 0, 9), absolute));
  CHECK_ERROR("one number",
              fit(line, x, x, [](const Tensor& y, const Tensor& t) { return y - t; }));
  CHECK_ERROR("label_smoothing", fit(line, x, x, absolute, {.label_smoothing = 0.1}));
  CHECK_ERROR("counts epochs", fit(line, x, x, absolute, {.warmup = 500}));
}

TEST_CASE("fit trains any module, and tells of each epoch") {
  const DataSplits data = three_shades();
  const auto network = small_model("mlp1x16", "gelu");
  network->eval();
  std::vector<int64_t> heard;
  const auto history =
      fit(*network, data, {.epochs = 30, .batch_size = 5, .lr = 0.02, .augment = false},
          [&](const EpochMetrics& row) { heard.push_back(row.epoch); });
  CHECK(heard.size() == 30);
  CHECK(heard.back() == 30);
  CHECK(history.back().train_loss < history.front().train_loss / 3);
  CHECK(history.back().test_accuracy == 1);
  CHECK(evaluate(*network, data.test, data.normalization).loss ==
        doctest::Approx(history.back().test_loss));
}

TEST_CASE("fit names a wrong recipe, and the step at which training diverges") {
  const DataSplits data = three_shades();
  CHECK(Recipe{.optimizer = "sgd"}.lr == 0.1);
  CHECK_ERROR("not 'Adam'", fit(*small_model("mlp1x4", "relu"), data, {.optimizer = "Adam"}));
  CHECK_ERROR("not 'cos'", fit(*small_model("mlp1x4", "relu"), data, {.schedule = "cos"}));
  CHECK_ERROR("at step 1", fit(*small_model("mlp1x4", "log(x)"), data));
}

TEST_CASE("weights that are NaN count as diverged, also where the activation hides them") {
  const DataSplits data = three_shades();
  const auto network = small_model("mlp1x4", "if(x > 0, x, 0)");
  network->parameters()[0].detach().fill_(NAN);
  const Training training = Trainer(*network, data.train, data.normalization).train(2);
  CHECK(std::isfinite(training.loss));
  CHECK(training.diverged_step == 2);
}

TEST_CASE("training ends with each norm's statistics as the final weights give them") {
  const DataSplits data = three_shades();
  Sequential network;
  network.append<Dropout>(0.5);
  auto& norm = network.append<BatchNorm2d>(1);
  auto& frozen = network.append<BatchNorm2d>(1);
  network.append<Flatten>();
  network.append<Linear>(4, 3);
  frozen.eval();
  fit(network, data, {.epochs = 1, .batch_size = 8, .shuffle = false, .augment = false});

  // Batches of 8 and 4 images, each with its unbiased variance, and without dropout.
  const Tensor x = (data.train.images.to(DType::float64) / 255 - 0.4) / 0.3;
  const auto variance = [&](int64_t start, int64_t stop) {
    const Tensor batch = slice(x, 0, start, stop);
    return sum(pow(batch - mean(batch), 2)).item() / static_cast<double>(batch.numel() - 1);
  };
  CHECK(norm.running_mean.item() == doctest::Approx(mean(x).item()));
  CHECK(norm.running_var.item() ==
        doctest::Approx((8 * variance(0, 8) + 4 * variance(8, 12)) / 12));
  CHECK(norm.momentum == 0.1);
  CHECK(norm.num_batches_tracked.item() == 2);
  CHECK(frozen.running_var.item() == 1);
}

TEST_CASE("a restored trainer goes on to the same bits, with dropout and a lone image left out") {
  const DataSplits data = three_shades();
  const auto train = [&](const NamedTensors& state, int64_t from, int64_t to) {
    manual_seed(0);
    Sequential network;
    network.append<Flatten>();
    network.append<Dropout>(0.5);
    network.append<Linear>(4, 3);
    Trainer trainer(network, data.train.slice(0, 11), data.normalization,
                    {.batch_size = 5, .augment = false});
    CHECK(trainer.steps_per_epoch() == 2);
    if (from > 0) trainer.restore(state, from);
    trainer.train(to - from);
    return trainer.state_dict();
  };
  CHECK(train(train({}, 0, 3), 3, 6)[0].tensor.to_vector<float>() ==
        train({}, 0, 6)[0].tensor.to_vector<float>());
}

TEST_CASE("a norm that is fused with the activation after it has the right gradients") {
  struct Unit : Module {
    BatchNorm2d& norm = add<BatchNorm2d>("norm", 3);
    Activation& activate =
        add<Activation>("act", "x*sigmoid(a*x) + b*x where a=1, b=0.1 per channel", 3);
    Tensor forward(const Tensor& x) override { return norm_activate(x, norm, activate); }
  } unit;
  const GradcheckResult result = gradcheck(unit, Tensor::randn({2, 2, 2, 3}));
  CHECK_MESSAGE(result.passed, result.message);
}

TEST_CASE("an image whose logits are NaN counts as wrong") {
  const DataSplits data = three_shades();
  const auto network = small_model("mlp1x4", "relu");
  network->parameters().back().detach().fill_(NAN);
  CHECK(evaluate(*network, data.test, data.normalization).accuracy == 0);
}

TEST_CASE("evaluate gives each module its own mode back") {
  const DataSplits data = three_shades();
  const auto network = small_model("mlp1x4", "relu");
  const std::vector<NamedModule> modules = network->named_modules();
  REQUIRE(modules.at(3).name == "layers.0.fc");
  modules[3].module->eval();
  evaluate(*network, data.test, data.normalization);
  for (const auto& [name, module] : modules)
    CHECK(module->is_training() == (name != "layers.0.fc"));
}

TEST_CASE("a model's name has one spelling, and a wrong one gets the list of families") {
  CHECK(model_name("MLP04x512") == "mlp4x512");
  CHECK(model_name("ResNet-20") == "resnet20");
  for (const char* name : {"", "mlp", "mlp4", "mlp4x", "mlp4x8y", "mlp99999999999999999999x1"}) {
    CHECK_ERROR("mlpDxW", model_name(name));
  }
  CHECK_ERROR("depth must be", model_name("mlp0x8"));
}

TEST_CASE("a dry run counts what the real network has, whatever its size") {
  const ModelCost mlp = model_cost({.name = "mlp4x512"}, 2, Pass::training);
  CHECK(mlp.weight_bytes == 4 * 2'366'474 + 4 * 8);  // each dropout has a counter
  CHECK(mlp.multiply_adds == 3072 * 512 + 3 * 512 * 512 + 512 * 10);
  CHECK(mlp.peak_bytes > 4 * mlp.weight_bytes);
  CHECK(model_cost({.name = "resnet20"}, 1, Pass::inference).multiply_adds == 81'102'080 / 2);
  CHECK(model_cost({.name = "mlp2x1000000"}, 1, Pass::inference).weight_bytes > 4e12);
  CHECK(Tensor::ones({}).item() == 1);  // the real kernels are back
}

}  // namespace
}  // namespace wick::test
