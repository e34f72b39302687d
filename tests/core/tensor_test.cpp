#include <thread>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

TEST_CASE("a tensor knows its shape, dtype and elements") {
  const Tensor x = tensor({1, 2, 3, 4, 5, 6}, Shape{2, 3});
  CHECK(x.dim() == 2);
  CHECK(x.numel() == 6);
  CHECK(x.size(-1) == 3);
  CHECK(x.dtype() == DType::float32);
  CHECK(x.to_vector<int64_t>() == std::vector<int64_t>{1, 2, 3, 4, 5, 6});

  CHECK(Tensor::from({0.1}).dtype() == DType::float32);
  CHECK(Tensor::from({0.1}, {}, DType::float64).item() == 0.1);
  CHECK(Tensor::from(std::vector<uint8_t>{255}).item() == 255);
  CHECK(Tensor::full({}, 2.5, DType::float64, device).item() == 2.5);
  CHECK(values_of(Tensor::ones({2}, DType::int64, device)) == Values{1, 1});
  CHECK(values_of(Tensor::zeros({3, 0}, DType::float32, device)).empty());

  const int64_t large = (int64_t{1} << 60) + 1;  // which a double cannot hold
  CHECK(indices({large}).clone().to_vector<int64_t>()[0] == large);
}

TEST_CASE("handles share their elements, and clones do not") {
  Tensor x = tensor({1, 2});
  const Tensor detached = x.detach();
  const Tensor reshaped = reshape(x, {2, 1});
  const Tensor cloned = x.clone();
  const Tensor summed = sum(reshaped, 1);
  x.fill_(7);
  CHECK_CLOSE(detached, {7, 7});
  CHECK_CLOSE(reshaped, {7, 7});
  CHECK_CLOSE(cloned, {1, 2});
  CHECK_CLOSE(summed, {1, 2});

  x.copy_(Tensor::from(std::vector<int64_t>{3, 4}));
  x.copy_(x);
  CHECK_CLOSE(x, {3, 4});
}

TEST_CASE("misuse of a tensor is an error that names the cause") {
  Tensor x = Tensor::zeros({2, 3});
  CHECK_ERROR("undefined", Tensor().shape());
  CHECK_ERROR("negative", Tensor::empty({2, -1}));
  CHECK_ERROR("too many", Tensor::empty({1LL << 32, 1LL << 32}));
  CHECK_ERROR("3 values", Tensor::from({1, 2, 3}, Shape{2, 2}));
  CHECK_ERROR("no axis 2", x.size(2));
  CHECK_ERROR("no axis -3", x.size(-3));
  CHECK_ERROR("[2, 3]", x.item());
  CHECK_ERROR("float32, not float64", x.data<double>());
  CHECK_ERROR("[3, 2]", x.copy_(Tensor::zeros({3, 2})));
  CHECK_ERROR("int64", Tensor::randn({2}, DType::int64));
  CHECK_ERROR("int64", indices({1}).set_requires_grad());
}

TEST_CASE("devices parse and print") {
  for (const char* name : {"cpu", "cuda:0", "cuda:1"})
    CHECK(to_string(Device::parse(name)) == name);
  CHECK(Device::parse("cuda") == Device::cuda(0));
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", ""}) {
    CHECK_ERROR("is not a device", Device::parse(name));
  }
}

TEST_CASE("random tensors have the right distribution") {
  manual_seed(1);
  const Tensor normal = randn({20'000}, DType::float64);
  CHECK(std::abs(mean(normal).item()) < 0.03);
  CHECK(std::abs(mean(normal * normal).item() - 1) < 0.04);
  CHECK(std::abs(mean(pow(normal, 4)).item() - 3) < 0.3);

  const Tensor uniform = Tensor::rand({20'000}, DType::float64, device);
  CHECK_CLOSE(clamp(uniform, 0, 1), uniform, 0);
  CHECK(std::abs(mean(uniform).item() - 0.5) < 0.01);
}

TEST_CASE("a seed gives the same numbers, on its own thread") {
  manual_seed(5);
  const Values first = values_of(randn({4}));
  CHECK(values_of(randn({4})) != first);
  manual_seed(5);
  std::thread([] { Tensor::randn({4}); }).join();
  CHECK(values_of(randn({4})) == first);

  Random used(3);
  used.bits();
  CHECK(used.stream(1).bits() == Random(3).stream(1).bits());
  CHECK(used.stream(1).bits() != used.stream(2).bits());
}
