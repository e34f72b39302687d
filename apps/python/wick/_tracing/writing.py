"""Finds the one formula that all the elements of the output share, and writes it."""

import collections
import functools
import re
from dataclasses import dataclass

import torch

from wick._tracing.original import Original
from wick._tracing.terms import Term, is_condition, number_text

RESERVED = {"and", "def", "e", "else", "fixed", "input", "lambda", "per", "pi", "return", "where"}


@dataclass(frozen=True)
class Learned:
    """A parameter of the formula: one element of a tensor, or one for each channel."""

    tensor: str
    indices: tuple[int, ...]


def write(output: list[Term], original: Original) -> tuple[str, list[Learned]]:
    """The formula, and its parameters in the order in which it declares them."""
    body, learned = _merge(_by_channel(output, original))
    uses = _count_uses(body)
    taken = RESERVED | {word for term in uses for word in re.findall(r"[a-z]\w*", term.text)}

    def new_name(wanted: str) -> str:
        while wanted in taken:
            wanted += "_"
        taken.add(wanted)
        return wanted

    order = list(original.parameters)
    leaves = sorted(learned, key=lambda t: (order.index(learned[t].tensor), learned[t].indices))
    parameters = [learned[leaf] for leaf in leaves]
    names = {leaf: new_name(_name_of(learned[leaf], parameters, original)) for leaf in leaves}
    declared = [f"{names[leaf]}={_start_of(learned[leaf], original)}" for leaf in leaves]

    def text_of(term: Term) -> str:
        if term in names or not term.operands:
            return names.get(term, term.text)
        operands = [text_of(operand) for operand in term.operands]
        text = term.text.format(*(t if re.fullmatch(r"[\w.]+", t) else f"({t})" for t in operands))
        # wick would learn a named constant, and `if` needs its comparison in place.
        if uses[term] < 2 or term.is_constant or is_condition(term.text):
            return text
        names[term] = new_name(f"t{len(names) - len(leaves) + 1}")
        declared.append(f"{names[term]}={text}")
        return names[term]

    text = ("if({}, 1, 0)" if is_condition(body.text) else "({})").format(text_of(body))
    return f"{text} where {', '.join(declared)}" if declared else text, parameters


def _by_channel(output: list[Term], original: Original) -> tuple[Term, ...]:
    if len(set(output)) == 1:
        return (output[0],)
    if original.axis is not None:
        places = torch.arange(len(output)).view(original.shape).movedim(original.axis, 0)
        channels = [{output[i] for i in row} for row in places.flatten(1).tolist()]
        if all(len(terms) == 1 for terms in channels):
            return tuple(terms.pop() for terms in channels)
    raise ValueError("it treats an element according to its place, and not only to its channel")


def _merge(channels: tuple[Term, ...]) -> tuple[Term, dict[Term, Learned]]:
    """Walks the channels' terms side by side. They may differ only in a parameter's index."""
    learned: dict[Term, Learned] = {}
    used: set[tuple[str, int]] = set()

    @functools.cache
    def merge(terms: tuple[Term, ...]) -> Term:
        first = terms[0]
        if any(term.text != first.text for term in terms):
            raise ValueError("its constants or its operations differ from channel to channel")
        if first.element is None:
            operands = map(merge, zip(*(term.operands for term in terms), strict=True))
            return Term(first.text, tuple(operands), is_constant=first.is_constant)
        tensor = first.element[0]
        elements = list(dict.fromkeys(term.element for term in terms if term.element))
        is_own = all(name == tensor for name, _ in elements) and used.isdisjoint(elements)
        if not is_own or len(elements) not in (1, len(terms)):
            raise ValueError(f"{tensor} is neither shared by all channels nor each channel's own")
        used.update(elements)
        leaf = Term("")
        learned[leaf] = Learned(tensor, tuple(index for _, index in elements))
        return leaf

    return merge(channels), learned


def _count_uses(body: Term) -> collections.Counter[Term]:
    uses: collections.Counter[Term] = collections.Counter()

    def visit(term: Term) -> None:
        uses[term] += 1
        if uses[term] == 1 or (uses[term] == 2 and is_condition(term.text)):
            for position in re.findall(r"{(\d)}", term.text):
                visit(term.operands[int(position)])

    visit(body)
    return uses


def _name_of(parameter: Learned, parameters: list[Learned], original: Original) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", parameter.tensor).strip("_")
    name = name if name[:1].isalpha() else f"p{name}"
    if len(parameter.indices) == original.parameters[parameter.tensor].numel():
        return name
    siblings = [each for each in parameters if each.tensor == parameter.tensor]
    is_shared = len(parameter.indices) == 1
    return f"{name}_{parameter.indices[0] if is_shared else siblings.index(parameter)}"


def _start_of(parameter: Learned, original: Original) -> str:
    values = original.parameters[parameter.tensor].detach().flatten()[list(parameter.indices)]
    if len(values.unique()) > 1:
        raise ValueError(
            f"{parameter.tensor} starts at another value in each channel, and wick starts all "
            "channels alike. Choose one, with torch.nn.init.constant_"
        )
    return number_text(values[0].item()) + (" per channel" if len(values) > 1 else "")
