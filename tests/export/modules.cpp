#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <wick/apps/examples/classifier.hpp>
#include <wick/apps/examples/transformer.hpp>
#include <wick/apps/experiment/json.hpp>
#include <wick/apps/export/export.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/core/support/files.hpp>

// Exports modules such as users write into a folder, with wick's results, for check.py. Between
// them they have every operation that can be exported.

namespace wick::test {
namespace {

struct Arithmetic : Module {
  Tensor scale = register_parameter("scale", Tensor::randn({3}));
  Tensor shift = register_buffer("shift", Tensor::randn({5, 1}));

  Tensor forward(const Tensor& images) override {
    const Tensor x = images * scale - 0.25;
    Tensor y = -x / (2 + sin(x)) - (cos(x) - tanh(x)) * erf(x) + shift;
    y += pow(abs(x) + 1, x) + pow(2, x) + pow(-x, 2) + sqrt(exp(x)) + log(1 + sigmoid(x));
    y *= 1 + 0.1 * log1p(relu(x));
    y = y + minimum(x, 0.1) + maximum(-0.5, y.detach()) + clamp(x, -0.2, 0.3) + softplus(x);
    y = where(x > 0, y, -1) + (x < 0.2) * x + (x <= y) + (x >= 0.1) + (relu(x) == 0) + (x != 0);
    return y + activation(x, Formula("elu")) +
           activation(x, Formula("acon_c"), {scale, -scale, scale * 2});
  }
};

struct Shapes : Module {
  Conv2d& conv = add<Conv2d>("conv", 3, 4, 3, {.stride = 2, .padding = 1});
  Linear& mix = add<Linear>("mix", 4, 4, false);
  BatchNorm2d& norm = add<BatchNorm2d>("norm", 4, 0.01, 0.3);
  Tensor token = register_parameter("token", Tensor::randn({1, 1, 4}));

  Tensor forward(const Tensor& images) override {
    const int64_t n = images.size(0);
    const Tensor x = avg_pool2d(conv.forward(images), 3, 1, 1);
    const Tensor joined = cat({softmax(x), zeros_like(x), slice(x, -1, 1, 4, 2)}, -1);
    const Tensor tokens =
        norm(cat({broadcast_to(token, {n, 1, 4}), reshape(mix(x), {n, -1, 4})}, 1));
    const Tensor places = arange(7) - 3;
    const std::vector<Tensor> parts = {mean(joined, 1),
                                       sum(joined, {1, 3}),
                                       x - mean(x, {1, 2}, true),
                                       log_softmax(x, 1),
                                       max(x, 2).values,
                                       min(tokens, 1).values,
                                       argmax(tokens, -1).to(DType::float32),
                                       sum(x > 0, {1, 2}).to(DType::float32),
                                       matmul(tokens, transpose(tokens, 1, -1)),
                                       permute(stack({x, x * x}, 1), {0, -1, 1, 2, 3}),
                                       layer_norm(tokens, {tokens.size(1), 4}),
                                       pad(x, {0, 1, 2, -1, 1, 0}, 0.5),
                                       var(x, {1, 2}) + var(x, {1, 2}, {.correction = 0}),
                                       squeeze(rsqrt(1 + var(x, -1, {.keepdim = true})), -1),
                                       unsqueeze(chunk(x, 2, -1)[1] * linspace(-1, 2, 2), 1),
                                       l1_loss(x, x * x, {Reduction::none}),
                                       slice(tokens, 1, -2, INT64_MAX),
                                       sum(tokens, 2) * (floor_divide(places, 2) + places % 3)};
    std::vector<Tensor> flat;
    flat.reserve(parts.size());
    for (const Tensor& part : parts) flat.push_back(reshape(part, {n, -1}));
    return cat(flat, 1);
  }
};

struct Masked : Module {
  Tensor forward(const Tensor& x) override {
    const Tensor earlier = reshape(arange(4), {4, 1}) > arange(4);  // the first query sees no key
    return scaled_dot_product_attention(x, x, x, {.attn_mask = earlier, .scale = 0.3}) +
           scaled_dot_product_attention(x, x, x, {.attn_mask = triu(Tensor::full({4, 4}, -2), 1)});
  }
};

// What ONNX spells out with constants of its own, in float64.
struct Doubles : Module {
  Tensor forward(const Tensor& input) override {
    const Tensor x = input.to(DType::float64);
    const Tensor earlier = reshape(arange(4), {4, 1}) > arange(4);
    return log1p(x / 50) + rsqrt(x + 1) + layer_norm(x, {8}) +
           activation(x, Formula("expm1(x/50) + sinc(x) + 2*min(x, 0.5)")) +
           scaled_dot_product_attention(x, x, x, {.is_causal = true}) +
           scaled_dot_product_attention(x, x, x, {.attn_mask = earlier});
  }
};

// Each way to make first weights. check.py knows what they should be.
struct Drawn : Module {
  Linear& fc = add<Linear>("fc", 100, 200);
  LayerNorm& norm = add<LayerNorm>("norm", 200);
  Tensor uniform = register_parameter("uniform", 3 - Tensor::rand({50, 200}) / 2);
  Tensor clamped = register_parameter("clamped", clamp(Tensor::randn({100, 200}), 0, 100));
  Tensor ramp = register_buffer("ramp", linspace(0, 1, 200));

