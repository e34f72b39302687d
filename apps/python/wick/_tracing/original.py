"""The user's function, and an input on which it runs."""

import copy
import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import torch

Shape = tuple[int, ...]


class NoTensorError(ValueError):
    pass


class Original:
    """A private copy on the CPU. It runs on inputs of `shape`, with any channels on `axis`."""

    def __init__(self, activation: object) -> None:
        if inspect.isclass(activation):
            activation = _instance_of(activation)
        if not callable(activation):
            raise ValueError(f"it is a {type(activation).__name__}, and not a function or a module")
        self.function = activation
        self.module = torch.nn.Module()
        if isinstance(activation, torch.nn.Module):
            self.function = self.module = copy.deepcopy(activation).train()
        self.convert(torch.float32)
        self.shape, self.axis = self._shape_that_fits()

        trainable = {name: p for name, p in self.module.named_parameters() if p.requires_grad}
        found = gradients(self(self.random_input(self.shape)), list(trainable.values()))
        self.never_learned = [name for name, g in zip(trainable, found, strict=True) if g is None]
        self.parameters = {k: p for k, p in trainable.items() if k not in self.never_learned}

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        try:
            y = self.function(x)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"on an input of shape {tuple(x.shape)} it raises {cause}") from error
        if not isinstance(y, torch.Tensor):
            raise NoTensorError(f"it returns a {type(y).__name__}, and not a tensor")
        return y

    def random_input(self, shape: Shape) -> torch.Tensor:
        """It is a clone, since a leaf that needs a gradient cannot be changed in place."""
        return torch.randn(shape, dtype=self.dtype, requires_grad=True).clone()

    def convert(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.module.to("cpu", dtype)

    def _shape_that_fits(self) -> tuple[Shape, int | None]:
        ran, errors = [], []
        for shape, axis in self._shapes():
            try:
                if self(self.random_input(shape)).shape == shape:
                    return shape, axis
                ran.append((shape, axis))
            except ValueError as error:
                errors.append(error)
        if not ran:
            raise errors[0]
        return ran[0]  # the trace will name the operation that changes the shape

    def _shapes(self) -> Iterator[tuple[Shape, int | None]]:
        """Any size of a tensor in the module may be its number of channels. No other axis has such
        a size, so that nothing broadcasts by chance."""
        tensors = [*self.module.parameters(), *self.module.buffers()]
        for module in self.module.modules():
            tensors += [value for value in vars(module).values() if torch.is_tensor(value)]
        shapes = [tensor.shape for tensor in tensors if not torch.nn.parameter.is_lazy(tensor)]
        sizes = {size for shape in shapes for size in shape if size > 1}
        n, even = itertools.islice((n for n in itertools.count(2, 2) if n not in sizes), 2)
        yield (n, even, n, n), None
        for c in sorted(sizes, reverse=True):
            for shape in ((n, c, n, n), (n, c, n), (n, c), (n, n, c), (n, n, n, c)):
                yield shape, shape.index(c)


def gradients(y: torch.Tensor, inputs: list[torch.Tensor]) -> list[torch.Tensor | None]:
    """Those of y's sum, with None for an input that it does not reach."""
    if not y.requires_grad or not inputs:
        return [None] * len(inputs)
    try:
        return list(torch.autograd.grad(y.sum(), inputs, allow_unused=True))
    except Exception as error:
        raise ValueError(f"PyTorch's own backward pass fails on it: {error}") from error


def _instance_of(kind: type[Any]) -> object:
    if issubclass(kind, torch.autograd.Function):
        return kind.apply
    try:
        return kind()
    except TypeError as error:
        raise ValueError(f"{error}. Give an instance, as in {kind.__name__}(16)") from error
