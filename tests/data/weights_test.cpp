#include <cmath>
#include <system_error>

#include <wick/core/random.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/layers/layers.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

using namespace std::string_literals;

std::string one_tensor(const std::string& dtype, const std::string& shape,
                       const std::string& data) {
  return safetensors(fmt::format(R"({{"a":{{"dtype":"{}","shape":{},"data_offsets":[0,{}]}}}})",
                                 dtype, shape, data.size()),
                     data);
}

std::vector<double> values_of(const std::string& file) {
  return decode_safetensors(file, "w").tensors.at(0).tensor.to_vector<double>();
}

struct Scale : Module {
  explicit Scale(const std::string& name = "weight")
      : weight(register_parameter(name, Tensor::zeros({2}))) {}
  Tensor weight;
};

struct Wrapper : Module {
  Scale& inner = add<Scale>("module");
};

struct Tied : Module {
  Tensor first = register_parameter("first", Tensor::zeros({2}));
  Tensor second = register_parameter("second", first);
};

TEST_CASE("a replaced file keeps its permissions") {
  const Scratch scratch;
  const std::string path = scratch.write("a", "old");
  for (const int mode : {0600, 0640, 0775}) {
    fs::permissions(path, static_cast<fs::perms>(mode));
    write_file(path, "new");
    CHECK(static_cast<int>(fs::status(path).permissions()) == mode);
  }
}

TEST_CASE("a file is replaced whole, or not at all") {
  const Scratch scratch;
  const std::string path = scratch.write("a", "old");
  AtomicFile(path).append("abandoned");
  CHECK(contents_of(path) == "old");
  write_file(path, "new");
  CHECK(contents_of(path) == "new");
  CHECK(std::ranges::distance(fs::directory_iterator(scratch / "")) == 1);

  fs::create_symlink(path, scratch / "link");
  write_file(scratch / "link", "through");
  CHECK(contents_of(path) == "through");
  CHECK_THROWS_AS(write_file(scratch / "no/such", ""), std::system_error);
}

TEST_CASE("reading a file names what is wrong with it") {
  const Scratch scratch;
  CHECK_ERROR("absent: No such file", read_file(scratch / "absent", 10));
  CHECK_ERROR("is a folder", read_file(scratch / "", 10));
  CHECK_ERROR("holds 3 bytes, and the limit is 2", read_file(scratch.write("a", "abc"), 2));
  CHECK_ERROR("holds 2049 bytes, and the limit is 2048 bytes",
              read_file(scratch.write("a", std::string(2049, 'a')), 2048));
  CHECK(read_file(scratch.write("empty", ""), 0).empty());
}

TEST_CASE("work that cannot fit is refused with its size") {
  CHECK_ERROR("this needs 4.0 EiB of memory", require_memory(0x1p62, "this"));
  CHECK_NOTHROW(require_memory(8 << 20, "this"));
}

TEST_CASE("tensors of every dtype and shape survive a file, which is the same each time") {
  const Scratch scratch;
  const NamedTensors tensors{{"bytes", Tensor::from(std::vector<uint8_t>{1, 2, 255})},
                             {"singles", Tensor::randn({2, 3, 1})},
                             {"doubles é", Tensor::randn({3}, DType::float64)},
                             {"count", Tensor::full({}, 7, DType::int64)},
                             {"nothing", Tensor::zeros({0, 4})}};
  save_safetensors(scratch / "a", tensors, {{"key", "\"value\""}});
  save_safetensors(scratch / "b", tensors, {{"key", "\"value\""}});
  CHECK(contents_of(scratch / "a") == contents_of(scratch / "b"));

  const WeightFile file = load_safetensors(scratch / "a");
  CHECK(file.metadata == Metadata{{"key", "\"value\""}, {"wick_format_version", "1"}});
  REQUIRE(file.tensors.size() == tensors.size());
  for (const auto& [name, loaded] : file.tensors) {
    const Tensor saved = std::ranges::find(tensors, name, &NamedTensor::name)->tensor;
    CHECK(loaded.shape() == saved.shape());
    CHECK((loaded.dtype() == saved.dtype()));
    CHECK(loaded.to_vector<double>() == saved.to_vector<double>());
  }
  CHECK_ERROR("two things under the name", encode_safetensors({tensors[0], tensors[0]}, {}));
}

TEST_CASE("narrow types are widened exactly") {
  using Values = std::vector<double>;
  CHECK(values_of(one_tensor("F16", "[5]", "\x00\x3c\x00\xc1\x01\x00\xff\x7b\x00\xfc"s)) ==
        Values{1, -2.5, 0x1p-24, 65504, -INFINITY});
  CHECK(std::isnan(values_of(one_tensor("F16", "[]", "\x01\x7c"))[0]));
  CHECK(values_of(one_tensor("BF16", "[2]", "\x80\x3f\x49\xc0")) == Values{1, -3.140625});
  CHECK(values_of(one_tensor("I32", "[1]", "\xfe\xff\xff\xff")) == Values{-2});
  CHECK(values_of(one_tensor("I8", "[2]", "\xff\x01")) == Values{-1, 1});
}

