#include <wick/core/kernels/launch.hpp>

namespace wick::kernels {
namespace {

// In floating point, since a dry run measures networks that are far too large to make.
double product_of(const Shape& factors) {
  double product = 1;
  for (const int64_t factor : factors) product *= static_cast<double>(factor);
  return product;
}

}  // namespace

KernelCall::KernelCall(std::string_view signature, Device where) : device(where) {
  constexpr std::string_view scope = "&wick::kernels::Backend::";
  name = signature.substr(signature.find(scope) + scope.size());
  name = name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
}

void KernelCall::add(const View& array) {
  if (!array) return;
  arrays.push_back(array);
  bytes += array.numel() * element_size(array.dtype);
}

void KernelCall::add(const Views& some) {
  for (const View& array : some) add(array);
}

void KernelCall::add(const Convolution& conv) {
  const auto positions = [&](int axis) {
    const int64_t room = conv.input.shape[axis] + 2 * conv.sliding.padding;
    return (room - conv.weight.shape[axis + 1]) / conv.sliding.stride + 1;
  };
  convolution = &conv;
  add(conv.input);
  multiply_adds_ =
      product_of({conv.input.shape[0], positions(1), positions(2), conv.weight.numel()});
}

// Each gradient takes as much as the forward pass.
void KernelCall::add(const ConvolutionGradients& gradients) {
  add(gradients.input);
  multiply_adds_ *= (gradients.input ? 1 : 0) + (gradients.weight ? 1 : 0);
}

void KernelCall::add(const Attention& sizes) {
  multiply_adds_ = product_of({name == "attend" ? 1 : 2, sizes.batch, sizes.heads, sizes.queries,
                               sizes.keys, sizes.key_width + sizes.value_width});
}

// All but the gradient are both read and written.
void KernelCall::add(const std::vector<Update>& updates) {
  for (const Update& u : updates) {
    add(Views{u.gradient, u.parameter, u.parameter, u.momentum, u.momentum, u.squares, u.squares});
  }
  arrays.clear();  // none of them is the kernel's size
}

double KernelCall::multiply_adds() const {
  if (name != "matmul" && name != "linear") return multiply_adds_;
  return product_of({arrays.front().numel(), arrays.back().shape.back()});  // (M·K)·N
}

}  // namespace wick::kernels
