#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace wick {

namespace formula {
struct Definition;
struct Function;
}  // namespace formula

// An activation function: a built-in's name, such as "silu", or a formula in x, such as
// "mine = x*sigmoid(beta*x) where beta=1". Copies are cheap, and safe to share between threads.
class Formula {
 public:
  struct Parameter {
    std::string name;
    double initial = 0;
    bool per_channel = false;
  };

  // A mistake throws an Error that points at its column.
  explicit Formula(std::string_view text);
  // The same for a text() that a file has kept. Its name may be any text, even one that would
  // need quotes if it were typed, as in "x*2  # y = x".
  static Formula stored(std::string_view text);

  // What tables call it: the built-in's or the given name, or else the same as text().
  const std::string& name() const;
  // One spelling for all the ways to type it, which `stored` reads back as the same name and
  // function. For a built-in this is its name.
  const std::string& text() const;
  // The formula itself, without a name and with a built-in written out.
  const std::string& definition() const;
  const std::vector<Parameter>& parameters() const;

  // glu(F), or swiglu, geglu or reglu, stands for a layer F(xW)·xV. All that a formula computes,
  // and its parameters, are then those of the gate F. Any other formula is its own gate.
  bool is_gated() const;
  Formula gate() const;

  // For wick's own code: the compiled function of x and then each parameter.
  const std::shared_ptr<const formula::Function>& function() const;

 private:
  explicit Formula(const formula::Definition& typed);

  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace wick