TEST_CASE("PyTorch's wrappers leave no trace in the names") {
  const Scratch scratch;
  for (const std::string prefix : {"", "module.", "_orig_mod.", "module._orig_mod.",
                                   "_orig_mod.module.", "module.module._orig_mod._orig_mod."}) {
    save_safetensors(scratch / "w", {{prefix + "weight", Tensor::from({1, 2})}});
    Scale scale;
    load_weights(scratch / "w", scale);
    CHECK(scale.weight.to_vector<float>() == std::vector<float>{1, 2});
  }
  Wrapper wrapper;
  save_weights(scratch / "w", wrapper);
  CHECK_NOTHROW(load_weights(scratch / "w", wrapper));
  Scale other("bias");
  CHECK_ERROR("bias", load_weights(scratch / "w", other));

  // As AveragedModel saves a network whose part is called "module", and is compiled.
  save_safetensors(scratch / "w", {{"module.module._orig_mod.weight", Tensor::from({3, 4})},
                                   {"n_averaged", Tensor::ones({}, DType::int64)}});
  load_weights(scratch / "w", wrapper);
  CHECK(wrapper.inner.weight.to_vector<float>() == std::vector<float>{3, 4});

  NamedTensors nested{{"features.module.0.weight", {}}, {"submodule.module", {}}};
  remove_wrapper_prefixes(nested);
  CHECK(nested[0].name == "features.0.weight");
  CHECK(nested[1].name == "submodule.module");
}

TEST_CASE("a tied weight loads from either of its names, but not from two values") {
  const Tensor ones = Tensor::ones({2});
  for (const NamedTensors& state : {NamedTensors{{"first", ones}}, NamedTensors{{"second", ones}},
                                    NamedTensors{{"first", ones}, {"second", ones.clone()}}}) {
    Tied tied;
    tied.load_state_dict(state);
    CHECK(tied.first.to_vector<float>() == std::vector<float>{1, 1});
  }
  Tied tied;
  CHECK_ERROR("different values: first and second",
              tied.load_state_dict({{"first", ones}, {"second", Tensor::from({1, 2})}}));
  CHECK(tied.first.to_vector<float>() == std::vector<float>{0, 0});
  CHECK_ERROR("missing: first, second", tied.load_state_dict({}));
}

TEST_CASE("weights may lack batch norm's counters, as in PyTorch, but nothing else") {
  BatchNorm2d norm(2);
  NamedTensors state = norm.state_dict();
  REQUIRE(std::erase_if(state, [](const auto& t) { return t.name == "num_batches_tracked"; }) == 1);
  CHECK_NOTHROW(norm.load_state_dict(state));
  state.push_back({"num_batches_tracked", Tensor::full({1}, 7, DType::int64)});
  norm.load_state_dict(state);
  const NamedTensors loaded = norm.state_dict();
  CHECK(std::ranges::find(loaded, state.back().name, &NamedTensor::name)->tensor.item() == 7);
  std::erase_if(state, [](const auto& t) { return t.name == "running_var"; });
  CHECK_ERROR("missing: running_var", norm.load_state_dict(state));
}

TEST_CASE("a file that is not whole safetensors is refused with the cause") {
  const auto decode = [](const std::string& bytes) { return decode_safetensors(bytes, "w"); };
  const std::string good = one_tensor("F32", "[1]", "abcd");
  CHECK_ERROR("w is empty", decode(""));
  for (size_t size = 1; size < good.size(); ++size) {
    CHECK_ERROR("w is truncated", decode(good.substr(0, size)));
  }
  CHECK_ERROR("pickled", decode("PK\3\4 and so on"));
  CHECK_ERROR("pickled", decode("\x80\x02\x8a and so on"));
  CHECK_ERROR("web page", decode("<!DOCTYPE html>"));
  CHECK_ERROR("git lfs pull", decode("version https://git-lfs.github.com/spec/v1"));
  CHECK_ERROR("header of 16.0 EiB", decode(std::string(8, '\xff') + "{}"));
  CHECK_ERROR("EiB", decode(one_tensor("F32", "[4294967296,4294967296]", "")));
  CHECK_ERROR("EiB", decode(one_tensor("F32", "[0,4294967296,4294967296]", "")));
  CHECK_ERROR("impossible size -1", decode(one_tensor("F32", "[-1]", "")));
  CHECK_ERROR("does not fit its 4 bytes", decode(one_tensor("F32", "[2]", "abcd")));
  CHECK_ERROR("F8_E4M3", decode(one_tensor("F8_E4M3", "[1]", "a")));
  CHECK_ERROR("1 bytes follow", decode(good + "x"));
  CHECK_ERROR("nested", decode(safetensors("{\"a\":" + std::string(100'000, '['), "")));
  CHECK_ERROR("damaged header", decode(safetensors(R"({"a":1})", "")));
  CHECK_ERROR("overlaps",
              decode(safetensors(R"({"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},
      "b":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})",
                                 "x")));

  const Scratch scratch;
  scratch.write("w", safetensors(R"({"__metadata__":{"wick_format_version":"2"}})", ""));
  CHECK_ERROR("has format version 2", load_safetensors(scratch / "w"));
  scratch.write("w", safetensors(R"({"__metadata__":{"wick_format_version":"one"}})", ""));
  CHECK_ERROR("w is damaged", load_safetensors(scratch / "w"));
}

TEST_CASE("a mutated weights file is read or refused, and nothing else") {
  const std::string good = encode_safetensors(
      {{"a", Tensor::ones({2, 3})}, {"b", Tensor::ones({}, DType::int64)}}, {{"k", "v"}});
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = good;
    bytes[random.below(std::ssize(bytes))] = good[random.below(std::ssize(good))];
    if (error_of([&] { decode_safetensors(bytes, "w"); }) != "no error") ++refused;
  }
  CHECK(refused > 1000);
  CHECK(refused < 2000);
}

}  // namespace
}  // namespace wick::test
