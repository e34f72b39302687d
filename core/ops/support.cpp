#include <algorithm>
#include <span>

#include <wick/core/ops/support.hpp>

namespace wick {

void require_same_device(std::string_view operation, const std::vector<Tensor>& tensors) {
  require(tensors[0].defined(), "{}: the tensor is undefined. {}", operation,
          undefined_gradient_hint);
  for (const Tensor& x : tensors) {
    if (x.defined() && x.device() != tensors[0].device()) {
      fail("{}: one tensor is on {} and another on {}. Move one with to().", operation,
           to_string(tensors[0].device()), to_string(x.device()));
    }
  }
}

void require_operands(std::string_view operation, const std::vector<Tensor>& tensors) {
  require_same_device(operation, tensors);
  const DType dtype = tensors[0].dtype();
  require(is_floating(dtype), "{}: needs float32 or float64, not {}. Convert it with to().",
          operation, to_string(dtype));
  for (const Tensor& x : tensors) {
    if (x.defined() && x.dtype() != dtype) {
      fail("{}: one tensor is {} and another {}. Convert one with to().", operation,
           to_string(dtype), to_string(x.dtype()));
    }
  }
}

void require_not_empty(std::string_view operation, const char* argument, const Tensor& x) {
  require(x.numel() > 0, "{}: the {} is empty: its shape is {}", operation, argument, x.shape());
}

Tensor reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::mean ? mean(losses) : sum(losses);
}

void copy_window(const Tensor& source, const Window& from, const Tensor& target, const Window& to) {
  launch<&Backend::copy>(source.device(), from.shape, {view(source), from.strides, from.offset},
                         {view(target), to.strides, to.offset});
}

void require_exact(const char* name, const Tensor& x, int64_t terms) {
  if (x.dtype() != DType::int64 || !x.device().is_cpu() || !backend(x).holds_elements()) return;
  const int64_t limit = (int64_t{1} << 53) / std::max<int64_t>(terms, 1);
  for (const int64_t value : std::span(view(x).as<int64_t>(), x.numel())) {
    require(value >= -limit && value <= limit,
            "{}: with {}, the result could pass 2^53 and lose digits. If that does no harm, "
            "convert to float64 first.",
            name, value);
  }
}

Tensor read_window(const Tensor& x, const Window& window) {
  Tensor values = empty_like(x, window.shape);
  copy_window(x, window, values, Window(window.shape));
  return values;
}

}  // namespace wick
