#include <string>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include <wick/core/formula.hpp>
#include <wick/core/formula/hazards.hpp>
#include <wick/tests/support/errors.hpp>

// A formula means what was pasted, or is refused.

using namespace wick;

namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

void check_spellings(const Rows& rows) {
  for (const auto& row : rows) {
    std::string spelling;
    const std::string error = test::error_of([&] { spelling = Formula(row.first).text(); });
    INFO(row.first, "\n", error);
    CHECK(spelling == row.second);
    CHECK(Formula(row.second).text() == row.second);
  }
}

void check_refusals(const Rows& rows) {
  for (const auto& row : rows) {
    INFO(row.first);
    CHECK_ERROR(row.second, Formula(row.first));
  }
}

}  // namespace

TEST_CASE("Python's statements and comments become one expression") {
  check_spellings({
      {"x *= torch.sigmoid(x)", "x*sigmoid(x)"},
      {"x+=torch.sin(x) ** 2", "x + sin(x)^2"},
      {"x -= 1 - x", "x - (1 - x)"},
      {"x /= 1 + x.abs()  # softsign", "x/(1 + abs(x))"},
      {"input **= 3;", "x^3"},
      {"x * 2  # y = 3 * x", "x*2"},
      {"x*2  # y = x", "x*2"},
      {"x*2#y=x", "x*2"},
      {"silu  # f = x*x", "silu"},
      {"# y = x\nx*x  # costs $5, isn't (x", "x*x"},
      {"x*a + b # scaled\nwhere a=2,\n b=1", "x*a + b where a=2, b=1"},
      {"x = x + 1\nx = x * x", "(x + 1)*(x + 1)"},
      {"t = x - 1; y = -t*x", "(-(x - 1)*x)"},
      {"t = x - 1\r\nt *= 2 + x\r\nreturn -t**2", "(-((x - 1)*(2 + x))^2)"},
      {"mask = x > 0\nreturn torch.where(mask, x, mask)", "if(x > 0, x, if(x > 0, 1, 0))"},
      {"x = F.relu(x, inplace=True)\nreturn x*x", "relu(x)*relu(x)"},
      {"e = 2\nreturn e**x", "2^x"},
      {"min = 2\n\n# then\nreturn x.clamp(\n  min=min) * self.min where min=1",
       "clamp_min(x, 2)*min where min=1"},
  });
  std::string doubling;
  for (int i = 0; i < 40; ++i) doubling += "x = x*x\n";
  check_refusals({
      {"y = x + 1\nprint(y)\nreturn y", "cannot read the line at column 1"},
      {"y = x + 1\ny[x < 0] = 2*x", "cannot read the line"},
      {"x*sigmoid(x)\nx*tanh(x)", "cannot read the line"},
      {"1\n(1 + e^-x)", "cannot read the line"},
      {"def f(x):\n  if x > 0:\n    return x\n  return 0", "torch.where"},
      {"class A(nn.Module):\n  def forward(self, x):\n    return x", "pip install"},
      {"mine = acts.py:Gate", "pip install"},
      {"return x\nreturn 2*x", "another line follows"},
      {"y = x*σ(x)\ndy = σ(x)*(1 + x*(1 - σ(x)))", "'y' is assigned and never used"},
      {"out *= torch.sigmoid(x)", "unknown name 'out'"},
      {"x //= 2", "a value is missing"},
      {"x %= 2*x", "a second equation"},
      {"g = x + 1\nreturn g(x)", "takes no argument"},
      {"x*(~(x > 0))", "unexpected '~'"},
      {doubling, "over 2000 characters"},
  });
}

TEST_CASE("a value that Python changes in place is not read under another name") {
  check_refusals({
      {"y = x + 1\nz = y.mul_(2)\nreturn y + z", "overwrites"},
      {"def f(z):\n y = z.add_(1)\n return y*z", "overwrites"},
      {"y = x.add_(1)\nreturn x + y", "overwrites"},
      {"y = x\nx += 1\nreturn y*x", "under another name"},
      {"y = x.float()\ny *= 2\nreturn y*x", "under another name"},
      {"y = x.detach()\ny -= 1\nreturn y*x", "under another name"},
      {"x.sigmoid_()*t where t=2*x", "overwrites"},
  });
}

