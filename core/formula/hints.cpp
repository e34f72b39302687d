#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/parser.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

// What to say about a name that is not known. A hint must never lead to another function.

namespace wick::formula {
namespace {

// Names, and what to say about them.
constexpr std::pair<std::string_view, std::string_view> explanations[] = {
    {"glu swiglu geglu reglu",
     "A gated unit is a whole layer, so it stands alone: swiglu, geglu, reglu, or glu(F) around "
     "any "
     "other activation F."},
    {"softmax softmin log_softmax logsoftmax maxout sum mean norm std var",
     "It combines several elements, and a formula works on one."},
    {"rrelu", "Its slope is random in training. In evaluation it is lrelu(x, 11/48)."},
    {"phi", "Write normal_cdf(x) for Φ(x), or exp(-x^2/2)/sqrt(2*pi) for the density φ(x)."},
    {"hard_sigmoid",
     "Write hardsigmoid(x) for PyTorch's, or clamp(0.2*x + 0.5, 0, 1) for "
     "that of Keras 2."},
    {"relu2", "Write squared_relu for relu(x)^2, or hardtanh(x, 0, 2) for a ReLU that ends at 2."},
    {"jax jnp tf keras k",
     "Only PyTorch's, NumPy's and math's functions are known. Write it "
     "without the library, and check its defaults."},
};

// Whether `longer` is `shorter` with one more letter, which is not its first.
bool has_one_more_letter(const std::string& longer, const std::string& shorter, bool doubled) {
  for (size_t i = 1; i < longer.size(); ++i) {
    if (doubled && longer[i] != longer[i - 1]) continue;
    if (longer.substr(0, i) + longer.substr(i + 1) == shorter) return true;
  }
  return false;
}

// Functions are often one letter apart, as relu, gelu, celu and srelu are. So a slip is only a
// stray underscore, two neighbours swapped, or in a long name a letter that is missing or doubled.
bool is_slip_for(std::string typed, std::string known) {
  std::erase(typed, '_');
  std::erase(known, '_');
  if (typed == known) return true;
  for (size_t i = 1; i + 1 < known.size(); ++i) {
    std::string swapped = known;
    std::swap(swapped[i], swapped[i + 1]);
    if (typed == swapped) return true;
  }
  return known.size() >= 7 &&
         (has_one_more_letter(known, typed, false) || has_one_more_letter(typed, known, true));
}

}  // namespace

// The cure for two names that have run together, such as ax, xtanh(x) or sinx.
std::optional<std::string> Parser::as_product(const Token& name) const {
  const auto with = [&](const std::string& text) {
    return source_.with(name.begin, name.end, text);
  };
  const bool called = peek().text == "(";
  for (size_t split = 1; split < name.text.size(); ++split) {
    const std::string left = name.text.substr(0, split);
    const std::string right = name.text.substr(split);
    const std::string product = with(fmt::format("{}*{}", left, right));
    if (left == "e" && right == "x") return "For a power of e, write: " + with("e^x");
    if (right == "x" && !called && find_callable(left)) return "Write: " + with(left + "(x)");
    if (is_variable(left) && right.find_first_not_of("0123456789") == std::string::npos) {
      return fmt::format("Write {} for a power, or {} for a product.",
                         with(fmt::format("{}^{}", left, right)), product);
    }
    const bool right_is_known =
        is_variable(right) || right == "e" || (called && find_callable(right));
    if ((is_variable(left) && right_is_known) || (split == 1 && right == "x")) {
      return "If it is a product, write: " + product;
    }
  }
  return std::nullopt;
}

void Parser::fail_unknown(const Token& name) const {
  const std::string& word = name.text;
  const std::string cause = fmt::format("unknown name '{}'", word);
  const bool called = peek().text == "(";
  const bool alone = &name == &tokens_[body_] && peek().kind == Token::Kind::end;
  const bool may_be_function = called || alone || peek().text == ".";

  if (word == "True" || word == "False") {
    fail_at(name, "expected a number", fmt::format("If it is meant so, write inplace={}.", word));
  }
  if (name.is_among("not mathbb mathds")) {
    fail_at(name, cause, "Write the condition itself in parentheses, as in x*(x > 0).");
  }
  for (const auto& [names, explanation] : explanations) {
    const bool listed = Token{name.kind, lower_case(word)}.is_among(names);
    if (listed && may_be_function && (word.size() > 1 || peek().text == ".")) {
      fail_at(name, cause, explanation);
    }
  }
  if (may_be_function) {
    std::vector<std::string> known = builtin_names();
    for (const std::string& each : function_names()) known.push_back(each);
    known.insert(known.end(), {"leaky_relu", "swish"});
    for (const std::string& each : known) {
      if (!is_slip_for(lower_case(word), each)) continue;
      fail_at(name, cause, fmt::format("Did you mean {}?", each));
    }
  }
  if (const auto cure = as_product(name)) fail_at(name, cause, *cure);
  if (alone) {
    fail_at(name, cause,
            fmt::format("The built-ins are {}. Any other activation is typed as its formula.",
                        fmt::join(builtin_names(), ", ")));
  }

  const bool is_one_letter = name.end - name.begin == 1;
  if ((is_one_letter || !called) && !has_input()) {
    fail_at(name, cause, "The input is called x, and the formula has none.");
  }
  const std::string declare =
      fmt::format("To learn it, add: where {0}=1. For a constant, add: where {0}={1} fixed", word,
                  word.starts_with("eps") ? "1e-5" : "1");
  if (called) {  // or the first factor of a product, as in α(eˣ − 1)
    fail_at(name, cause,
            is_one_letter ? "If it is a function, write its formula there. " + declare
                          : fmt::format("The functions are {}, and the built-ins.",
                                        fmt::join(function_names(), ", ")));
  }
  const auto nearest = word.size() > 2 ? nearest_name(word, variables_) : std::nullopt;
  fail_at(name, cause, nearest ? fmt::format("Did you mean {}? {}", *nearest, declare) : declare);
}

}  // namespace wick::formula