  Drawn() {
    init::normal_(fc.weight, 0.5, 0.02);
    init::constant_(fc.bias, 0.25);
    init::constant_(norm.weight, 0);
  }
  Tensor forward(const Tensor& x) override {
    return norm(fc(x)) + mean(uniform, 0) * mean(clamped, 0) * ramp;
  }
};

struct Cell : Module {
  Linear& fc = add<Linear>("fc", 6, 6);
  Tensor forward(const Tensor& x) override { return x + tanh(fc(x)); }
};

// Python can take none of these names as it is.
struct Awkward : Module {
  Cell& twice = add<Cell>("class");
  Linear& tied = add<Linear>("a \"b\"\\\n", 6, 6);
  Activation& act = add<Activation>("train", "x*sigmoid(lambda*x) where lambda=1 per channel", 6);
  Sequential& list = add<Sequential>("7");
  Linear& unused = add<Linear>("input", 2, 2);
  Tensor output = register_parameter("output", Tensor::randn({6}));
  Tensor constant = register_buffer("constant1", Tensor::randn({6}));

  Awkward() {
    tied.weight = twice.fc.weight;
    list.append<Cell>();
    list.append<Dropout>(0.5);
  }
  Tensor forward(const Tensor& x) override {
    return list[0](act(tied(twice(twice(x))))) * output + constant * arange(6);
  }
};

// Every built-in, and the primitives that none of them has.
struct Formulas : Module {
  std::vector<Module*> layers;