TEST_CASE("a function's input is the parameter called x, or the only one without a value") {
  check_spellings({
      {"def leaky(slope, x):\n  return np.where(x > 0, x, slope * x) where slope=0.1 fixed",
       "if(x > 0, x, slope*x) where slope=0.1 fixed"},
      {"def forward(self, z: Tensor) -> Tensor:\n  g = (z + 1).div_(2)\n  return z * \\\n g",
       "x*((x + 1)/2)"},
      {"def forward(ctx, input): return input*input", "x*x"},
      {"def f(a, z):\n  return a*z where a=1", "a*x where a=1"},
      {"def f(x: Union[float, Tensor], beta: float = 1.5, inplace=False):\n  return "
       "x*sigmoid(beta*x)",
       "x*sigmoid(1.5*x)"},
      {"def f(x, beta=1.5):\n  return beta*x where beta=2", "beta*x where beta=2"},
      {"lambda z, a=0.5: a*z", "0.5*x"},
  });
  check_refusals({
      {"def elu(alpha, x):\n  return alpha*x", "the value of 'alpha' is unclear"},
      {"def elu(alpha, z):\n  return alpha*z", "which parameter is the input"},
      {"def f(x, e):\n  return e**x", "the value of 'e' is unclear"},
      {"def f(z):\n  return x*z", "unknown name 'x'"},
      {"Cone(z) = 1 - abs(z)", "The input is called x"},
  });
}

TEST_CASE("a name before a body is kept") {
  check_spellings({
      {"mine = def f(x):\n  return x*x", "mine = x*x"},
      {"my own =\ndef f(x, a=2):\n  y = a*x\n  return y", "my own = 2*x"},
      {"mine = t = x - 1\nreturn t*t", "mine = (x - 1)*(x - 1)"},
      {"mine =\n  t = x - 1\n  return t*t", "mine = (x - 1)*(x - 1)"},
      {"(mine = -x)", "mine = (-x)"},
      {"act = nn.LeakyReLU(negative_slope=0.1)", "act = lrelu(x, 0.1)"},
      {"mine = x *= x", "mine = x*x"},
      {"mine = lambda x, a=2: a*x", "mine = 2*x"},
      {"mine =\n  x*a\n  + 1 where a=2", "mine = x*a + 1 where a=2"},
      {"f(x) := x σ(βx), where β = 1", "f = x*sigmoid(beta*x) where beta=1"},
  });
}

TEST_CASE("what could be part of an equation is no name") {
  for (const char* text :
       {"x*t, t = exp(x)", "t*t, t = x - 1", "x * = sigmoid(x)", "y * = sigmoid(x)", "2y = x + |x|",
        "1/y = 1 + e^-x", "y - x = sin(x)", "2f(x) = x + |x|", "f(2x) = x", "f(-x) = x",
        "x f(x) = x", "GELU(x) = xΦ(x) = relu", "σ(z)*z with z = 2x", "y[x < 0] = 0.1*x",
        "x = y = 2*x\nreturn x*y"}) {
    check_refusals({{text, "a second equation"}});
  }
  check_refusals({{"leaky_relu, slope=0.1", "without x"},
                  {"beta=2", "without x"},
                  {"f(x) = x σ(x)    (3)", "the equation's number"},
                  {"F.elu(1.0)", "Write: F.elu(x, 1.0)"},
                  {"lrelu(0.2)", "Write: lrelu(x, 0.2)"},
                  {"ELU (1.0)", "Write: ELU (x, 1.0)"}});
  for (const std::string name :
       {"ReLU #2", "ReLU (new) #2", "C#", "a\\b $", "ReLU+", "GELU/2", "β=1.5", "y", "f(x, a)",
        "<img src=x onerror=alert(1)>", R"(it's """\)", "1.2.3", "1e99", "激活"}) {
    check_spellings({{name + " = x * 2", name + " = x*2"}});
  }
}

