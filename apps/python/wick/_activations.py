"""Activations as Python has them: functions, modules, classes, and FILE.py:NAME."""

import contextlib
import re
import runpy
import sys
from collections.abc import Callable
from pathlib import Path

from wick import _program

Activation = str | Callable[..., object]

LABELLED = re.compile(r"([^=/:]+?) *= *(.*)")
IN_FILE = re.compile(r"(?P<file>[^\n#]+?\.py)(?::(?P<name>.*))?")


def formula(activation: Activation) -> str:
    """The formula of an elementwise PyTorch function, module or class, checked against it.

    Raises a ValueError that says why there is none.
    """
    if isinstance(activation, str):
        printed = _program.output_of("formula", from_text(activation), "--device", "cpu")
        return printed.splitlines()[0].rpartition(" = ")[2]
    from wick._tracing import formula_of  # PyTorch is optional, and slow to import

    try:
        return formula_of(activation)
    except ValueError as error:
        subject = name_of(activation) or "the activation"
        raise ValueError(f"{subject} has no formula: {error}") from error.__cause__


def name_of(activation: Activation) -> str:
    name = getattr(activation, "__name__", type(activation).__name__)
    name = getattr(activation, "original_name", name)  # of a TorchScript module
    return name if name.isidentifier() and name not in ("partial", "Sequential") else ""


def from_values(activations: list[Activation]) -> list[str]:
    """Each goes by its own name, unless another has that name too."""
    names = ["" if isinstance(each, str) else name_of(each) for each in activations]
    return [
        from_text(each) if isinstance(each, str) else named(name * (names.count(name) == 1), each)
        for each, name in zip(activations, names, strict=True)
    ]


def labelled(label: str, activation: Activation) -> str:
    text = activation if isinstance(activation, str) else formula(activation)
    return from_text(f"{label} = {text}")


def named(name: str, activation: Activation) -> str:
    text = formula(activation)
    if text == f"{name.lower()}(x)":  # nn.ReLU is wick's relu, and so the usual baseline
        return name.lower()
    return f"{name} = {text}" if name else text


def from_text(text: str) -> str:
    """Replaces FILE.py:NAME, also after `label =` and in glu(…). Other text is the program's."""
    label, rest = parts.groups() if (parts := LABELLED.fullmatch(text)) else ("", text)
    is_gated = rest.startswith("glu(") and rest.endswith(")")
    found = IN_FILE.fullmatch(rest[4:-1] if is_gated else rest)
    if not found:
        return text
    activation = _load(Path(found["file"]), found["name"])
    name = label or name_of(activation)
    if is_gated:
        gated = f"glu({formula(activation)})"
        return f"{label or name + '-GLU'} = {gated}" if name else gated
    return named(name, activation)


def _load(file: Path, expression: str | None) -> Activation:
    if not file.is_file():
        raise ValueError(f"there is no file {file}")
    if not expression:
        raise ValueError(f"name the class or the function too, as in {file}:MyActivation")
    sys.path.insert(0, str(file.resolve().parent))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            names = runpy.run_path(str(file), run_name=file.stem + "_for_wick")
            activation: Activation = eval(expression, names)
    except Exception as error:
        raise ValueError(f"{file}:{expression} raises {type(error).__name__}: {error}") from error
    finally:
        sys.path.pop(0)
    return activation
