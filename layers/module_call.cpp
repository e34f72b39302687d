#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/layers/module.hpp>

// What module(x) does around forward(x).

namespace wick {
namespace {

thread_local const Module* calling_module = nullptr;
std::atomic<uint64_t> modules_made = 0;

class CallingModule {
 public:
  explicit CallingModule(const Module* module) : outer_(std::exchange(calling_module, module)) {}
  ~CallingModule() { calling_module = outer_; }
  CallingModule(const CallingModule&) = delete;
  CallingModule& operator=(const CallingModule&) = delete;

 private:
  const Module* outer_;
};

}  // namespace

Module::Module() : birth_(modules_made++) {}

Tensor Module::forward(const Tensor& /*x*/) { fail("this module does not override forward(x)"); }

Tensor Module::operator()(const Tensor& x) {
  if (calling_module) require_registered_in(*calling_module);
  std::optional<InLayer> in_layer;
  if (Observer::is_watching()) in_layer.emplace(path());
  const CallingModule in_forward(this);
  Tensor y = forward(x);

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
      "meant to stay apart, call its forward(x).",
      tensors[0].name);
}

HookHandle Module::register_forward_hook(ForwardHook hook) {
  std::erase_if(hooks_, [](const auto& each) { return *each == nullptr; });
  return {hooks_.emplace_back(std::make_shared<ForwardHook>(std::move(hook)))};
}

bool Module::has_hooks() const {
  return std::ranges::any_of(hooks_, [](const auto& each) { return *each != nullptr; });
}

}  // namespace wick