TEST_CASE("a stored formula keeps its name, whatever that is") {
  for (const std::string name : {"x *", "x*2  # y", "relu # a", "x*t, t", "a = b", "f(x)"}) {
    for (const std::string formula : {"x", "silu", "if(x <= 0, a*x, x) where a=1", "lrelu(0.2)"}) {
      const Formula stored = Formula::stored(name + " = " + formula);
      CHECK(stored.name() == name);
      CHECK(stored.text() == name + " = " + formula);
    }
  }
  for (const std::string name : {"x *", "x*2  # y", "x*t, t"}) {
    CHECK(Formula('"' + name + "\" = 2x").text() == name + " = 2*x");
  }
  CHECK(Formula(R"("mine" = x)").name() == R"("mine")");
  CHECK(Formula::stored("x *= σ(x)").text() == "x*sigmoid(x)");
}

TEST_CASE("LaTeX is read") {
  check_spellings({
      {R"(\text{Soft}(x) = \frac{x}{1 + \left|x\right|})", "Soft = x/(1 + abs(x))"},
      {R"(\[ \operatorname{Leaky ReLU}(x) = \mathrm{leaky\_relu}(x) \])", "Leaky ReLU = lrelu(x)"},
      {R"($y = x\cdot\sigma(\beta_{1} x)$ where \beta_1=1)",
       "y = x*sigmoid(beta_1*x) where beta_1=1"},
      {R"(e^\frac{x}{\sqrt{2\pi}})", "exp(x/sqrt(2*pi))"},
      {R"(\frac{1}{2}x~\sin^{2}(x) + \mathrm{e^{x} + 1})", "1/2*x*sin(x)^2 + exp(x) + 1"},
      {R"(\begin{cases} 1, & \text{if~} x > 2, \\ x & 0 \le x \le 2 \\ 0 & \text{otherwise} \\ \end{cases})",
       "if(x > 2, 1, if(if(0 <= x, if(x <= 2, 1, 0), 0) > 0, x, 0))"},
      {"$$\nf(x) =\n\\begin{cases}\n x & x > 0 \\\\\n -x & \\text{else}.\n\\end{cases}\n$$",
       "f = if(x > 0, x, -x)"},
      {R"(2\\begin{cases} x & x > 0 \\\\ \\sin(x) & x \\le 0 \\end{cases})",
       "2*if(x > 0, x, sin(x))"},
      {R"(\\max\\{0, x\\})", "max(0, x)"},
  });
  check_refusals({
      {R"(\sqrt[3]{x})", "only the square root"},
      {R"(\frac12 x)", "in braces"},
      {R"(\frac{x}{2)", "still open"},
      {R"(x\tanh x)", R"(Write: x\tanh(x))"},
      {"$" + std::string(100, '{'), "too deeply nested"},
      {R"(\begin{cases} x & x > 0 \end{cases})", "if(x > 0, x, 0.1*x)"},
      {R"(\begin{cases} 0 & \text{otherwise} \\ x & x > 0 \end{cases})", "a row is missing"},
      {R"(\begin{array}{ll} x & x > 0 \\ 0 & x \le 0 \end{array})", "only cases"},
  });
}

TEST_CASE("an error in a body shows its own line") {
  CHECK(test::error_of([] {
          Formula("t = x\nreturn t/2x");
        }).ends_with("\n  return t/2x\n            ^"));
}

TEST_CASE("a run is told what its formula learns") {
  using Lines = std::vector<std::string>;
  CHECK(formula::remarks_on(Formula("f(x) = x·σ(βx) where β = 1.702")) ==
        Lines{"f learns beta in each layer, starting from 1.702. For a constant, write: "
              "beta=1.702 fixed"});
  CHECK(formula::remarks_on(Formula("snake")) ==
        Lines{"snake learns alpha in each channel, starting from 1."});
  CHECK(formula::remarks_on(Formula("x*sigmoid(b*x) where b=2 fixed")).empty());
  CHECK(formula::remarks_on(Formula("log(x)")).at(0).starts_with("warning: the value"));
}
