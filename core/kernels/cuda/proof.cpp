#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include <fmt/format.h>

#include <wick/core/kernels/cuda/cuda_backend.hpp>
#include <wick/core/kernels/cuda/stream.hpp>
#include <wick/core/random.hpp>

// Comparing the kernels of a small training step on a card with the CPU's.

namespace wick::kernels {
namespace {

struct WrongResult : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The arrays of one call, which start with the same random numbers on every backend.
class Arrays {
 public:
  explicit Arrays(Backend& backend) : backend_(backend) {}

  // From `least` to `least` + 2.
  View operator()(const Shape& shape, double least = -1) {
    std::vector<float> values(numel(shape));
    for (float& value : values) value = static_cast<float>(least + 2 * random_.uniform());
    backend_.upload(values.data(), all_.emplace_back(backend_, DType::float32, shape).view());
    return all_.back().view();
  }
  View ones(const Shape& shape, DType dtype = DType::int64) {
    backend_.fill(1, all_.emplace_back(backend_, dtype, shape).view());
    return all_.back().view();
  }

  std::vector<std::vector<float>> contents() const {
    std::vector<std::vector<float>> found;
    for (const Temporary& array : all_) {
      if (array.view().dtype != DType::float32) continue;
      backend_.download(array.view(), found.emplace_back(array.view().numel()).data());
    }
    return found;
  }

 private:
  Backend& backend_;
  Random random_{0};
  std::deque<Temporary> all_;
};

void compare_kernels(Backend& card, const std::string& card_name) {
  const auto compare = [&](std::string_view kernel, void (*call)(Backend&, Arrays&)) {
    const auto results_on = [&](Backend& backend) {
      Arrays arrays(backend);
      call(backend, arrays);
      return arrays.contents();
    };
    const auto wanted = results_on(backend_for(Device::cpu()));
    const auto got = results_on(card);
    for (size_t k = 0; k < wanted.size(); ++k) {
      const auto [least, most] = std::ranges::minmax(wanted[k]);
      for (size_t i = 0; i < wanted[k].size(); ++i) {
        // About ten times what TF32 may cost.
        if (std::abs(got[k][i] - wanted[k][i]) <= 0.01 * std::max(-least, most)) continue;
        throw WrongResult(fmt::format(
            "the kernel {} is wrong on this {}: it gives {:.4g} where the CPU gives {:.4g}. Use "
            "--device cpu, and please report this.",
            kernel, card_name, got[k][i], wanted[k][i]));
      }
    }
  };

  static const Shape images = {2, 16, 16, 32};
  static const Shape filters = {32, 32, 3, 3};
  static const Shape channels = {32};
  static const auto silu = formula::compile("x*sigmoid(x)", {"x"});
  static constexpr auto norm = [](Arrays& a) {
    return Norm{a(channels), a(channels, 1), a(channels), a(channels), 1e-5,
                a(images),   silu.get(),     {},          true};
  };
  static constexpr auto sums = [](Arrays& a) {
    return NormGradients{a(images), a(channels), a(channels), {}};
  };
  compare("map", [](Backend& b, Arrays& a) { b.map(silu->value, {a({300})}, {a({300})}); });
  compare("sum", [](Backend& b, Arrays& a) { b.sum(a({2, 300, 16}), a({2, 16})); });
  compare("matmul",
          [](Backend& b, Arrays& a) { b.matmul(a({8, 16}), false, a({9, 16}), true, a({8, 9})); });
  compare("cross_entropy", [](Backend& b, Arrays& a) {
    b.cross_entropy(a({8, 10}), a.ones({8}), a({}), a({8, 10}));
  });
  compare("adam", [](Backend& b, Arrays& a) {
    b.adam({{a({300}), a({300}), a({300}), a({300}, 1), a.ones({})}}, a.ones({}, DType::float64),
           {0.9, 0.999, 1e-8});
  });
  compare("convolve", [](Backend& b, Arrays& a) {  // by cuDNN
    b.convolve({a(images), a({32, 32, 1, 1}), {}}, a(images));
  });
  compare("convolve_and_moments", [](Backend& b, Arrays& a) {
    b.convolve_and_moments({a(images), a(filters), {1, 1}}, a(images),
                           {a(channels), a(channels), a(channels), a(channels), a.ones({}), 0.1});
  });
  compare("normalize", [](Backend& b, Arrays& a) { b.normalize(a(images), norm(a), a(images)); });
  compare("normalize_gradient_sums", [](Backend& b, Arrays& a) {
    b.normalize_gradient_sums(a(images), norm(a), a(images), sums(a));
  });
  compare("normalize_and_convolve_backward", [](Backend& b, Arrays& a) {
    b.normalize_and_convolve_backward({a(images), a(filters), {1, 1}}, a(images), norm(a), sums(a),
                                      {a(images), a(filters)});
  });

  if (!backend_for(Device::cpu()).has_attention(DType::float32)) return;
  static constexpr Attention sizes = {1, 2, 40, 40, 32, 32, 0.5, true};
  static constexpr auto heads = [](Arrays& a) { return Strided{a({40, 64}), {0, 32, 64, 1}}; };
  compare("attend",
          [](Backend& b, Arrays& a) { b.attend(sizes, {heads(a), heads(a), heads(a)}, heads(a)); });
  compare("attend_backward", [](Backend& b, Arrays& a) {
    b.attend_backward(sizes, {heads(a), heads(a), heads(a)}, heads(a),
                      {heads(a), heads(a), heads(a)});
  });
}

}  // namespace

std::optional<std::string> prove_cuda_card(int index, const std::string& build) {
  try {
    auto& stream = static_cast<cuda::Stream&>(cuda_backend(index));
    stream.synchronize();
    const cuda::Card& card = stream.card();
    int driver = 0;
    cuda::check(cudaDriverGetVersion(&driver), "ask the driver");
    Checksum key = cuda::key_of_code(card.architecture(), card.name());
    key.add(fmt::format("proof {} {} {}", build, driver, cudnnGetVersion()));
    cuda::cached_on_disk(key, [&] {
      compare_kernels(stream, card.name());
      return "passed";
    });
    return std::nullopt;
  } catch (const WrongResult&) {
    throw;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace wick::kernels
