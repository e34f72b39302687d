#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/module.hpp>

// What module(x) does around forward(x).

namespace wick {
namespace {

thread_local std::vector<const Module*> callers;  // outermost first, and null for a hook

struct CallingModule {
  explicit CallingModule(const Module* module) { callers.push_back(module); }
  ~CallingModule() { callers.pop_back(); }
  CallingModule(const CallingModule&) = delete;
  CallingModule& operator=(const CallingModule&) = delete;
};

}  // namespace

Module::Module() : birth_(next_birth()) {}

Tensor Module::forward(const Tensor& /*x*/) { fail("this module does not override forward(x)"); }

Tensor Module::operator()(const Tensor& x) {
  if (!callers.empty() && callers.back()) require_registered_in(*callers.back());
  std::optional<InLayer> in_layer;
  if (Observer::is_watching()) in_layer.emplace(path());
  const CallingModule in_forward(this);
  require_known_order(x);
  Tensor y = forward(x);
  require_known_order(y);

  const CallingModule in_hooks(nullptr);
  for (const auto& hook : std::vector(hooks_)) {  // copies, since a hook may add or remove hooks
    if (const ForwardHook call = *hook) call(x, y);
  }
  return y;
}

// C++ cannot list a class's members, but they are constructed after its base. A module that is
// older than its caller was handed in from outside, as a teacher or a frozen backbone is.
void Module::require_registered_in(const Module& caller) const {
  if (parent_ || birth_ <= caller.birth_) return;
  const NamedTensors tensors = collect(Listed::all);
  if (tensors.empty()) return;
  fail(
      "a module calls a layer that it never registered, so its '{}' would not be trained, moved or "
      "saved. Declare the member like `Linear& fc = add<Linear>(\"fc\", 2, 3);`. If the layer is "
      "meant to stay apart, call its eval() once, and then its forward(x).",
      tensors[0].name);
}

// PyTorch's weights for a flattened image would fit, and give another function.
void Module::require_known_order(const Tensor& x) {
  if (!x.defined() || !x.state().is_flat_image) return;
  for (const auto& [name, weight] : callers.front()->outermost().named_parameters()) {
    require(!weight.state().storage->is_foreign || weight.dim() != 2 || weight.size(1) != x.size(1),
            "wick did not write {}, so the order in which it takes a flattened image is unknown. "
            "For PyTorch's, flatten with Flatten(Flatten::Order::chw). For wick's own, use "
            "Flatten(Flatten::Order::hwc).",
            name);
  }
}

HookHandle Module::register_forward_hook(ForwardHook hook) {
  std::erase_if(hooks_, [](const auto& each) { return *each == nullptr; });
  return {hooks_.emplace_back(std::make_shared<ForwardHook>(std::move(hook)))};
}

bool Module::has_hooks() const {
  return std::ranges::any_of(hooks_, [](const auto& each) { return *each != nullptr; });
}

}  // namespace wick
