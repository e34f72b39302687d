"""Compares a formula, as the program reads it, with the function that it was traced from."""

import itertools
import math
from typing import Any

import torch

from wick import _program
from wick._tracing.original import Original, gradients
from wick._tracing.terms import LARGEST_FLOAT32
from wick._tracing.writing import Learned

INPUT_SCALES = (0.01, 1, 3, 10, 100)
PARAMETER_MOVES = (0, 0.1, 1, 1)  # the start, and places that training may reach
INCOMING_GRADIENTS = (1, -1, 10_000)  # a backward may drop negative ones, or clip large ones
POINTS = 2048  # in each trial
TOLERANCES = {torch.float64: 1e-5, torch.float32: 1e-4}


def check(text: str, learned: list[Learned], original: Original) -> None:
    # The trace saw another shape, so this finds a function that depends on it.
    shape = [size + 2 * (axis != original.axis) for axis, size in enumerate(original.shape)]
    shape[0] += POINTS // math.prod(shape[1:])
    try:
        original.convert(torch.float64)
        original(original.random_input(tuple(shape)))
    except ValueError:  # its code names float32
        original.convert(torch.float32)

    exported: dict[str, Any] = {}
    exec(_program.output_of("formula", text, "--torch", "--device", "cpu"), exported)
    axis = original.axis or 0
    formula = exported["Activation"](shape[axis], axis).double()
    declared = dict(zip(learned, (p.detach().clone() for p in formula.parameters()), strict=True))
    starts = {name: p.detach().clone() for name, p in original.parameters.items()}

    trials = itertools.product((True, False), PARAMETER_MOVES, INPUT_SCALES)
    for (training, move, scale), incoming in zip(trials, itertools.cycle(INCOMING_GRADIENTS)):
        original.module.train(training)
        with torch.no_grad():
            for name, parameter in original.parameters.items():
                start = starts[name]
                parameter.copy_(start + move * (1 + start.abs()) * torch.randn_like(start))
            for each, parameter in zip(learned, formula.parameters(), strict=True):
                moved = original.parameters[each.tensor].flatten()[list(each.indices)]
                parameter.copy_(moved if move else declared[each])
        x = scale * torch.randn(shape, dtype=original.dtype)
        if difference := _difference(x, incoming, original, formula, learned):
            mode = "" if training else " in evaluation mode"
            when = ", once the parameters have moved" if move else ""
            raise ValueError(f"it runs as {text}, but{mode} {difference}{when}")


def _difference(
    x: torch.Tensor,
    incoming: float,
    original: Original,
    formula: torch.nn.Module,
    learned: list[Learned],
) -> str:
    tensors = {name: p for name, p in original.module.named_parameters() if p.requires_grad}
    weights = incoming * (0.5 + torch.rand_like(x))

    def of_formula(x: torch.Tensor) -> list[torch.Tensor]:
        y, dx, *others = _results(formula, x.double(), list(formula.parameters()), weights)
        by_tensor = {name: torch.zeros(p.numel()).double() for name, p in tensors.items()}
        for each, gradient in zip(learned, others, strict=True):
            by_tensor[each.tensor][list(each.indices)] = gradient
        return [y, dx, *by_tensor.values()]

    wanted = _results(original, x, list(tensors.values()), weights)
    subjects = ["its value", "its gradient", *(f"its gradient for {name}" for name in tensors)]
    # What the last bits of x can change, rounding can change too.
    results = zip(subjects, wanted, of_formula(x), of_formula(x * (1 + 1e-6)), strict=True)
    for position, (subject, want, got, nudged) in enumerate(results):
        allowed = TOLERANCES[original.dtype] * (1 + want.abs()) + (nudged - got).abs().nan_to_num()
        if position >= 2:  # a parameter's gradient is a sum, which in some channel will cancel
            allowed += allowed.nanmedian()
        # Only finite results count: unlike wick, PyTorch passes on a NaN from a branch not taken.
        is_wrong = (want.abs() < LARGEST_FLOAT32) & ~((got - want).abs() <= allowed)
        if is_wrong.any():
            i = int(is_wrong.nonzero()[0])
            place = f" at x = {x.flatten()[i]:.4g}" if position < 2 else ""
            cause = "" if position == 0 else " (is its backward its own?)"
            return f"{subject}{place} is {want[i]:.6g} and the formula's {got[i]:.6g}{cause}"
    return ""


def _results(
    function: Original | torch.nn.Module,
    x: torch.Tensor,
    parameters: list[torch.Tensor],
    weights: torch.Tensor,
) -> list[torch.Tensor]:
    """The values, the gradient for x, and a weighted one for each parameter, all flat."""
    inputs = [x.clone().requires_grad_(), *parameters]
    y = function(inputs[0].clone())
    found = zip(gradients(y * weights, inputs), inputs, strict=True)
    dx, *others = (torch.zeros_like(each) if g is None else g for g, each in found)
    results = [y, dx / weights, *(gradient / weights.mean() for gradient in others)]
    return [each.detach().double().flatten() for each in results]
