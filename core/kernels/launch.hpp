#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include <wick/core/kernels/backend.hpp>

// Tensors reach every kernel through `launch`, so that whatever watches kernels needs no list of
// them:
//
//   launch<&Backend::softmax>(device, x, y);        // backend_for(device).softmax(x, y)

namespace wick::kernels {

// What can be told of a kernel's work from its arguments.
struct KernelCall {
  // `signature` is any text that holds the address of the kernel, as a compiler spells it.
  KernelCall(std::string_view signature, Device where);

  void add(const View& array);
  void add(const Shape& of_strided) { strided_elements_ = numel(of_strided); }
  void add(const Strided& x) { bytes += strided_elements_ * element_size(x.array.dtype); }
  void add(const Views& some);
  void add(const Convolution& conv);
  void add(const ConvolutionGradients& gradients);
  void add(const Attention& sizes);
  void add(const Norm& norm) { add(norm.shortcut); }
  void add(const NormGradients& gradients) { add(gradients.z); }
  void add(const std::vector<Update>& updates);
  void add(const auto& /*setting*/) {}

  // Of convolutions by the direct method, and of matrix products. wick counts no other arithmetic.
  double multiply_adds() const;

  std::string_view name;
  Device device;
  Views arrays;                              // the large ones, in order
  const Convolution* convolution = nullptr;  // if it is one
  double bytes = 0;                          // read and written

 private:
  int64_t strided_elements_ = 0;
  double multiply_adds_ = 0;
};

// While one of these lives, it is handed each kernel of its thread, and decides whether it runs.
class KernelWatcher {
 public:
  KernelWatcher() : outer_(std::exchange(innermost, this)) {}
  virtual ~KernelWatcher() { innermost = outer_; }
  KernelWatcher(const KernelWatcher&) = delete;
  KernelWatcher& operator=(const KernelWatcher&) = delete;

  void show(const KernelCall& call, const std::function<void()>& run) {
    see(call, [&] { outer_ ? outer_->show(call, run) : run(); });
  }

  static inline thread_local KernelWatcher* innermost = nullptr;

 private:
  virtual void see(const KernelCall& call, const std::function<void()>& run) = 0;

  KernelWatcher* outer_;
};

// A class, because it gives `run` the kernel's own parameters, which may then be lists in braces.
template <auto kernel>
struct Launcher;

template <class... Parameters, void (Backend::*kernel)(Parameters...)>
struct Launcher<kernel> {
  static void run(Device device, Parameters... arguments) {
    const auto run = [&] { (backend_for(device).*kernel)(arguments...); };
    if (!KernelWatcher::innermost) return run();
    KernelCall call(__PRETTY_FUNCTION__, device);
    (call.add(arguments), ...);
    KernelWatcher::innermost->show(call, run);
  }
};

template <auto kernel>
constexpr auto launch = &Launcher<kernel>::run;

}  // namespace wick::kernels
