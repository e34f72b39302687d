"""Turns an elementwise PyTorch function into a formula, by running it and never by reading it."""

import contextlib
import sys
import warnings

import torch

from wick import _program
from wick._tracing.check import check
from wick._tracing.original import Original
from wick._tracing.tracer import trace
from wick._tracing.writing import write


def formula_of(activation: object) -> str:
    with contextlib.ExitStack() as settings:
        # The caller's random numbers stay as they were, and a class always starts alike.
        settings.enter_context(torch.random.fork_rng(devices=[]))
        torch.default_generator.manual_seed(0)
        settings.enter_context(torch.inference_mode(False))
        settings.enter_context(torch.enable_grad())
        settings.enter_context(torch.device("cpu"))
        # Compiled code would hide its operations.
        settings.enter_context(torch.jit.optimized_execution(False))
        if "torch._dynamo" in sys.modules:
            settings.enter_context(torch.compiler.set_stance("force_eager"))

        original = Original(activation)
        text, learned = write(trace(original), original)
        text = _program.output_of("formula", text, "--device", "cpu").splitlines()[0]
        check(text, learned, original)
    for name in original.never_learned:
        warnings.warn(f"PyTorch gives {name} no gradient, so it stays a constant", stacklevel=3)
    return text
