"""ATen's operations in wick's notation. To add one, add a row."""

from collections.abc import Callable
from typing import Any

import torch

Arguments = dict[str, Any]


def _trunc(a: str) -> str:
    return f"if({a} < 0, ceil({a}), floor({a}))"


def _cast(template: str, source: torch.Tensor, dtype: torch.dtype | None) -> str:
    to_integers = dtype is not None and dtype != torch.bool and not dtype.is_floating_point
    return _trunc(template) if to_integers and source.is_floating_point() else template


def _clamp(a: Arguments) -> str:
    if a["min"] is None:
        return "clamp_max({self}, {max})"
    return "clamp_min({self}, {min})" if a["max"] is None else "clamp({self}, {min}, {max})"


def _div(a: Arguments) -> str:
    quotient = "{self}/{other}"
    by_mode = {None: quotient, "floor": f"floor({quotient})", "trunc": _trunc(quotient)}
    return by_mode[a.get("rounding_mode")]


def _elu(a: Arguments) -> str:
    if a["scale"] == a["input_scale"] == 1:
        return "elu({self}, {alpha})"
    return "{scale}*if({self} > 0, {self}, {alpha}*expm1({input_scale}*{self}))"


def _logit(a: Arguments) -> str:
    p = "{self}" if a["eps"] is None else "clamp({self}, {eps}, 1 - {eps})"
    return f"log({p}/(1 - {p}))"


def _round(a: Arguments) -> str:
    return "round({self}*10^{decimals})/10^{decimals}" if "decimals" in a else "round({self})"


def _softplus(a: Arguments) -> str:
    is_plain = a["beta"] == 1 and a["threshold"] == 20
    return "softplus({self})" if is_plain else "softplus({self}, {beta}, {threshold})"


def _times_alpha(template: str, scaled: str) -> Callable[[Arguments], str]:
    return lambda a: template if a["alpha"] == 1 else template.replace(scaled, "{alpha}*" + scaled)


_SAME_NAME = (
    "abs acos asin asinh atan atanh ceil cos cosh erf erfc exp expm1 floor hardsigmoid hardswish "
    "log log10 log1p log2 mish relu sigmoid sign silu sin sinh sqrt tan tanh"
)

# The names in braces are those of the operation's arguments.
ELEMENTWISE: dict[str, str | Callable[[Arguments], str]] = {
    **{name: name + "({self})" for name in _SAME_NAME.split()},
    "add": _times_alpha("{self} + {other}", "{other}"),
    "sub": _times_alpha("{self} - {other}", "{other}"),
    "rsub": _times_alpha("{other} - {self}", "{self}"),
    "mul": "{self}*{other}",
    "div": _div,
    "neg": "-{self}",
    "pow": "{self}^{exponent}",
    "reciprocal": "1/{self}",
    "rsqrt": "1/sqrt({self})",
    "exp2": "2^{self}",
    "addcmul": "{self} + {value}*{tensor1}*{tensor2}",
    "addcdiv": "{self} + {value}*{tensor1}/{tensor2}",
    "lerp": "{self} + {weight}*({end} - {self})",
    "hypot": "sqrt({self}^2 + {other}^2)",
    "acosh": "log({self} + sqrt({self}^2 - 1))",
    "sinc": "sinc(pi*{self})",
    "logit": _logit,
    "logaddexp": "logaddexp({self}, {other})",
    "xlogy": "if(abs({self}) <= 0, 0, {self}*log({other}))",
    # Pieces and steps.
    "sgn": "sign({self})",
    "copysign": "if({other} < 0, -abs({self}), abs({self}))",
    "heaviside": "heaviside({self}, {values})",
    "round": _round,
    "trunc": _trunc("{self}"),
    "frac": "{self} - " + _trunc("{self}"),
    "floor_divide": "floor({self}/{other})",
    "remainder": "{self} - {other}*floor({self}/{other})",
    "fmod": "{self} - {other}*" + _trunc("{self}/{other}"),
    "maximum": "max({self}, {other})",
    "minimum": "min({self}, {other})",
    "clamp": _clamp,
    "clamp_min": "clamp_min({self}, {min})",
    "clamp_max": "clamp_max({self}, {max})",
    "where": "if({condition}, {self}, {other})",
    "masked_fill": "if({mask}, {value}, {self})",
    # Activations.
    "gelu": lambda a: "gelu_tanh({self})" if a["approximate"] == "tanh" else "gelu({self})",
    "elu": _elu,
    "celu": "celu({self}, {alpha})",
    "leaky_relu": "lrelu({self}, {negative_slope})",
    "prelu_kernel": "prelu({self}, {weight})",
    "softplus": _softplus,
    "log_sigmoid_forward": "logsigmoid({self})",
    "hardtanh": "hardtanh({self}, {min_val}, {max_val})",
    "hardshrink": "hardshrink({self}, {lambd})",
    "softshrink": "softshrink({self}, {lambd})",
    "threshold": "threshold({self}, {threshold}, {value})",
    # Truth values.
    "lt": "{self} < {other}",
    "le": "{self} <= {other}",
    "gt": "{self} > {other}",
    "ge": "{self} >= {other}",
    "eq": "abs({self} - {other}) <= 0",
    "ne": "abs({self} - {other}) > 0",
    "bitwise_not": "{self} <= 0",
    "bitwise_and": "{self}*{other} > 0",
    "bitwise_or": "{self} + {other} > 0",
    "bitwise_xor": "abs({self} - {other}) > 0",
    "logical_not": "abs({self}) <= 0",
    "logical_and": "abs({self}*{other}) > 0",
    "logical_or": "abs({self}) + abs({other}) > 0",
    # Copies.
    "to_copy": lambda a: _cast("{self}", a["self"], a["dtype"]),
    "copy": lambda a: _cast("{src}", a["src"], a["self"].dtype),
    "fill": "{value}",
}

# These join the elements along an axis. An activation may do so with a stack of its own terms.
REDUCTIONS = {
    **dict.fromkeys(("sum", "mean"), "{0} + {1}"),
    **dict.fromkeys(("amax", "max"), "max({0}, {1})"),
    **dict.fromkeys(("amin", "min"), "min({0}, {1})"),
    "prod": "{0}*{1}",
}
RUNNING = {"cumsum": "{0} + {1}", "cumprod": "{0}*{1}"}
PRODUCTS = {"bmm", "dot", "mm", "mv"}

# These only move the elements of their first argument.
MOVES = {"cat", "clone", "flip", "gather", "index", "index_select", "repeat", "roll", "stack"}

# These take no more than the shape of their argument.
CONSTANTS = {
    *("empty_like", "full_like", "ones_like", "zeros_like", "zero"),
    *("new_empty", "new_full", "new_ones", "new_zeros"),
}
