#include <array>
#include <string>
#include <utility>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <wick/core/formula.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/tests/support/random_formula.hpp>

using namespace wick;

namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

bool same(const formula::Program& a, const formula::Program& b) {
  return a.inputs == b.inputs && a.constants == b.constants && a.instructions == b.instructions &&
         a.outputs == b.outputs;
}

bool same_programs(const Formula& a, const Formula& b) {
  return same(a.function()->value, b.function()->value) &&
         same(a.function()->gradients, b.function()->gradients);
}

std::string repeat(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace

TEST_CASE("every way to type a formula gets one spelling") {
  for (const auto& [typed, spelling] : Pairs{
           {"ReLU", "relu"},
           {" Swish\n", "silu"},
           {"LEAKY_RELU", "lrelu"},
           {"silu2", "silu2.0"},
           {"swish0.50", "silu0.5"},
           {"x · σ(β × x) where β = 1", "x*sigmoid(beta*x) where beta=1"},
           {"cos(x) − x", "cos(x) - x"},
           {"x ** 2", "x^2"},
           {"1e−3*x + .5 + 2.", "0.001*x + 0.5 + 2"},
           {"\ufeffx\u00a0*\u2009tanh(\u200bx)\r\n", "x*tanh(x)"},
           {"((x)) + (2*x)", "x + 2*x"},
           {"x - (x - 1)", "x - (x - 1)"},
           {"x^(2^x)", "x^2^x"},
           {"(x^2)^x", "(x^2)^x"},
           {"x*2^(-1)", "x*2^-1"},
           {"-(x^2)", "(-x^2)"},
           {"(-x)^2", "(-x)^2"},
           {"+x", "x"},
           {"(-a*x where a=-1/4)", "(-a*x) where a=-0.25"},
           {"if(x≥0,x,Swish(x))", "if(x >= 0, x, silu(x))"},
           {"silu1.5(π*x)", "silu1.5(pi*x)"},
           {"a*x+b where a=1 per channel,b=0", "a*x + b where a=1 per channel, b=0"},
           {"mine=x*tanh(x)", "mine = x*tanh(x)"},
           {"baseline = RELU", "baseline = relu"},
           {"Leaky ReLU", "lrelu"},
           {"ACON-C", "acon_c"},
           {"nn.GELU()", "gelu"},
           {"torch.nn.ReLU6(inplace=True)", "relu6"},
           {"nn.PReLU()", "prelu"},
           {"nn.ELU(alpha=0.5)", "elu(x, 0.5)"},
           {"F.elu(x, alpha=1.0)", "elu(x)"},
           {"F.softplus(x, threshold=5)", "softplus(x, 1, 5)"},
           {"x*nn.Tanh()(2*x)", "x*tanh(2*x)"},
           {"x * torch.tanh(F.softplus(x))", "x*tanh(softplus(x))"},
           {"F.relu(x).square()", "relu(x)^2"},
           {"x.clamp(max=1)", "clamp_max(x, 1)"},
           {"torch.sinc(x)", "sinc(pi*x)"},
           {"np.sinc", "sinc(pi*x)"},
           {"x if x > 0 else -1 if x < -1 else 0", "if(x > 0, x, if(x < -1, -1, 0))"},
           {"x*(x > 0)", "x*if(x > 0, 1, 0)"},
           {"x if -1 < x <= 1 else 0", "if(if(-1 < x, if(x <= 1, 1, 0), 0) > 0, x, 0)"},
           {"Mish(x) = x tanh(ln(1 + eˣ))", "Mish = x*tanh(log(1 + exp(x)))"},
           {"2x(1 + x)", "2*x*(1 + x)"},
           {"-e^-x²", "(-exp(-x^2))"},
           {"x|x| + ||x| - 1|", "x*abs(x) + abs(abs(x) - 1)"},
           {"sin²(x)/√2", "sin(x)^2/sqrt(2)"},
           {"β₁x + α_p where α_p=1/4 fixed, β₁=1",
            "beta1*x + alpha_p where beta1=1, alpha_p=0.25 fixed"},
           {"t*u where u=t + a, t=exp(x), a=2", "t*u where a=2, t=exp(x), u=t + a"},
       }) {
    CHECK(Formula(typed).text() == spelling);
    CHECK(Formula(spelling).text() == spelling);
  }
}

TEST_CASE("a formula has a name, a definition and parameters") {
  const Formula mine("mine = a*x + b where a=2, b=-0.5 per channel");
  CHECK(mine.name() == "mine");
  CHECK(mine.definition() == "a*x + b where a=2, b=-0.5 per channel");
  REQUIRE(mine.parameters().size() == 2);
  CHECK(mine.parameters()[0].initial == 2);
  CHECK_FALSE(mine.parameters()[0].per_channel);
  CHECK(mine.parameters()[1].name == "b");
  CHECK(mine.parameters()[1].initial == -0.5);
  CHECK(mine.parameters()[1].per_channel);

  const Formula mixed("t/(c + t) + a where a=1/4, c=2 fixed, t=exp(x)");
  REQUIRE(mixed.parameters().size() == 1);
  CHECK(mixed.parameters()[0].initial == 0.25);
  CHECK(mixed.function()->value.instructions.size() == 4);

  CHECK(Formula("x * x").name() == "x*x");
  CHECK(Formula("PReLU").name() == "prelu");
  CHECK(Formula("prelu").definition() == "if(x > 0, x, weight*x) where weight=0.25");
  CHECK(Formula("silu0.5").definition() == "x*sigmoid(0.5*x)");
}

TEST_CASE("any text can be a name") {
  for (const std::string name : {"Leaky ReLU-6", "a<b & 5%, \"c\"", "=SUM(A1)", "β²", "nowhere"}) {
    const Formula named(" " + name + " = if(x <= 0, a*x, x) where a=1");
    CHECK(named.name() == name);
    CHECK(Formula(named.text()).name() == name);
    CHECK(named.definition() == "if(x <= 0, a*x, x) where a=1");
  }
  CHECK(Formula("ours (v2)=SiLU").text() == "ours (v2) = silu");
  CHECK_ERROR("column 12. Write: my f = cos(x)", Formula("my f = cos x"));
  for (const char* slip : {"a*x, a=1", "x == x", "x >= x", "= x"}) CHECK_THROWS(Formula(slip));
}

TEST_CASE("a typed formula compiles to the same programs as the built-in") {
  for (const std::string& name : formula::builtin_names()) {
    CHECK_MESSAGE(same_programs(Formula(name), Formula(Formula(name).definition())), name);
  }
  CHECK(same_programs(Formula("silu"), Formula("σ(x)·x")));
  CHECK(same_programs(Formula("silu"), Formula("silu(x)")));
  CHECK_FALSE(same_programs(Formula("silu"), Formula("silu1.5")));
}

TEST_CASE("an error marks its column, counted in characters") {
  CHECK(test::error_of([] { Formula("σ(x)/2x"); }) ==
        "there are two readings at column 7. Write σ(x)/2*x or σ(x)/(2*x)\n"
        "  σ(x)/2x\n"
        "        ^");
}

TEST_CASE("an error names the cause and the cure") {
  for (const auto& pair : Pairs{
           {"", "empty"},
           {"cos x - x", "Write: cos(x) - x"},
           {"cos 2x", "Write: cos(2*x)"},
           {"x*tanh", "Write: x*tanh(x)"},
           {"sinx", "Write: sin(x)"},
           {"rleu", "Did you mean relu?"},
           {"x*sigmod(x)", "column 3. Did you mean sigmoid?"},
           {"X^2", "The input is called x"},
           {"bta*x where beta=1", "Did you mean beta?"},
           {"unheard", "The built-ins are relu, silu"},
           {"unheard(x)", "The functions are abs, min"},
           {"a*x", "where a=1"},
           {"(x + 1", "column 1 is still open"},
           {"x + 1)", "column 6. It closes nothing"},
           {"x +", "a value is missing at column 4"},
           {"max(x)", "max(x, other)"},
           {"sin(x, 2)", "no such argument at column 8"},
           {"if(x, 1, 2)", "< <= > >="},
           {"x\xff\x1b", "unexpected '\ufffd' at column 2"},
           {"0,5*x", "unexpected ',' at column 2"},
           {"1.2.3", "stray '.'"},
           {"1e39*x", "out of range"},
           {"prelu(x)", "where weight=0.25"},
           {"x where a=1", "unused parameter 'a'"},
           {"a*x where a=1, a=2", "column 16"},
           {"x where x=1", "'x' cannot name"},
           {"a*x where a", "expected '='"},
           {"a*x where a=1/0", "not finite"},
           {"a*x where a=1 per pixel", "expected 'channel'"},
           {"t where t=u*x, u=t + 1", "'t' is defined by itself"},
           {"x where t=u, u=x", "unused parameter 't'"},
           {"t where t=2*x per channel", "computed from x"},
           {"x/(|x| + ε)", "where epsilon=1e-5 fixed"},
           {"α(eˣ − 1)", "where alpha=1"},
           {"xtanh(x)", "write: x*tanh(x)"},
           {"max(ax, x)", "write: max(a*x, x)"},
           {"f(z) = z*σ(z)", "The input is called x"},
           {"x*nn.Tanh()", "Write: x*nn.Tanh()(x)"},
           {"x.abs + 1", "Write: x.abs() + 1"},
           {"x > 0", "goes in parentheses"},
           {"x*(x == 0)", "abs(a - b) <= 0"},
           {"F.elu(x, slope=2)", "elu(x, alpha=1)"},
           {"torch.clamp(x)", "clamp lacks its min"},
           {"sign(x)*sign where sign=1", "both a function and a declared name"},
       }) {
    CHECK_ERROR(pair.second, Formula(pair.first));
  }
}

TEST_CASE("what could mean another function is refused") {
  for (const auto& pair : Pairs{
           {"1/2x", "Write 1/2*x or 1/(2*x)"},
           {"e^2x + 1", "Write e^2*x + 1 or e^(2*x) + 1"},
           {"tanh(√2/π*x)", "tanh(√(2)/π*x) or tanh(√(2/π*x))"},
           {"x/√1+x²", "x/√(1)+x² or x/√(1+x²)"},
           {"x/(1 + e−x)", "e^(-x)"},
           {"2e-2x", "2*e^(-2*x)"},
           {"x + 0.044715x3", "0.044715x^3 for a power"},
           {"x 2", "A power needs its ^"},
           {"f(x) = x g(x), g(x) = σ(x)", "a second equation at column 21"},
           {"f(x) = xσ(βx), β = 1", "a second equation"},
           {"cos x", "Write: cos(x)"},
           {"nn.PReLU(64)", "prelu(x, a) where a=0.25"},
           {"x[0]", "no indices"},
           {"|2|x| - 1|", "could open or close"},
           {"x*((x < -1) | (x > 1) | (x < 0))", "cannot join comparisons"},
           {"tanh⁻¹(x)", "two readings"},
           {"x*t(x) where t=exp(x)", "takes no argument"},
           {"torch.max(x, 0)", "along an axis"},
           {"x.min(-1)", "along an axis"},
           {"np.max(x, x)", "along an axis"},
           {"x*F.relu(x, inplace=True)", "overwrites its input"},
           {"x.sigmoid_()*x", "overwrites its input"},
           {"x + nn.ReLU(True)(x)", "overwrites its input"},
           {"nn.LeakyReLU(True)", "inplace=True"},
           {"LeakyReLU(0.2)", "Write: LeakyReLU(x, 0.2)"},
           {"Hardtanh(-2, 2)", "Write: Hardtanh(x, -2, 2)"},
           {"x.elu(x)", "cannot depend on x"},
           {"nn.Threshold(x, 1)(x)", "cannot depend on x"},
           {"nn.gelu(x)", "other defaults"},
           {"jax.nn.gelu(x)", "check its defaults"},
           {"self.relu(x)", "any function"},
           {"F.rrelu(x)", "random"},
           {"x*(not x < 0)", "the condition itself"},
           {R"(x \mathbb{1}(x > 0))", "the condition itself"},
           {"2*swiglu(x)", "gated unit"},
           {"glu(x) + 1", "stands alone"},
           {"glu(swiglu)", "stands alone"},
           {"F.glu(x)", "stands alone"},
           {"x*Phi(x)", "normal_cdf(x) for Φ(x), or"},
       }) {
    CHECK_ERROR(pair.second, Formula(pair.first));
  }
}

TEST_CASE("a gated unit has one spelling, which keeps its gate") {
  for (const auto& [typed, text, gate] : std::vector<std::array<std::string, 3>>{
           {"SwiGLU", "swiglu", "silu"},
           {"glu(swish)", "swiglu", "silu"},
           {"geglu", "geglu", "gelu"},
           {"my unit = GLU(nn.ReLU())", "my unit = reglu", "relu"},
           {"glu(prelu)", "glu(prelu)", "prelu"},
           {"glu(-x)", "glu(-x)", "(-x)"},
           {"glu(a*x) where a=2", "glu(a*x where a=2)", "a*x where a=2"},
           {"mine = glu(a*x where a=2)", "mine = glu(a*x where a=2)", "a*x where a=2"}}) {
    const Formula formula(typed);
    CHECK(formula.is_gated());
    CHECK(formula.text() == text);
    CHECK(formula.gate().text() == gate);
    CHECK(!formula.gate().is_gated());
    CHECK(formula.parameters().size() == formula.gate().parameters().size());
    CHECK(Formula::stored(text).text() == text);
    CHECK(Formula(formula.definition()).definition() == formula.definition());
  }
  CHECK(Formula("swiglu").definition() == "glu(x*sigmoid(x))");
  CHECK(formula::find_builtin("swiglu")->title == "SwiGLU");
  CHECK(formula::find_builtin("glu(mish)")->title == "GLU(Mish)");
  CHECK(!Formula("swiglu = silu").is_gated());
  CHECK(!Formula("glu*x where glu=2").is_gated());
  for (const char* typed : {"glu", "glu()", "glu(", "glu(x", "glu(x, 1)", "glu(glu(x))"}) {
    CHECK(!test::error_of([&] { return Formula(typed); }).empty());
  }
}

TEST_CASE("a function that wick lacks is never taken for a slip") {
  for (const std::string name :
       {"acosh", "erfinv", "erfcx", "logit", "srelu", "crelu", "pelu", "serlu", "smish", "dsilu",
        "eswish", "hardmish", "softmin", "tanhexp", "isrlu", "cot", "log3", "ielu", "sigmoid2"}) {
    for (const std::string& typed : {name, "x*" + name + "(x)"}) {
      const std::string error = test::error_of([&] { return Formula(typed); });
      CHECK_MESSAGE(error.starts_with("unknown name"), typed);
      CHECK_MESSAGE(!test::contains(error, "Did you mean"), error);
    }
  }
}

TEST_CASE("length, nesting, parameters and compiled size have limits") {
  CHECK_NOTHROW(Formula("x" + repeat(" + x", 499)));
  CHECK_ERROR("2000 characters", Formula("x" + repeat(" + x", 500)));
  CHECK_ERROR("2000 characters", Formula("x" + repeat("+x", 900)));  // once it is spaced out
  CHECK_ERROR("2000 characters", Formula(std::string(1'000'000, '(')));
  CHECK_ERROR("64 levels", Formula(repeat("sin(", 65) + "x" + repeat(")", 65)));
  CHECK_ERROR("64 levels", Formula(repeat("-", 1000) + "x"));
  CHECK_ERROR("64 levels", Formula(repeat("x^", 500) + "x"));

  CHECK_ERROR("middle of a comparison",
              Formula("x*" + repeat("(0<", 60) + "x" + repeat("<1)", 60)));

  // Written out, this would hold 2⁶⁴ copies of x.
  const Formula nested(repeat("silu(", 64) + "x" + repeat(")", 64));
  CHECK(nested.function()->value.instructions.size() == 128);

  std::string sum = "x";
  std::string where;
  for (char name = 'A'; name < 'A' + 16; ++name) {
    sum += fmt::format("*{}", name);
    where += fmt::format("{} {}=1", where.empty() ? " where" : ",", name);
  }
  CHECK_NOTHROW(Formula(sum + where));
  CHECK_ERROR("The limit is 16", Formula(sum + " + z" + where + ", z=1"));
  CHECK_ERROR("limit is 4096", Formula(repeat("gelu(", 60) + sum + repeat(")", 60) + where));
}

TEST_CASE("a random formula prints, parses back and compiles to the same programs") {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const std::string typed = "+" + test::random_formula(random, 4);
    CAPTURE(typed);
    const Formula first(typed);
    CHECK_FALSE(first.text().starts_with('-'));
    const Formula again = Formula::stored(first.text());
    CHECK(again.text() == first.text());
    CHECK(same(formula::compile(typed, {"x"})->value, again.function()->value));
  }
}

