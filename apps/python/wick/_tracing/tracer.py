"""Follows each element of each tensor through ATen's operations.

Every storage that depends on the input or on a parameter has a shadow: a tensor that holds, in each
element's place, the number of a cell. The cell says what the element is. A view of the storage is
the same view of the shadow, so reshaping, indexing and writing in place need no rules of their own.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

from wick._tracing import operations
from wick._tracing.operations import Arguments
from wick._tracing.original import NoTensorError, Original
from wick._tracing.terms import Term, Terms, X, is_condition

MOST_BRANCHES = 4


class Cell(NamedTuple):
    term: Term
    source: int | None = None  # the element of the input that is the term's x


def trace(original: Original) -> list[Term]:
    """The term of each element of the output."""
    terms = Terms()

    # An `if` on a learned parameter may go either way as it learns, so both ways are traced.
    def explore(choices: list[bool]) -> list[Term]:
        tracer = Tracer(terms, choices)
        output = tracer.run(original)
        if len(tracer.conditions) == len(choices):
            return output
        if len(choices) == MOST_BRANCHES:
            raise ValueError(f"it branches on its parameters over {MOST_BRANCHES} times")
        condition = tracer.conditions[len(choices)]
        yes = explore([*choices, True])
        try:
            no = explore([*choices, False])
        except NoTensorError:  # the last `if` of several that cover every case
            return yes
        return [terms.apply("if({0}, {1}, {2})", condition, *c) for c in zip(yes, no, strict=True)]

    return explore([])


def _tensors_in(*values: object) -> list[torch.Tensor]:
    flat = itertools.chain(*(v if isinstance(v, list | tuple) else [v] for v in values))
    return [value for value in flat if isinstance(value, torch.Tensor) and value.numel() > 0]


def _address(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _is_mask(index: torch.Tensor | None, x: torch.Tensor) -> bool:
    return index is not None and index.dtype == torch.bool and index.shape == x.shape


class Tracer(TorchDispatchMode):
    def __init__(self, terms: Terms, choices: list[bool]) -> None:
        super().__init__()
        self.terms = terms
        self.choices = choices
        self.conditions: list[Term] = []
        self.cells: list[Cell] = []
        # Each shadow keeps its tensor alive, so that no other takes the address.
        self.shadows: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self.operation = ""
        self.own: set[int] = set()
        self.faults: list[str] = []  # kept for the end, since TorchScript would hide an exception

    def run(self, original: Original) -> list[Term]:
        x = original.random_input(original.shape)
        self.store(x, self.numbered([Cell(X, i) for i in range(x.numel())], x.shape))
        for name, parameter in original.parameters.items():
            elements = [(name, i) for i in range(parameter.numel())]
            cells = [Cell(self.terms.leaf("", element=e, has_gradient=True)) for e in elements]
            self.store(parameter, self.numbered(cells, parameter.shape))
        self.own = {_address(parameter) for parameter in original.module.parameters()}
        with self:
            y = original(x)

        output = [self.cells[i] for i in self.read(y).flatten().tolist()]
        self.faults += [cell.term.fault for cell in output if cell.term.fault]
        if y.shape != original.shape:
            self.faults.append(f"it turns the shape {original.shape} into {tuple(y.shape)}")
        if any(cell.source not in (i, None) for i, cell in enumerate(output)):
            self.faults.append("it moves elements to other places")
        if self.faults:
            raise ValueError(self.faults[0])
        return [cell.term for cell in output]

    def __torch_dispatch__(
        self,
        func: OpOverload,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Arguments | None = None,
    ) -> object:
        kwargs = kwargs or {}
        name = self.operation = func.overloadpacket.__name__.strip("_")
        in_place = func._schema.is_mutable
        a: Arguments = {each.name: each.default_value for each in func._schema.arguments}
        a |= dict(zip(a, args, strict=False)) | kwargs
        inputs = {_address(tensor): tensor for tensor in _tensors_in(*a.values())}
        strangers = [inputs[address] for address in inputs.keys() - self.shadows.keys() - self.own]
        if any(tensor.requires_grad and tensor.is_leaf for tensor in strangers):
            self.faults.append(
                "it uses a tensor that needs a gradient, but is not one of its parameters. "
                "Give an nn.Module that holds it as an nn.Parameter"
            )
        if in_place and isinstance(a.get("self"), torch.Tensor) and _address(a["self"]) in self.own:
            self.faults.append(f"it changes a parameter as it runs, through {name}_")

        if torch.Tag.nondeterministic_seeded in func.tags:
            numbers = self.fault(f"{name} is random")
        elif inputs.keys().isdisjoint(self.shadows) or name in operations.CONSTANTS:
            numbers = None
        elif name == "local_scalar_dense":
            return self.to_python(a["self"], func(*args))
        elif name in ("index", "index_put") and _is_mask(a["indices"][0], a["self"]):
            return self.select_by_mask(a, in_place)
        else:
            numbers = self.result_of(func, a, args)

        result = func(*args, **kwargs)
        if "empty" in name:  # what was in that memory must not reach the formula
            result.zero_()
        for output in _tensors_in(result):
            is_view = _address(output) in inputs and not in_place
            if is_view or torch.Tag.inplace_view in func.tags:
                continue
            if numbers is not None:
                self.store(output, numbers)
                numbers = self.fault(f"wick has no formula for the second result of {name}")
            elif _address(output) in self.shadows:
                self.store(output, self.constants(output))
        return result

    def result_of(self, func: OpOverload, a: Arguments, args: Sequence[Any]) -> torch.Tensor:
        """It is found before the operation runs, which may overwrite its operands."""
        name = self.operation
        if row := operations.ELEMENTWISE.get(name):
            template = row if isinstance(row, str) else row(a)
            names = list(dict.fromkeys(re.findall(r"{(\w+)}", template)))
            by_position = template.format(**{each: f"{{{i}}}" for i, each in enumerate(names)})
            return self.apply(by_position, *(self.read(a[each]) for each in names))
        if name in operations.MOVES:
            if any(_address(index) in self.shadows for index in _tensors_in(*args[1:])):
                return self.fault(f"{name} looks up a table, which a formula cannot")
            first = [*map(self.read, args[0])] if name in ("cat", "stack") else self.read(args[0])
            return func(first, *args[1:])
        if name in operations.REDUCTIONS:
            x = self.read(a["self"])
            y = self.reduce(operations.REDUCTIONS[name], x, a.get("dim"), a.get("keepdim", False))
            if name == "mean":
                return self.apply("{0}/{1}", y, self.read(x.numel() // y.numel()))
            return y
        if name in operations.RUNNING:
            join = functools.partial(self.apply, operations.RUNNING[name])
            parts = itertools.accumulate(self.read(a["self"]).unbind(a["dim"]), join)
            return torch.stack(list(parts), a["dim"])
        if name in operations.PRODUCTS:
            left, right = self.read(args[0]), self.read(args[1])
            axis = -1
            if right.dim() > 1:
                left, right, axis = left.unsqueeze(-1), right.unsqueeze(-3), -2
            return self.reduce("{0} + {1}", self.apply("{0}*{1}", left, right), axis, False)
        if name == "softmax":
            powers = self.apply("exp({0})", self.read(a["self"]))
            return self.apply("{0}/{1}", powers, self.reduce("{0} + {1}", powers, a["dim"], True))
        if torch.Tag.pointwise in func.tags or name.startswith("special"):
            return self.fault(f"wick's formulas have nothing like {name}")
        return self.fault(self.not_elementwise())

    def not_elementwise(self) -> str:
        return f"it is not elementwise, since {self.operation} combines several elements"

    def apply(self, template: str, *operands: torch.Tensor) -> torch.Tensor:
        operands = torch.broadcast_tensors(*operands)
        mixed = Cell(Term("", fault=self.not_elementwise()))
        results = []
        for numbers in zip(*(each.flatten().tolist() for each in operands), strict=True):
            terms, sources = zip(*(self.cells[number] for number in numbers), strict=True)
            term = self.terms.apply(template, *terms)
            used = set(sources) - {None}
            is_mixed = len(used) > 1 and not term.fault
            results.append(mixed if is_mixed else Cell(term, next(iter(used), None)))
        return self.numbered(results, operands[0].shape)

    def reduce(
        self, template: str, x: torch.Tensor, dim: int | list[int] | None, keep: bool
    ) -> torch.Tensor:
        axes = [dim] if isinstance(dim, int) else dim or list(range(x.dim()))
        for axis in axes:
            x = functools.reduce(functools.partial(self.apply, template), x.split(1, axis))
        return x if keep else x.squeeze(axes)

    def select_by_mask(self, a: Arguments, in_place: bool) -> torch.Tensor:
        """x[mask] is taken to be all of x, so that y[mask] = f(x[mask]) is where(mask, f(x), y)."""
        x = a["self"]
        if self.operation == "index":
            result = x.flatten().clone()
            self.store(result, self.read(x).flatten())
            return result
        values = self.read(a["values"])
        values = values.reshape(x.shape if values.numel() > 1 else ())
        numbers = self.apply("if({0}, {1}, {2})", self.read(a["indices"][0]), values, self.read(x))
        result = x if in_place else x.clone()
        self.store(result, numbers)
        return result

    def to_python(self, tensor: torch.Tensor, value: float) -> float:
        term, source = self.cells[self.read(tensor).item()]
        if term.fault or source is not None:
            self.faults.append(term.fault or "it takes a number out of its input")
        elif isinstance(value, bool) and not term.is_constant:
            asked = len(self.conditions)
            self.conditions.append(term)
            return self.choices[asked] if asked < len(self.choices) else True
        return value

    def read(self, value: torch.Tensor | float) -> torch.Tensor:
        """The numbers of the cells of a tensor, or of one of Python's numbers."""
        if not isinstance(value, torch.Tensor):
            return self.numbered([Cell(self.terms.number(value))], ())
        if _address(value) not in self.shadows:
            return self.constants(value)
        cells = [self.cells[number] for number in self.shadow(value).flatten().tolist()]
        is_detached = torch.is_grad_enabled() and not value.requires_grad
        for i, (term, source) in enumerate(cells):
            if value.dtype == torch.bool and not is_condition(term.text):
                cells[i] = Cell(self.terms.apply("abs({0}) > 0", term), source)
            elif is_detached and term.has_gradient:
                cells[i] = Cell(self.terms.apply("detach({0})", term), source)
        return self.numbered(cells, value.shape)

    def store(self, tensor: torch.Tensor, numbers: torch.Tensor) -> None:
        if _address(tensor) not in self.shadows:
            size = tensor.untyped_storage().nbytes() // tensor.element_size()
            whole = tensor.as_strided([size], [1], 0)
            # What an operation leaves of a constant tensor is still constant.
            rest = self.constants(whole) if size > tensor.numel() else torch.empty(size).long()
            self.shadows[_address(tensor)] = (rest, tensor)
        self.shadow(tensor).copy_(numbers)

    def shadow(self, tensor: torch.Tensor) -> torch.Tensor:
        whole, _ = self.shadows[_address(tensor)]
        return whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def constants(self, tensor: torch.Tensor) -> torch.Tensor:
        cells = [Cell(self.terms.number(value)) for value in tensor.flatten().tolist()]
        return self.numbered(cells, tensor.shape)

    def fault(self, why: str) -> torch.Tensor:
        """It matters only if it reaches the output: a module may well log its input's mean."""
        return self.numbered([Cell(Term("", fault=why))], ())

    def numbered(self, cells: list[Cell], shape: Sequence[int]) -> torch.Tensor:
        self.cells += cells
        return torch.arange(len(self.cells) - len(cells), len(self.cells)).reshape(shape)
