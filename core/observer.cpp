#include <utility>

#include <wick/core/observer.hpp>

namespace wick {
namespace {

thread_local Observer* first_observer = nullptr;
thread_local Tracer* current_tracer = nullptr;
thread_local bool hidden_from_observers = false;
thread_local const std::string* current_layer = nullptr;

}  // namespace

Observer::Observer() : next_(std::exchange(first_observer, this)) {}

Observer::~Observer() {
  Observer** link = &first_observer;
  while (*link && *link != this) link = &(*link)->next_;
  *link = next_;
}

bool Observer::is_watching() { return first_observer && !hidden_from_observers; }

void Observer::show_all(const std::string& name, const Tensor& output,
                        const std::vector<Tensor>& inputs, Backward& backward) {
  const Unobserved unobserved;
  const NoGrad no_grad;
  const std::string layer = current_layer ? *current_layer : "";
  // A second handle keeps the operation from writing over dy, which a wrapper may yet read.
  backward = [inner = std::move(backward)](const Tensor& dy) { return inner(Tensor(dy)); };
  const Backward unwrapped = backward;
  for (Observer* observer = first_observer; observer; observer = observer->next_) {
    observer->see({name, layer, output, inputs, unwrapped}, backward);
  }
}

Tracer::Tracer() : outer_(std::exchange(current_tracer, this)) {}
Tracer::~Tracer() { current_tracer = outer_; }

Call::Call(const char* operation, std::vector<Tensor> tensors, std::vector<Attribute> others)
    : name(operation), inputs(std::move(tensors)), attributes(std::move(others)) {
  if (current_tracer && !std::exchange(hidden_from_observers, true)) tracer_ = current_tracer;
}

Call::~Call() {
  if (tracer_) hidden_from_observers = false;
}

Tensor Call::record(const Tensor& output, Backward backward) const {
  return result(wick::record(name, output, inputs, std::move(backward)));
}

Tensor Call::result(Tensor output) const {
  if (!tracer_) return output;
  // A tracer tells tensors apart by their handles, and dropout may return its input.
  if (!inputs.empty() && &output.state() == &inputs[0].state()) output = output.detach();
  tracer_->see_call(*this, output);
  return output;
}

void trace_read(const Tensor& x) {
  if (!current_tracer || hidden_from_observers) return;
  current_tracer->see_read(x, current_layer ? *current_layer : "");
}

Unobserved::Unobserved() : was_hidden_(std::exchange(hidden_from_observers, true)) {}
Unobserved::~Unobserved() { hidden_from_observers = was_hidden_; }

InLayer::InLayer(std::string name)
    : name_(std::move(name)), outer_(std::exchange(current_layer, &name_)) {}
InLayer::~InLayer() { current_layer = outer_; }

}  // namespace wick