  Formulas() {
    std::vector<std::string> texts = {"2",
                                      "min(x, 1) + floor(x) + round(x) + detach(x)",
                                      "sinc(x) + asinh(x) + atan(x)",
                                      "sinh(x)/cosh(x)",
                                      "log(erfc(x))",
                                      "log1p(x^2/1000)/(x^2/1000 + 1e-9)",
                                      "abs(x)^x",
                                      "expm1(x/1000)*1000",
                                      "if(x > 0, sqrt(x), -x)"};
    for (const auto& name : formula::builtin_names()) texts.emplace_back(name);
    for (const std::string& text : texts) {
      layers.push_back(&add<Activation>("f" + std::to_string(layers.size()), text, 50));
    }
  }
  Tensor forward(const Tensor& x) override {
    std::vector<Tensor> values;
    values.reserve(layers.size());
    for (Module* layer : layers) values.push_back((*layer)(8 * x - 4));
    return stack(values, 1);
  }
};

// As the exports have it.
apps::Json exported(const Tensor& x) {
  const Tensor y = x.dim() == 4 ? permute(x, {0, 3, 1, 2}) : x;
  return {{"shape", y.shape()}, {"dtype", to_string(y.dtype())}, {"values", y.to_vector<double>()}};
}

void write_case(const std::string& stem, const std::function<std::unique_ptr<Module>()>& make,
                const Tensor& x) {
  const std::unique_ptr<Module> module = make();
  Module& network = *module;
  apps::ExportOptions options = {.input_shape = {x.shape().begin() + 1, x.shape().end()},
                                 .input_dtype = x.dtype()};
  options.make = make;
  options.takes_shorter = network.metadata.contains("model");
  network(x);  // which moves the norms' statistics
  apps::export_model(stem + ".py", network, options);
  apps::export_model(stem + ".onnx", network, options);
  save_weights(stem + ".safetensors", network);

  network.eval();
  const Tensor y = network(x);
  apps::Json results = {
      {"x", exported(x)}, {"y", exported(y)}, {"gradients", apps::Json::object()}};
  if (options.takes_shorter) {
    results["shorter"] = apps::Json::array(
        {exported(network(slice(x, 1, 0, 1))), exported(network(slice(x, 1, 0, 4)))});
  }
  if (y.requires_grad()) mean(y * y).backward();
  for (const auto& [name, parameter] : network.named_parameters()) {
    if (parameter.grad().defined())
      results["gradients"][name] = parameter.grad().to_vector<double>();
  }
  write_file(stem + ".json", apps::json_text(results));
}

template <class Network>
std::unique_ptr<Module> make() {
  return std::make_unique<Network>();
}

// With queries and keys large enough for positions to matter.
std::unique_ptr<Module> language_model(const std::string& name, const std::string& activation) {
  auto network = make_model({name, Formula(activation), {6}, 210, 0.25});
  for (const auto& [path, x] : network->named_parameters()) {
    if (path.ends_with("qkv.weight") || path.ends_with("bias")) init::normal_(x, 0, 0.2);
  }
  return network;
}

std::unique_ptr<Module> in_sequence() {
  auto net = std::make_unique<Sequential>();
  net->append<Conv2d>(1, 4, 3);
  net->append<Activation>("prelu");
  net->append<MaxPool2d>(2);
  net->append<AvgPool2d>(2);
  net->append<Flatten>();
  net->append<Linear>(16, 10);
  net->append<BatchNorm2d>(10);
  return net;
}

}  // namespace
}  // namespace wick::test

int main(int argc, char** argv) {
  using namespace wick;
  using namespace wick::test;
  if (argc != 2) return 2;
  const std::string folder = argv[1];
  manual_seed(0);
  write_case(folder + "/arithmetic", make<Arithmetic>, Tensor::rand({5, 4, 5, 3}));
  write_case(folder + "/shapes", make<Shapes>, Tensor::rand({5, 4, 6, 3}));
  write_case(folder + "/masked", make<Masked>, Tensor::rand({5, 4, 8}));
  write_case(folder + "/doubles", make<Doubles>, Tensor::rand({5, 4, 8}));
  write_case(folder + "/drawn", make<Drawn>, Tensor::rand({5, 100}));
  write_case(folder + "/awkward", make<Awkward>, Tensor::rand({5, 3, 6}));
  write_case(folder + "/formulas", make<Formulas>, Tensor::rand({5, 50}));
  write_case(folder + "/classifier", make<Classifier>, Tensor::rand({5, 28, 28, 1}));
  const Tensor tokens = reshape(arange(30) * 7, {5, 6});
  write_case(folder + "/transformer", make<Transformer>, tokens);
  write_case(folder + "/gpt", [] { return language_model("gpt2x64", "gelu"); }, tokens);
  write_case(folder + "/gpt-bias", [] { return language_model("gpt1x64-bias", "geglu"); }, tokens);
  write_case(folder + "/llama", [] { return language_model("llama2x64", "glu(prelu)"); }, tokens);
  write_case(folder + "/sequential", in_sequence, Tensor::rand({5, 10, 10, 1}));
}