TEST_CASE("garbage is refused with an Error, or else round-trips") {
  const std::vector<std::string> pieces = {"x",       "x",
                                           "a",       "1",
                                           "0",       ".",
                                           "e",       "-",
                                           "+",       "*",
                                           "/",       "^",
                                           "(",       "(",
                                           ")",       ")",
                                           ",",       "<",
                                           "=",       " ",
                                           "if(",     "max(",
                                           "silu",    "prelu",
                                           " where ", "a=1",
                                           " per ",   "channel",
                                           "σ",       "|",
                                           "²",       "√",
                                           "F.",      " fixed",
                                           " else ",  "\xe2",
                                           "\x80",    std::string(1, '\0')};
  Random random(2);
  int accepted = 0;
  for (int trial = 0; trial < 10'000; ++trial) {
    std::string typed;
    for (int64_t n = random.below(8); n >= 0; --n)
      typed += pieces[random.below(std::ssize(pieces))];
    std::string text;
    if (test::error_of([&] { text = Formula(typed).text(); }) != "no error") continue;
    CHECK(Formula(text).text() == text);
    ++accepted;
  }
  CHECK(accepted > 100);
}

TEST_CASE("a built-in has a title, and those of SiLU's family have a β") {
  CHECK(formula::find_builtin("leaky_relu")->title == "Leaky ReLU");
  CHECK(formula::find_builtin("swish1.50")->title == "SiLU (β = 1.5)");
  CHECK(formula::find_builtin("silu1.5")->beta == 1.5);
  CHECK(formula::find_builtin("silu")->beta == 1);
  CHECK(formula::find_builtin("lsilu")->beta > 1e300);
  CHECK_FALSE(formula::find_builtin("gelu")->beta.has_value());
}
