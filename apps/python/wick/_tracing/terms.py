"""What one element of a tensor is, as an expression."""

import functools
import math
import struct
from dataclasses import dataclass

DEEPEST = 100
LARGEST_FLOAT32 = 3.4e38


def is_condition(template: str) -> bool:
    return ("<" in template or ">" in template) and "if(" not in template


@dataclass(frozen=True, eq=False)
class Term:
    """A leaf such as "x" or "0.5", or a template such as "{0}*{1}" with its operands."""

    text: str
    operands: tuple["Term", ...] = ()
    element: tuple[str, int] | None = None  # of a parameter: its name, and an index into it
    fault: str = ""  # why no formula gives this term
    is_constant: bool = False
    has_gradient: bool = False
    depth: int = 0


X = Term("x", has_gradient=True)

# Templates, and the operand that changes nothing in them.
NEUTRAL = {"{0}*{1}": "1", "{0} + {1}": "0"}


def number_text(value: float) -> str:
    """What float32 holds as 0.009999999776 is written 0.01."""
    if math.isnan(value):
        return "0/0"
    value = max(-LARGEST_FLOAT32, min(LARGEST_FLOAT32, value))
    packed = struct.pack("f", value)
    if struct.unpack("f", packed)[0] == value:
        rounded = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        value = next(short for short in rounded if struct.pack("f", short) == packed)
    return repr(float(value)).removesuffix(".0")


class Terms:
    """Makes each term once, so that equal terms are one object."""

    def __init__(self) -> None:
        self.number = functools.lru_cache(maxsize=None, typed=True)(self._number)
        self.leaf = functools.cache(Term)
        self.apply = functools.cache(self._apply)

    def _number(self, value: float) -> Term:
        if isinstance(value, bool):
            return self.apply("{0} > 0", self.number(float(value)))
        return self.leaf(number_text(value), is_constant=True)

    def _apply(self, template: str, *operands: Term) -> Term:
        for operand in operands:
            if operand.fault or template == "{0}":
                return operand
        for i, operand in enumerate(operands):
            if operand.text == NEUTRAL.get(template):
                return operands[1 - i]
        depth = 1 + max(operand.depth for operand in operands)
        stops_gradient = template.startswith("detach") or is_condition(template)
        return Term(
            template,
            operands,
            fault=f"it is over {DEEPEST} operations deep" if depth > DEEPEST else "",
            is_constant=all(operand.is_constant for operand in operands),
            has_gradient=any(operand.has_gradient for operand in operands) and not stops_gradient,
            depth=depth,
        )
