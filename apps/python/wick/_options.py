"""Turns keywords into a command's flags. Only the program knows which flags there are."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from wick import _activations, _data, _program, _weights

ACTIVATION_FLAGS = ("--activation", "--activations", "--baseline")
WEIGHTS_FLAGS = ("--init", "--weights")


def words_for(command: list[str], options: Mapping[str, object]) -> list[str]:
    words = []
    for keyword, value in options.items():
        flag = "--" + keyword.replace("_", "-")
        if isinstance(value, bool):
            words += _switch(command, flag, value)
        elif value is not None:
            words += [flag, *_values(flag, value, options)]
    return words


def _switch(command: list[str], flag: str, is_on: bool) -> list[str]:
    """A switch that only its opposite has a flag for is as wanted already."""
    known = set(re.findall(r"--[\w-]+", _program.output_of(*command, "--help")))
    opposite = "--" + flag[5:] if flag.startswith("--no-") else "--no-" + flag[2:]
    wanted, other = (flag, opposite) if is_on else (opposite, flag)
    if wanted in known:
        return [wanted]
    return [] if other in known else [flag]


def _values(flag: str, value: object, options: Mapping[str, object]) -> list[str]:
    if flag == "--data":
        return _data.from_values(value, str(options.get("split_seed") or 0))
    if flag in WEIGHTS_FLAGS:
        return [_weights.from_path(str(value))]
    if flag in ACTIVATION_FLAGS:
        if isinstance(value, Mapping):
            return [_activations.labelled(name, each) for name, each in value.items()]
        return _activations.from_values([value] if callable(value) else _listed(value))
    if isinstance(value, Mapping):
        return [f"{key}={','.join(map(str, _listed(each)))}" for key, each in value.items()]
    return [str(each) for each in _listed(value)]


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
