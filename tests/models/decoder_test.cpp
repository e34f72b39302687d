#include <algorithm>
#include <cmath>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <wick/core/kernels/dry_run.hpp>
#include <wick/models/training/optimizers.hpp>
#include <wick/tests/support/fixtures.hpp>
#include <wick/tests/support/tensors.hpp>

namespace wick::test {
namespace {

// Of 11 tokens, and with weights large enough for every part to matter.
std::unique_ptr<Module> small_decoder(const std::string& name, const std::string& activation,
                                      Random& random, int64_t context = 5) {
  auto network = make_model({name, Formula(activation), {context}, 11});
  NamedTensors state = network->state_dict();
  std::ranges::sort(state, {}, &NamedTensor::name);
  for (const NamedTensor& each : state) {
    const bool is_scale = each.tensor.dim() == 1 && each.name.ends_with("weight");
    Values values(each.tensor.numel());
    for (double& x : values) x = (is_scale ? 1 : 0) + 0.2 * (2 * random.uniform() - 1);
    each.tensor.detach().copy_(Tensor::from(values, each.tensor.shape()));
  }
  network->to(device);
  return network;
}

// The other half of tests/fixtures/make_torch_decoders.py.
void check_four_steps(const NamedTensors& torch, const std::string& family,
                      const std::string& activation, const std::string& optimizer) {
  const std::string run = fmt::format("{}/{}/{}/", family, activation, optimizer);
  CAPTURE(run);
  Random random(0);
  const auto network = small_decoder(family + "2x64", activation, random);
  const Recipe recipe = {.optimizer = optimizer, .lr = 0.003, .weight_decay = 0.1, .beta2 = 0.99};
  const std::vector<ParameterGroup> groups = make_optimizers(recipe, *network);
  for (const double expected : values_of(named(torch, run + "losses"))) {
    std::vector<int64_t> tokens(12);
    for (int64_t& token : tokens) token = random.below(11);
    const Tensor text = indices(tokens, Shape{2, 6});
    const Tensor logits = (*network)(slice(text, 1, 0, 5));
    const Tensor loss =
        cross_entropy(reshape(logits, {10, 11}), reshape(slice(text, 1, 1, 6), {10}));
    network->zero_grad();
    loss.backward();
    clip_grad_norm(network->parameters(), 1);
    for (const ParameterGroup& group : groups) group.optimizer->step();
    CHECK_CLOSE(loss, Values{expected}, 2e-5);
  }
  NamedTensors state = network->state_dict();
  std::ranges::sort(state, {}, &NamedTensor::name);
  std::vector<Tensor> sample;
  for (const auto& [name, x] : state) {
    sample.push_back(slice(reshape(x, {-1}), 0, 0, x.numel(), x.numel() / 16 + 1));
  }
  CHECK_CLOSE(cat(sample), named(torch, run + "weights"), 2e-5);
}

TEST_CASE("language models take four steps as PyTorch does") {
  const NamedTensors torch = load_safetensors(fixture_path("torch_decoders.safetensors")).tensors;
  // The naive kernels take long over Muon's products.
  if (get_kernels() != Kernels::fast) return check_four_steps(torch, "llama", "swiglu", "adamw");
  for (const char* family : {"gpt", "llama"}) {
    for (const char* activation : {"gelu", "swiglu"}) {
      for (const char* optimizer : {"adamw", "muon"})
        check_four_steps(torch, family, activation, optimizer);
    }
  }
}

TEST_CASE("language models have their parameters, names and titles") {
  const std::tuple<ModelOptions, int64_t> counts[] = {
      {{"gpt4x128", Formula("gelu"), {64}, 256}, 828'544},
      {{"llama4x128", Formula("gelu"), {64}, 256}, 820'352},
      {{"llama4x128", Formula("swiglu"), {64}, 256}, 836'736},
      {{"gpt12x768-bias", Formula("gelu"), {1024}, 50'257}, 124'439'808},
      {{"vit6x192", Formula("swiglu")}, 2'694'730}};
  for (const auto& [options, expected] : counts) {
    const kernels::DryRun dry_run;
    int64_t count = 0;
    for (const Tensor& x : make_model(options)->parameters()) count += x.numel();
    CHECK(count == expected);
  }
  CHECK(model_title("gpt4x128").text() == "GPT-4×128");
  CHECK(model_title(model_name("Llama04x128")).text() == "Llama-4×128");
  CHECK_ERROR("multiple of 64", model_name("gpt2x288"));
  CHECK_ERROR("not a model", model_name("llama2x64-bias"));
  for (const char* name : {"resnet8", "wrn10-1", "resnet18", "mlp1x8"}) {
    CHECK_ERROR("only a transformer", make_model({name, Formula("swiglu")}));
  }
}

TEST_CASE("a language model's first weights have their deviations") {
  const NamedTensors state =
      make_model({"gpt2x64-bias", Formula("glu(starrelu)"), {64}, 256})->state_dict();
  for (const auto& [name, deviation] :
       std::vector<std::pair<std::string, double>>{{"tokens.weight", 0.02},
                                                   {"positions", 0.02},
                                                   {"blocks.1.attn.qkv.weight", 0.02},
                                                   {"blocks.1.attn.proj.weight", 0.01},
                                                   {"blocks.1.mlp.fc2.weight", 0.01},
                                                   {"blocks.1.mlp.fc1.weight", 0.125},
                                                   {"blocks.1.mlp.value.weight", 0.125},
                                                   {"blocks.1.mlp.fc1.bias", 0}}) {
    const Tensor x = named(state, name);
    CHECK(std::abs(sqrt(mean(x * x)).item() - deviation) <= 0.05 * deviation);
  }
}

TEST_CASE("Muon gets the hidden matrices and filters") {
  const auto outside_muon = [](const ModelOptions& options) {
    const auto network = make_model(options);
    const std::vector<ParameterGroup> groups = make_optimizers({.optimizer = "muon"}, *network);
    std::string names;
    for (const auto& [name, x] : groups[0].parameters) names += x.dim() > 1 ? name + " " : "";
    return names;
  };
  CHECK(outside_muon({"resnet8"}) == "conv1.weight fc.weight ");
  CHECK(outside_muon({"vit1x32"}) == "positions patches.weight fc.weight ");
  CHECK(outside_muon({"llama1x32", Formula("prelu"), {4}}) == "tokens.weight ");
  CHECK_ERROR("no matrix", Muon({leaf({1, 2})}));
}

TEST_CASE("Muon resumes to the same bits") {
  const Tensor target = randn({5, 2, 1, 2});
  const auto step = [&](Muon& optimizer, const Tensor& filter) {
    optimizer.zero_grad();
    mse_loss(filter, target).backward();
    optimizer.step();
  };
  const Tensor whole = randn(target.shape()).set_requires_grad();
  Muon first({whole}, {.lr = 0.1, .momentum = 0.8});
  step(first, whole);
  const Tensor resumed = whole.detach().clone().set_requires_grad();
  Muon second({resumed});
  second.load_state_dict(first.state_dict());
  step(first, whole);
  step(second, resumed);
  CHECK(values_of(whole) == values_of(resumed));
}

TEST_CASE("greedy generation follows the forward pass, with the cache and without") {
  for (const char* name : {"gpt2x32", "llama2x32", "gpt1x64-bias"}) {
    Random random(1);
    const auto network = small_decoder(name, "swiglu", random, 8);
    // The tied head would otherwise repeat the last token.
    const Tensor scale = named(network->state_dict(), "norm.weight");
    scale.detach().copy_(-scale.detach());
    std::vector<int64_t> text = {3, 1, 4};
    const std::vector<int64_t> cached = generate(*network, text, {.count = 12, .temperature = 0});
    CHECK(cached == generate(*network, text, {.count = 12, .temperature = 0, .cache = false}));
    CHECK(cached == generate(*network, text, {.count = 12, .top_k = 1}));
    CHECK(std::set(cached.begin(), cached.end()).size() > 2);
    CHECK(network->is_training());
    for (const int64_t token : cached) {
      const Tensor window = slice(indices(text), 0, -8, 100);
      CHECK(values_of(argmax((*network)(unsqueeze(window, 0)), -1)).back() == token);
      text.push_back(token);
    }
  }
}

TEST_CASE("sampling follows the softmax of the top k") {
  Random random(2);
  const auto network = small_decoder("llama1x32", "relu", random);
  Values chances = values_of(softmax((*network)(indices({7}, Shape{1, 1})) / 0.7));
  Values ranked = chances;
  std::ranges::sort(ranked);
  for (double& p : chances) p = p < ranked[8] ? 0 : p / (ranked[8] + ranked[9] + ranked[10]);
  Values shares(11);
  for (uint64_t seed = 0; seed < 200; ++seed) {
    generate(*network, {7},
             {1, 0.7, 3, seed, true, [&](int64_t token) { shares[token] += 0.005; }});
  }
  CHECK_CLOSE(tensor(shares), chances, 0.07);
  CHECK(std::ranges::count(shares, 0) == 8);
}

TEST_CASE("generation follows its seed, and refuses what it cannot do") {
  const auto network = make_model({"llama2x32", Formula("swiglu"), {64}, 256});
  const std::vector<int64_t> tokens = generate(*network, {'T', 'o'}, {.count = 9, .top_k = 10});
  CHECK(tokens == generate(*network, {'T', 'o'}, {.count = 9, .top_k = 10}));
  CHECK(tokens != generate(*network, {'T', 'o'}, {.count = 9, .top_k = 10, .seed = 1}));
  CHECK_ERROR("empty", generate(*network, {}));
  CHECK_ERROR("outside the vocabulary", generate(*network, {256}));
  CHECK_ERROR("negative", generate(*network, {1}, {.temperature = -1}));
  CHECK_ERROR("no gpt or llama", generate(*make_model({"mlp1x8"}), {1}));
  CHECK_ERROR("up to 64", (*network)(Tensor::zeros({1, 65}, DType::int64)));
}

}  // namespace
}  // namespace wick::test
